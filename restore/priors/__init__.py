"""Priors: denoisers for any noise level. They know nothing of tasks or samplers."""

from restore.priors.base import Prediction, Prior
from restore.priors.checkpoint import save_prior
from restore.priors.custom import from_denoiser
from restore.priors.loading import (
    build,
    load_adm,
    load_checkpoint,
    load_compact,
    load_diffusers,
    load_turbo,
)

__all__ = [
    "Prediction",
    "Prior",
    "build",
    "from_denoiser",
    "load_adm",
    "load_checkpoint",
    "load_compact",
    "load_diffusers",
    "load_turbo",
    "save_prior",
]

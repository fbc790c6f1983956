"""The Lightning module of `recipe=turbo`."""

from pathlib import Path
from typing import Any, cast

from restore.errors import require
from restore.priors import Prior
from restore.priors.base import NetworkPrior
from restore.priors.loading import unroll
from restore.priors.turbo import TurboPrior
from train.module import Optimization, PriorTraining
from train.turbo.loss import RestorationLoss


class TurboTraining(PriorTraining):
    """Starts from a pixel prior, or goes on with one that was trained this way."""

    export_name = "turbo.safetensors"

    def __init__(self, prior: Prior, config: dict[str, Any]) -> None:
        options = dict(config["turbo"])
        architecture = options.pop("architecture")
        loss = RestorationLoss(config["seed"], **options)
        require(not config["previews"], "recipe=turbo draws no previews. Leave previews=false.")
        turbo = prior if isinstance(prior, TurboPrior) else unroll(prior, architecture)
        super().__init__(
            turbo,
            loss,
            Optimization(**config["optimizer"]),
            *(config[key] for key in ("ema", "seed", "checkpoint_activations", "compile")),
        )
        turbo.requires_grad_(not loss.texture_only)
        turbo.texturer.requires_grad_(loss.textured > 0)

    def denoiser(self) -> NetworkPrior:
        return cast(TurboPrior, self.prior).base

    def usage(self, path: Path) -> str:
        return f"sampler=subdaps_turbo prior.weights={path}"

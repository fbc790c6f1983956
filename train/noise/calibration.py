"""Choosing the level to assume for a reading, by what the default sampler then restores."""

from collections.abc import Iterable
from dataclasses import astuple
from typing import NamedTuple

import numpy as np
import torch
from scipy import optimize
from scipy.interpolate import CubicSpline
from torch import Tensor

from restore import Restorer
from restore.files.photo import Photo
from restore.networks.noise_meter import Reading
from restore.photo.damage import Damage
from restore.photo.noise_level import MOST_SHIFT, Calibration, Estimator, level_from
from restore.photo.omissions import Omissions
from restore.photo.preparation import NEGLIGIBLE, Prepared, sigma_per_noise
from restore.photo.sampling import sample_tiles
from train.noise.shots import Shot

SHIFTS = (-1.8, -0.7, -0.1, 0.4, MOST_SHIFT)
"""The logs of the multiples of a reading that are tried."""
RESTORED = ..., slice(16, 80), slice(16, 80)
"""A part of each photo, on its JPEG's grid, is enough."""
UNSEEN = 0.01
"""An error that nobody would see. It is added to all, so that a clean photo's loss is finite."""
HARM_WEIGHT = 3


class Trial(NamedTuple):
    reading: Reading
    detail: Tensor
    gains: list[float]
    """In dB, for each of `SHIFTS`."""


def try_levels(estimator: Estimator, shots: Iterable[Shot], restorer: Restorer) -> list[Trial]:
    """Of the photos that would be denoised."""
    trials = []
    for shot in shots:
        reading, detail = estimator.read(shot.pixels, None, shot.compression)
        if level_from(reading.level) > NEGLIGIBLE:
            levels = level_from(reading.level + torch.tensor(SHIFTS)).tolist()
            trials.append(
                Trial(reading, detail, [_gain(shot, level, restorer) for level in levels])
            )
    return trials


def best_calibration(trials: list[Trial]) -> Calibration:
    readings = Reading(*torch.tensor([trial.reading for trial in trials]).T)
    details = torch.stack([trial.detail for trial in trials])
    curves = [CubicSpline(SHIFTS, trial.gains, bc_type="natural") for trial in trials]

    def cost(weights: np.ndarray) -> float:
        shifts = (Calibration(*weights)(readings, details) - readings.level).clamp(min=SHIFTS[0])
        gains = np.array([curve(shift) for curve, shift in zip(curves, shifts, strict=True)])
        return -float(np.minimum(gains, HARM_WEIGHT * gains).mean())

    start = np.array(astuple(Calibration()))
    simplex = np.vstack([start, start + 0.3 * np.eye(len(start))])
    best = optimize.minimize(
        cost, start, method="Nelder-Mead", options={"initial_simplex": simplex}
    )
    return Calibration(*best.x.round(3).tolist())


def _gain(shot: Shot, level: float, restorer: Restorer) -> float:
    photo, damage = Photo(shot.pixels[RESTORED]), Damage(tuple(filter(None, [shot.compression])))
    sigma = level * sigma_per_noise(photo) / 2
    prepared = Prepared(photo, "denoising", damage, Omissions(), sigma, photo.span)
    result = sample_tiles(restorer.engine, restorer.method.sampler("denoising"), prepared).pixels

    def error(pixels: Tensor) -> Tensor:
        return (pixels - shot.truth[RESTORED]).square().mean() + UNSEEN**2

    return 10 * float((error(photo.pixels) / error(result)).log10())

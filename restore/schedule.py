"""Noise levels, the grids that samplers walk, and the resolution of each step.

A level is named by rho = sigma / alpha in x_t = alpha x_0 + sigma eps, with alpha^2 + sigma^2 = 1.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from restore.errors import RestoreError

TIMESTEPS = 1000


@dataclass(frozen=True)
class Level:
    """A noise level, and the factor by which images at that level are smaller than full size."""

    rho: float
    scale: int = 1

    @property
    def alpha(self) -> float:
        return 1 / math.sqrt(1 + self.rho**2)

    @property
    def sigma(self) -> float:
        return self.rho * self.alpha


CLEAN = Level(0.0)


@cache
def training_rhos(schedule: str = "linear") -> NDArray[np.float64]:
    """rho at each of a network's 1000 training timesteps."""
    if schedule == "linear":
        betas = np.linspace(1e-4, 0.02, TIMESTEPS)
    elif schedule == "cosine":
        signal = np.cos(np.pi / 2 * (np.linspace(0, 1, TIMESTEPS + 1) + 0.008) / 1.008) ** 2
        betas = np.minimum(1 - signal[1:] / signal[:-1], 0.999)
    else:
        raise RestoreError(f"Unknown noise schedule {schedule!r}; use linear or cosine.")
    return rhos_from_betas(betas)


def rhos_from_betas(betas: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.sqrt(1 / np.cumprod(1 - betas) - 1)


def rho_at(t: int) -> float:
    """rho at time t of the linear schedule: 0 is the clean image and 1000 is the noisiest."""
    return float(training_rhos()[t - 1]) if t else 0.0


def even_times(steps: int) -> list[int]:
    """Descending times with an even stride, down to 1: 991, 981, ..., 1 for 100 steps."""
    return [1 + index * TIMESTEPS // steps for index in reversed(range(steps))]


def karras(start: float, end: float, fraction: float) -> float:
    """The level `fraction` of the way from `start` to `end`, evenly in rho^(1/7)."""
    return (start ** (1 / 7) + fraction * (end ** (1 / 7) - start ** (1 / 7))) ** 7


def nearest_time(rho: float) -> int:
    """The time whose level is nearest. A near tie goes to the noisier one, as it does in the
    float32 arithmetic of the SubDAPS authors' code."""
    return int(np.abs(training_rhos() - (rho + 1e-5)).argmin()) + 1


def staged(rhos: Iterable[float], scales: Sequence[int], available: Iterable[int]) -> list[Level]:
    """Split the levels into equal stages, one for each of `scales`, coarsest first.

    A scale that is not `available` becomes the nearest finer one that is. The last level is always
    at the finest scale.
    """
    rhos = list(rhos)
    usable = [usable_scale(scale, available) for scale in sorted(scales, reverse=True)]
    ends = [len(rhos) * stage // len(usable) for stage in range(1, len(usable))]
    stages = [sum(index > end for end in ends) for index in range(len(rhos) - 1)] + [-1]
    return [Level(rho, usable[stage]) for rho, stage in zip(rhos, stages, strict=True)]


def usable_scale(scale: int, available: Iterable[int]) -> int:
    return max((option for option in available if scale % option == 0), default=1)


def are_scales(scales: object) -> bool:
    """Whether this is a list of powers of two that includes full size."""
    return (
        isinstance(scales, Sequence)
        and 1 in scales
        and all(isinstance(scale, int) and scale > 0 and scale.bit_count() == 1 for scale in scales)
    )


def even_levels(
    steps: int, scales: Sequence[int] = (1,), available: Iterable[int] = (1,)
) -> list[Level]:
    """The levels of `even_times`, and then the clean image."""
    return [*staged(map(rho_at, even_times(steps)), scales, available), CLEAN]

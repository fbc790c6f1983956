"""The Gaussian steps between noise levels that samplers share."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from restore.run import Run
from restore.schedule import CLEAN, Level


def added_variance(noisy: Level, cleaner: Level) -> float:
    """The variance that the forward process adds between two levels."""
    return (noisy.rho**2 - cleaner.rho**2) * noisy.alpha**2


class Bridge(NamedTuple):
    """The Gaussian law of the state at a level, given the states at a cleaner and a noisier one."""

    cleaner_weight: float
    noisy_weight: float
    variance: float

    @classmethod
    def at(cls, level: Level, cleaner: Level, noisy: Level) -> Bridge:
        below, above = added_variance(level, cleaner), added_variance(noisy, level)
        total = added_variance(noisy, cleaner)
        return cls(
            level.alpha / cleaner.alpha * above / total,
            noisy.alpha / level.alpha * below / total,
            above * below / total,
        )

    def mean(self, cleaner: Tensor, noisy: Tensor) -> Tensor:
        return torch.add(self.cleaner_weight * cleaner, noisy, alpha=self.noisy_weight)

    def draw(self, run: Run, cleaner: Tensor, noisy: Tensor) -> Tensor:
        mean = self.mean(cleaner, noisy)
        return (
            mean.add_(run.randn_like(mean), alpha=math.sqrt(self.variance))
            if self.variance
            else mean
        )


def ddpm_step(
    run: Run,
    x: Tensor,
    estimate: Tensor,
    level: Level,
    following: Level,
    learned: Tensor | None = None,
) -> Tensor:
    """An ancestral step. Its variance is the bridge's, or the network's `learned` one if given."""
    bridge = Bridge.at(following, CLEAN, level)
    if learned is None or not bridge.variance:
        return bridge.draw(run, estimate, x)
    small, large = math.log(bridge.variance), math.log(added_variance(level, following))
    std = ((small + (learned + 1) / 2 * (large - small)) / 2).exp()
    return bridge.mean(estimate, x).addcmul_(std, run.randn_like(x))


def predicted_noise(x: Tensor, estimate: Tensor, level: Level) -> Tensor:
    return torch.sub(x, estimate, alpha=level.alpha).div_(level.sigma)


def ddim_step(
    run: Run, x: Tensor, estimate: Tensor, level: Level, following: Level, fresh_std: float = 0
) -> Tensor:
    """A step that keeps the predicted noise, but for a part of `fresh_std` that is drawn anew."""
    x = predicted_noise(x, estimate, level).mul_(kept_std(following, fresh_std))
    x.add_(estimate, alpha=following.alpha)
    return x.add_(run.randn_like(x), alpha=fresh_std) if fresh_std else x


def kept_std(following: Level, fresh_std: float) -> float:
    return math.sqrt(max(0, following.sigma**2 - fresh_std**2))

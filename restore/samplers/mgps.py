"""MGPS, midpoint guidance posterior sampling (Moufad et al., 2025)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from restore.run import Run
from restore.samplers.base import Sampler
from restore.samplers.transitions import Bridge, added_variance, predicted_noise
from restore.schedule import CLEAN, Level, rho_at
from restore.solvers.adam import Adam

FIRST = Level(rho_at(1))
WARM_FROM = 700
Gradients = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
"""(mean, log_std, standard noise) -> a loss's gradients for the mean and for log_std."""


@dataclass(frozen=True)
class MGPS(Sampler):
    """Each step fits a Gaussian to the posterior at half the next time, and bridges to its draw.

    A fit takes `few` Adam steps. It takes `first` on the first five levels, and `extra` on each level
    whose index is a multiple of `extra_every` and above `extra_above`.
    """

    backpropagates = True

    steps: int = 100
    rate: float = 0.03
    few: int = 2
    first: int = 20
    extra: int = 20
    extra_every: int = 10
    extra_above: int = 20

    def __post_init__(self) -> None:
        self.require_count("steps", 3, 500)
        self.require_range("rate")
        for name in ("few", "first", "extra", "extra_every"):
            self.require_count(name, 1)

    def __call__(self, run: Run) -> Tensor:
        times = [999 * i // (self.steps - 1) for i in range(self.steps - 1, 0, -1)]
        levels = [Level(rho_at(t)) for t in times]
        x = run.randn(levels[0])
        estimate = run.denoise(x, levels[0])
        for level, following in run.walk(levels):
            middle = Level(rho_at(times[run.step + 1] // 2))
            warm, count = times[run.step] >= WARM_FROM, self.adam_steps(self.steps - 1 - run.step)
            anchor = Bridge.at(middle, CLEAN, level)
            start = Bridge.at(middle, FIRST, level) if warm else anchor
            gradients = midpoint_gradients(
                run, middle, anchor.mean(run.denoise(x, level), x), anchor.variance
            )
            x_middle = self.fit(run, start.mean(estimate, x), start.variance, gradients, count)
            estimate = run.denoise(x_middle, middle)
            if warm:
                start = Bridge.at(FIRST, CLEAN, middle)
                gradients = warm_gradients(run, middle, x_middle)
                estimate = self.fit(
                    run, start.mean(estimate, x_middle), start.variance, gradients, count
                )
                x = Bridge.at(following, FIRST, level).draw(run, estimate, x)
            else:
                x = Bridge.at(following, middle, level).draw(run, x_middle, x)
            run.watch(estimate, level)
        return run.denoise(x, levels[-1])

    def adam_steps(self, index: int) -> int:
        if index <= self.extra_above:
            return self.few
        if index >= self.steps - 5:
            return self.first
        return self.few if index % self.extra_every else self.extra

    def fit(
        self, run: Run, mean: Tensor, variance: float, gradients: Gradients, count: int
    ) -> Tensor:
        """Improve a diagonal Gaussian by `count` steps, and draw from it."""
        log_std = torch.full_like(mean, math.log(variance) / 2)
        moments: tuple[dict[str, Any], ...] = ({}, {})
        for _ in range(count):
            found = gradients(mean, log_std, run.randn_like(mean))
            for value, gradient, state in zip((mean, log_std), found, moments, strict=True):
                value.sub_(Adam().direction(gradient, state), alpha=self.rate)
        return mean + log_std.exp() * run.randn_like(mean)


def midpoint_gradients(
    run: Run, middle: Level, prior_mean: Tensor, prior_variance: float
) -> Gradients:
    """For the divergence from the prior's bridge times the likelihood of the denoised sample."""

    def gradients(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        std = log_std.exp()
        sample = mean + std * noise
        if middle == FIRST:
            pull = run.operator.descent(sample, run.y)[1]
        else:
            (estimate, _), vjp = run.predict_with_vjp(sample, middle)
            pull = vjp(run.operator.descent(estimate, run.y)[1])
        data = pull / -(run.noise_sigma**2)
        return data + (mean - prior_mean) / prior_variance, std * (
            data * noise + std / prior_variance
        ) - 1

    return gradients


def warm_gradients(run: Run, middle: Level, x_middle: Tensor) -> Gradients:
    """For the divergence from the posterior of the nearly clean image, given y and `x_middle`."""
    gain, variance = middle.alpha / FIRST.alpha, added_variance(middle, FIRST)

    def gradients(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        std = log_std.exp()
        sample = mean + std * noise
        minus_score = predicted_noise(sample, run.denoise(sample, FIRST), FIRST) / FIRST.sigma
        data = minus_score - run.operator.descent(sample, run.y)[1] / run.noise_sigma**2
        tether = gain * (gain * mean - x_middle) / variance
        return data + tether, std * (data * noise + gain**2 * std / variance) - 1

    return gradients

"""The sampler's steps, as both sampling and training run them."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from restore.maths.scaling import block_mean, size_of
from restore.priors.turbo import TurboPrior
from restore.samplers.turbo.problem import Fittable

Call = Callable[..., tuple[Tensor, ...]]
"""Runs the prior's method of the given name on the other arguments."""


class Unrolling:
    """Call `advance` once for each of the prior's calls, then `finish`, and then `texture`."""

    def __init__(self, prior: TurboPrior, problem: Fittable, call: Call) -> None:
        self.problem, self.call, self.scales = problem, call, prior.calls
        self.steps, self.context = prior.planner(problem.traits)
        self.estimate = self._earlier = self._noisy = problem.start
        self._carried: list[Tensor] = []

    def advance(self, index: int) -> Tensor:
        step, scale = self.steps[index], self.scales[index]
        noisy, hints = self._pulled(index)
        small, small_hints = block_mean(noisy, scale), block_mean(hints, scale)
        estimate, *self._carried = self.call(
            "step", index, small, step.rho, small_hints, self.context, *self._carried
        )
        if scale > 1:
            height, width = size_of(noisy)
            large = F.interpolate(
                estimate - step.detail * small, scale_factor=scale, mode="bicubic"
            )
            estimate = large[..., :height, :width] + step.detail * noisy
        self._earlier, self._noisy, self.estimate = self.estimate, noisy, estimate
        return estimate

    def finish(self) -> Tensor:
        fitted, hints = self._pulled(len(self.scales))
        [correction] = self.call("finish", hints, self.context, *self._carried[:1])
        self.estimate = fitted + self.steps[-1].rho * correction
        return self.estimate

    def texture(self, noise: Tensor, images: slice = slice(None)) -> Tensor:
        """What to add to the finished `images`. No gradient reaches the steps that made them."""
        removed, unpinned = self._noisy - self.estimate, self.problem.unpinned(noise)
        inputs = (
            self.estimate,
            removed,
            unpinned,
            self.steps[-2].rho,
            self.context,
            *self._carried[:1],
        )
        return self.call("texture", *(tensor[images].detach() for tensor in inputs))[0]

    def _pulled(self, index: int) -> tuple[Tensor, Tensor]:
        """The estimate after the data step, and what the networks are told about that step."""
        step, problem, x = self.steps[index], self.problem, self.estimate
        correction = problem.fit(x, step.weight) - x
        pulled = x.addcmul(step.gain, correction)
        pulled = pulled.addcmul(step.momentum, x - self._earlier)
        pulled = pulled.addcmul(step.recall, self._noisy - x)
        hints = [correction, (problem.start - x) / 2, (1 - problem.coverage) / 8]
        return pulled, torch.cat(hints, dim=1)

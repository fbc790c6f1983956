"""The sampler's settings and its loop."""

from dataclasses import dataclass
from typing import cast
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from restore.priors.turbo import TurboPrior
from restore.run import Run
from restore.samplers.base import Sampler
from restore.samplers.turbo.problem import Probing, Problem
from restore.samplers.turbo.unrolling import Unrolling
from restore.schedule import CLEAN, Level

_latest: WeakKeyDictionary[TurboPrior, Probing] = WeakKeyDictionary()
"""Each engine's last probing, since a photo's tiles mostly share one operator."""


@dataclass(frozen=True)
class SubDAPSTurbo(Sampler):
    """`texture` runs from 0, for the best PSNR, to 2, for the most natural picture. `iterations`
    bounds a data step that has no closed form. All else was learned; see docs/turbo.md."""

    texture: float = 1.0
    iterations: int = 6

    unrolled = True

    def __post_init__(self) -> None:
        self.require_range("texture", 0, 2)
        self.require_count("iterations", 1)

    def __call__(self, run: Run) -> Tensor:
        prior = cast(TurboPrior, run.denoiser.prior)
        # One probe for all images and seeds, so that the plan depends on the problem alone.
        generator = torch.Generator().manual_seed(0)
        probe = torch.randn(run.shape[1:], generator=generator, dtype=torch.float32)
        probe = probe.to(run.y).expand(run.shape)
        problem = Problem(
            run.operator, run.y, run.noise_sigma, probe, self.iterations, _latest.get(prior)
        )
        if probe.device.type == "cpu":  # Comparing two would stall any other device.
            _latest[prior] = problem.probing
        unrolling = Unrolling(prior, problem, run.call)
        for level, _ in run.walk([*(Level(0.0, scale) for scale in prior.calls), CLEAN]):
            run.network_calls += prior.base.evaluations
            run.watch(unrolling.advance(run.step), level)
        result = unrolling.finish()
        if not self.texture:
            return result
        strength = (
            self.texture / 2
        ) ** 0.5  # So the added variance grows in step with the setting.
        return result.add(unrolling.texture(run.randn_like(result)), alpha=strength)

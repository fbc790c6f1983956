"""FlowDPS (Kim et al., 2025), as its official code runs it."""

import math
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from restore.run import Run
from restore.samplers.latent.space import LatentSampler, LatentSpace
from restore.schedule import Level
from restore.solvers.batched import norm, ratio

LOWEST_TIME = 0.002994
SHIFT = 4
PSEUDOINVERSE_DAMPING = 1e-6


@dataclass(frozen=True)
class FlowDPS(LatentSampler):
    """Follows the flow z = (1 - s) z0 + s noise, with gradient steps on each estimate of z0.

    The steps descend |B (y - A(D(z0)))|, where `weighting` makes B the `identity`, A's `adjoint` or
    its `pseudoinverse`. Without `renoise` the predicted noise is kept whole.
    """

    steps: int = 28
    inner_steps: int = 3
    rate: float = 15.0
    weighting: str = "identity"
    renoise: bool = True

    def __post_init__(self) -> None:
        self.require_count("steps", 1)
        self.require_count("inner_steps", 0)
        self.require_range("rate")
        self.require_choice("weighting", "identity", "adjoint", "pseudoinverse")

    @property
    def linear_only(self) -> bool:  # type: ignore[override]
        return self.weighting != "identity"

    def times(self) -> list[float]:
        even = np.linspace(1, LOWEST_TIME, self.steps)
        return [*(SHIFT * even / (1 + (SHIFT - 1) * even)).tolist(), 0.0]

    def __call__(self, run: Run) -> Tensor:
        space, times = LatentSpace(run), self.times()
        levels = [Level(min(s / max(1 - s, 1e-12), space.prior.largest_rho)) for s in times]
        z = space.randn()
        for level, _ in run.walk(levels):
            s, following = times[run.step : run.step + 2]
            estimate = run.denoise(level.alpha * (1 + level.rho) * z, level)
            noise = (z - (1 - s) * estimate) / s
            fitted = estimate
            for _ in range(self.inner_steps):
                fitted = fitted + self.rate * self.descent(space, fitted)
            run.watch(fitted, level, space.decode)
            if self.renoise:
                noise = math.sqrt(following) * noise + math.sqrt(1 - following) * run.randn_like(z)
            z = (1 - following) * estimate.lerp(fitted, s) + following * noise
        return space.decode(z)

    def descent(self, space: LatentSpace, z: Tensor) -> Tensor:
        if self.weighting == "identity":
            return space.norm_descent(z)
        operator = space.run.operator.as_linear()
        image, _, pull = space.decode.linearize(z)
        residual = space.run.y - operator(image)
        if self.weighting == "adjoint":
            weighted = operator.adjoint(residual)
            return ratio(pull(operator.normal(weighted)), norm(weighted))
        # B A is a projection, and B r lies in its range.
        weighted = operator.solve(residual, PSEUDOINVERSE_DAMPING)
        return ratio(pull(weighted), norm(weighted))

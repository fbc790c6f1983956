"""LatentDAPS (Zhang et al., 2025), with the momentum sampler of its 2025 code."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from torch import Tensor

from restore.run import Run
from restore.samplers.latent.space import LatentSampler, LatentSpace
from restore.schedule import CLEAN, Level, karras


@dataclass(frozen=True)
class LatentDAPS(LatentSampler):
    """At each level: two Euler steps to a clean code, `inner_steps` of damped Hamiltonian dynamics,
    and new noise. The rate moves linearly to `rate * final_share`.

    With `pixel_times`, the network's time is found from the pixel models' schedule, not its own.
    The official code does that for the LDM, and its settings were tuned so.
    """

    steps: int = 50
    inner_steps: int = 35
    rate: float = 2.7e-6
    final_share: float = 0.95
    momentum: float = 0.95
    tau: float = 0.01
    clip: float = 1.0
    pixel_times: bool = False

    def __post_init__(self) -> None:
        self.require_count("steps", 1)
        self.require_count("inner_steps", 1)
        self.require_range("momentum", 0, 1)
        self.require_range("tau", 1e-6)
        for name in ("rate", "final_share", "clip"):
            self.require_range(name)

    def __call__(self, run: Run) -> Tensor:
        space = LatentSpace(run)
        levels = [*(Level(karras(10, 0.1, k / self.steps)) for k in range(self.steps)), CLEAN]
        noisy = 10 * space.randn()
        for level, following in run.walk(levels):
            rate = self.rate * (1 + (self.final_share - 1) * run.step / (self.steps + 1))
            fitted = self.dynamics(space, self.solve_ode(space, noisy, level), level, rate)
            run.watch(fitted, level, space.decode)
            noisy = fitted + following.rho * run.randn_like(fitted)
        return space.decode(noisy)

    def solve_ode(self, space: LatentSpace, noisy: Tensor, level: Level) -> Tensor:
        for rho, next_rho in pairwise(karras(level.rho, 0.001, j / 2) for j in range(3)):
            told = rho
            if self.pixel_times:
                time = 999 * (math.sqrt(0.01 + 39.8 * math.log1p(rho**2)) - 0.1) / 19.9
                told = float(np.interp(time, np.arange(len(space.prior.rhos)), space.prior.rhos))
            noisy = noisy + (next_rho - rho) * space.noise(Level(rho).alpha * noisy, Level(told))
        return noisy

    def dynamics(self, space: LatentSpace, estimate: Tensor, level: Level, rate: float) -> Tensor:
        run, stride = space.run, math.sqrt(rate)
        u, velocity = estimate, run.randn_like(estimate)
        for _ in range(self.inner_steps):
            pull = (2 * space.operator.descent(u, run.y)[1]).clamp(-self.clip, self.clip)
            force = pull / self.tau**2 + (estimate - u) / level.rho**2
            kick = math.sqrt(2 * (1 - self.momentum)) * run.randn_like(u)
            velocity = self.momentum * velocity + stride * force + kick
            u = u + stride * velocity
        return u

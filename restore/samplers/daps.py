"""DAPS (Zhang et al., 2025). On several scales it is SubDAPS (arXiv 2605.14267, Algorithm 3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from restore.data_steps import langevin_jump, langevin_steps
from restore.run import Run
from restore.samplers.base import Sampler
from restore.schedule import CLEAN, Level, karras, staged


@dataclass(frozen=True)
class DAPS(Sampler):
    """At each of `steps` levels: solve the ODE for a clean image, run Langevin dynamics, re-noise.

    `version` is the year of the official code to follow; the two differ in their grids and in the
    weight of the data. `tau` is a tuned stand-in for the measurement noise. With `jump`, a linear
    task draws the end of the Langevin chain directly, from the same distribution.
    """

    steps: int = 50
    scales: Sequence[int] = (1,)
    ode_steps: int = 2
    langevin_steps: int = 100
    rate: float = 1e-4
    tau: float = 0.01
    version: int = 2025
    jump: bool = True

    def __post_init__(self) -> None:
        self.require_choice("version", 2024, 2025)
        for name in ("steps", "ode_steps"):
            self.require_count(name, 1 if self.version == 2025 else 2)
        self.require_count("langevin_steps", 1, 2000)
        self.require_range("rate", 1e-12)
        self.require_range("tau", 1e-6)
        self.require_scales()

    def __call__(self, run: Run) -> Tensor:
        span = self.steps if self.version == 2025 else self.steps - 1
        rhos = (karras(100, 0.1, k / span) for k in range(self.steps))
        levels = [*staged(rhos, self.scales, run.scales), CLEAN]
        x = levels[0].sigma * run.randn(levels[0])
        for level, following in run.walk(levels):
            rate = self.rate * (1 - 0.99 * run.step / (span + 1))
            fitted = self.langevin(run, self.solve_ode(run, x, level), level, rate)
            run.watch(fitted, level)
            x = run.add_noise(run.enlarge(fitted, level, following), following)  # Eq. 17
        return x

    def solve_ode(self, run: Run, x: Tensor, level: Level) -> Tensor:
        """Euler steps of the probability-flow ODE, on x / alpha."""
        span = self.ode_steps if self.version == 2025 else self.ode_steps - 1
        rhos = [karras(level.rho, 0.01, j / span) for j in range(span + 1)] + [0.0]
        noisy = x / level.alpha
        for rho, next_rho in pairwise(rhos[: self.ode_steps + 1]):
            at = Level(rho, level.scale)
            noisy = torch.lerp(run.denoise(at.alpha * noisy, at), noisy, next_rho / rho)
        return noisy

    def langevin(self, run: Run, estimate: Tensor, level: Level, rate: float) -> Tensor:
        operator = run.operator_at(level)
        precisions = (2 if self.version == 2025 else 1) / self.tau**2, 1 / level.rho**2
        rate /= level.scale**2  # A(U x) has `scale` times the gain of A.
        chain = (run.y, estimate, *precisions, rate, self.langevin_steps, run.randn_like)
        if self.jump and operator.linear:
            return langevin_jump(operator.as_linear(), *chain)
        return langevin_steps(operator, *chain)

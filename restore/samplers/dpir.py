"""DPIR (Zhang et al., 2021): half-quadratic splitting, with the denoiser as the prior's step."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from restore.data_steps import proximal_step
from restore.operators.base import SOLVE_ITERATIONS
from restore.run import Run
from restore.samplers.base import Sampler
from restore.schedule import CLEAN, Level


@dataclass(frozen=True)
class DPIR(Sampler):
    """The denoiser's level falls geometrically from `start` to the measurement's noise, or to
    `least_end` if that is higher. `prior_weight` is the paper's lambda. It draws no noise."""

    steps: int = 8
    start: float = 2 * 49 / 255
    least_end: float = 0.0
    prior_weight: float = 0.23
    iterations: int = SOLVE_ITERATIONS

    def __post_init__(self) -> None:
        self.require_count("steps", 1)
        self.require_range("start", 1e-4, 100)
        self.require_range("least_end", 0, 100)
        self.require_range("prior_weight", 1e-6)
        self.require_count("iterations", 1)

    def __call__(self, run: Run) -> Tensor:
        end = max(run.noise_sigma, self.least_end)
        rhos = np.geomspace(max(self.start, end), end, self.steps).tolist()
        image = run.operator.lift(run.y)
        for level, _ in run.walk([*map(Level, rhos), CLEAN]):
            weight = self.prior_weight * (run.noise_sigma / level.rho) ** 2
            fitted = proximal_step(run.operator, run.y, image, weight, self.iterations)
            image = run.denoise(level.alpha * fitted, level)
            run.watch(image, level)
        return image

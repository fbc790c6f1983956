"""PiGDM (Song et al., 2023), and AdaPS (Hen et al., 2025), which sizes PiGDM's step adaptively."""

import math
from dataclasses import dataclass

from torch import Tensor

from restore.operators.base import SOLVE_ITERATIONS
from restore.run import Run
from restore.samplers.base import Sampler
from restore.samplers.transitions import Bridge, added_variance, ddim_step, kept_std
from restore.schedule import CLEAN, TIMESTEPS, Level, even_levels
from restore.solvers.batched import dot, ratio


@dataclass(frozen=True)
class PseudoinverseGuided(Sampler):
    """DDIM, guided by the shift of x0 that a Gaussian model of its error asks for."""

    linear_only = True
    backpropagates = True

    steps: int = 100
    eta: float = 1.0
    iterations: int = SOLVE_ITERATIONS

    def __post_init__(self) -> None:
        self.require_count("steps", 1, TIMESTEPS)
        self.require_range("eta", 0, 1)
        self.require_count("iterations", 1)

    def __call__(self, run: Run) -> Tensor:
        operator = run.operator.as_linear()
        levels = even_levels(self.steps)
        x = run.randn(levels[0])
        for level, following in run.walk(levels):
            (estimate, _), vjp = run.predict_with_vjp(x, level)
            run.watch(estimate, level)
            damping = run.noise_sigma**2 / self.error_variance(level)
            shift = operator.solve(run.y - operator(estimate), damping, self.iterations)
            x = ddim_step(run, x, estimate, level, following, self.fresh_std(level, following))
            x += self.guidance(shift, vjp(shift), level, following)
        return x

    def fresh_std(self, level: Level, following: Level) -> float:
        return self.eta * math.sqrt(Bridge.at(following, CLEAN, level).variance)

    def error_variance(self, level: Level) -> float:
        return level.sigma**2

    def guidance(self, shift: Tensor, pulled: Tensor, level: Level, following: Level) -> Tensor:
        """What to add to the DDIM step, given the shift and J^T times it."""
        raise NotImplementedError


@dataclass(frozen=True)
class PiGDM(PseudoinverseGuided):
    """`weight="published"` is the official codes' heuristic; `"score"` is the exact conditional
    step for a Gaussian prior. `strength` multiplies either."""

    weight: str = "published"
    strength: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_choice("weight", "published", "score")
        self.require_range("strength")

    def guidance(self, shift: Tensor, pulled: Tensor, level: Level, following: Level) -> Tensor:
        if self.weight == "published":
            return self.strength * following.alpha * level.alpha * pulled
        exact = added_variance(level, following) * following.alpha / (level.alpha * level.sigma**2)
        return self.strength * exact * pulled


@dataclass(frozen=True)
class AdaPS(PseudoinverseGuided):
    """Moves x0 by `kappa` times the projection of the shift onto PiGDM's direction.

    A reconstruction: see docs/methods.md. The later JAPS has `kappa=1, variance="japs"`.
    """

    kappa: float = 2.0
    variance: str = "pigdm"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_range("kappa")
        self.require_choice("variance", "pigdm", "japs")

    def error_variance(self, level: Level) -> float:
        return level.sigma**2 / (level.alpha if self.variance == "japs" else 1)

    def guidance(self, shift: Tensor, pulled: Tensor, level: Level, following: Level) -> Tensor:
        kept = kept_std(following, self.fresh_std(level, following))
        effect_on_step = following.alpha - kept / level.rho
        return effect_on_step * self.kappa * ratio(dot(shift, pulled), dot(pulled, pulled)) * pulled

"""DDRM (Kawar et al., 2022) and DDNM (Wang et al., 2023), which treat each singular value apart."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from restore.operators.base import SOLVE_ITERATIONS
from restore.run import Run
from restore.samplers.base import Sampler
from restore.samplers.transitions import ddim_step, predicted_noise
from restore.schedule import TIMESTEPS, Level, even_levels
from restore.solvers.conjugate_gradient import Map


class Spectrum:
    """A run's operator by its singular values s. Those up to `cutoff` of the largest count as 0."""

    def __init__(self, run: Run, cutoff: float, iterations: int) -> None:
        self.run, self.operator, self.iterations = run, run.operator.as_linear(), iterations
        largest = run.y.new_tensor(self.operator.squared_norms(run.y.new_zeros(run.shape))).sqrt()
        self.least = cutoff * largest[:, None, None, None]

    def scale(self, x: Tensor, measured: Map, unmeasured: float = 0) -> Tensor:
        """Multiply each singular direction of x by `measured(s)`, or by `unmeasured` where s is 0."""

        def factor(eigenvalues: Tensor) -> Tensor:
            s = eigenvalues.sqrt()
            return torch.where(s > self.least, measured(s), unmeasured)

        return self.operator.spectral(factor, x, self.iterations)

    def correction(self, estimate: Tensor, share: Map) -> Tensor:
        """The pseudo-inverse of the residual, with `share(s)` of each direction."""
        return self.scale(self.operator.descent(estimate, self.run.y)[1], lambda s: share(s) / s**2)


@dataclass(frozen=True)
class _Spectral(Sampler):
    steps: int
    eta: float = 0.85
    cutoff: float = 0.03
    iterations: int = SOLVE_ITERATIONS

    linear_only = True

    def __post_init__(self) -> None:
        self.require_count("steps", 1, TIMESTEPS)
        self.require_range("eta", 0, 1)
        self.require_range("cutoff", 1e-3, 0.9)
        self.require_count("iterations", 2, 1000)

    def step(
        self, spectrum: Spectrum, estimate: Tensor, noise: Tensor, following: Level, eta_b: float
    ) -> Tensor:
        """A direction takes the measurement while that is less noisy than the next state, and
        later moves toward it. One that is not measured takes a DDIM step with the predicted `noise`."""
        run, rho = spectrum.run, following.rho
        sigma, kept = run.noise_sigma, rho * math.sqrt(1 - self.eta**2)
        if not rho:
            return estimate

        def fresh(s: Tensor) -> Tensor:
            rest = (rho**2 - (eta_b * sigma / s) ** 2).clamp(min=0).sqrt()
            return torch.where(s * rho > sigma, rest, self.eta * rho)

        x = estimate + spectrum.scale(noise, torch.zeros_like, kept)
        x += spectrum.correction(
            estimate, lambda s: torch.where(s * rho > sigma, eta_b, s * (kept / sigma))
        )
        x += spectrum.scale(run.randn_like(x), fresh, self.eta * rho)
        return x.mul_(following.alpha)


@dataclass(frozen=True)
class DDRM(_Spectral):
    """`eta` is the share of fresh noise, and `eta_b` how fully a direction takes the measurement."""

    steps: int = 20
    eta_b: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_range("eta_b", 0, 1)

    def __call__(self, run: Run) -> Tensor:
        levels, spectrum = even_levels(self.steps), Spectrum(run, self.cutoff, self.iterations)
        x = self.start(spectrum, levels[0])
        for level, following in run.walk(levels):
            estimate = run.denoise(x, level)
            run.watch(estimate, level)
            noise = predicted_noise(x, estimate, level)
            x = self.step(spectrum, estimate, noise, following, self.eta_b)
        return x

    def start(self, spectrum: Spectrum, level: Level) -> Tensor:
        """The measurement where it is less noisy than the level, with the noise that it lacks."""
        noise, rho, sigma = spectrum.run.randn(level), level.rho, spectrum.run.noise_sigma
        mean = spectrum.correction(torch.zeros_like(noise), lambda s: (s * rho > sigma).to(s))
        noise = spectrum.scale(
            noise, lambda s: (rho**2 - (s * rho > sigma) * (sigma / s) ** 2).sqrt(), rho
        )
        return level.alpha * (mean + noise)


@dataclass(frozen=True)
class DDNM(_Spectral):
    """With `plus`, DDNM+, which allows for noise. Without, each estimate is made to fit y exactly.

    Time travel walks each stretch of `travel_length` steps `travel_repeat` times.
    """

    steps: int = 100
    plus: bool = True
    travel_length: int = 1
    travel_repeat: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_choice("plus", True, False)
        self.require_count("travel_length", 1, TIMESTEPS)
        self.require_count("travel_repeat", 1, 100)

    def levels(self) -> list[Level]:
        clean, *rising = reversed(even_levels(self.steps))
        length, path = self.travel_length, []
        for index in reversed(range(self.steps)):
            path.append(rising[index])
            if index % length == 0 and index + length < self.steps:
                up = rising[index : index + length + 1]
                path += [*up[1:], *reversed(up[:-1])] * (self.travel_repeat - 1)
        return [*path, clean]

    def __call__(self, run: Run) -> Tensor:
        levels, spectrum = self.levels(), Spectrum(run, self.cutoff, self.iterations)
        x = estimate = run.randn(levels[0])
        for level, following in run.walk(levels):
            if following.rho > level.rho:
                x = run.add_noise(estimate, following)
                continue
            estimate = run.denoise(x, level)
            run.watch(estimate, level)
            if self.plus:
                noise = predicted_noise(x, estimate, level)
                x = self.step(spectrum, estimate, noise, following, eta_b=1)
            else:
                x = ddim_step(run, x, estimate, level, following, self.eta * following.sigma)
                x.add_(spectrum.correction(estimate, torch.ones_like), alpha=following.alpha)
        return x

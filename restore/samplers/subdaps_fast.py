"""SubDAPS-fast: SubDAPS++'s loop of fitting, re-noising and denoising, in a few effective steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from restore.maths.scaling import block_mean, reduced_size, size_of
from restore.run import Run
from restore.samplers.base import Sampler
from restore.schedule import CLEAN, Level, usable_scale
from restore.solvers.batched import dot
from restore.solvers.conjugate_gradient import conjugate_gradient

COARSE_START = 25.0
FULL_SIZE_START = 3.0
"""Without small sizes, only levels this high wash out a first guess's unfilled holes."""
COARSE_SHARE = 12
"""One in this many of the full-size calls is spent at small sizes."""
AVERAGED_SHARE = 3
"""The smooth result is the mean over the last one in this many of the calls."""
PINNING_ITERATIONS = 3
LOST_DETAIL = Level(0.006)
"""About what the last denoising removes from a clean image. A precise measurement restores it."""
SMALLEST_SIDE = 8
USUAL_NOISE = 0.05


@dataclass(frozen=True)
class SubDAPSFast(Sampler):
    """`steps` is the cost in full-size calls. `texture` runs from 0, for the best PSNR, to 2,
    for the best LPIPS. docs/fast.md explains the other settings."""

    steps: int = 12
    texture: float = 1.0
    scales: Sequence[int] = (4, 2, 1)
    start: float = 0.5
    end: float = 0.04
    prior_weight: float = 0.45
    relaxation: float = 1.2
    colour: float = 0.875
    last_fit: float = 1.0
    grain: float = 0.007
    iterations: int = 8

    def __post_init__(self) -> None:
        self.require_count("steps", 3, 1000)
        self.require_count("iterations", 1)
        self.require_scales()
        for name in ("texture", "relaxation"):
            self.require_range(name, 0, 2)
        for name in ("colour", "last_fit", "grain"):
            self.require_range(name, 0, 1)
        for name in ("start", "end", "prior_weight"):
            self.require_range(name, 1e-4, 100)

    def levels(self, run: Run) -> list[Level]:
        end = self.end * (run.noise_sigma / USUAL_NOISE) ** 0.25
        small = sorted(
            {usable_scale(scale, run.scales) for scale in self.scales} - {1}, reverse=True
        )
        small = [s for s in small if max(run.operator.size) >= SMALLEST_SIDE * s]
        start = max(self.start, 2 * end)
        # A tiny image has too few pixels to keep its colour through that much noise.
        if not small and max(run.operator.size) >= 2 * SMALLEST_SIDE:
            start = max(start, FULL_SIZE_START)
        budget = max(1, self.steps // COARSE_SHARE) if small else 0
        scales = [s for s in small for _ in range(int(budget / sum(each**-2 for each in small)))]
        # Averaging a block divides the noise by its side, so these continue the full-size levels.
        coarse = np.geomspace(COARSE_START, start, len(scales), endpoint=False).tolist()
        fine = np.geomspace(start, end, self.steps - budget).tolist()
        return [Level(rho / s, s) for rho, s in zip(coarse, scales, strict=True)] + [
            *map(Level, fine)
        ]

    def __call__(self, run: Run) -> Tensor:
        levels, relaxation = self.levels(run), run.y.new_tensor(self.relaxation)
        if run.operator.linear:
            # The denoiser spreads a correction over hidden neighbours, so a sparse mask needs more.
            relaxation = relaxation * coverage(run).clamp(min=0.2) ** -0.25

        estimate = block_mean(run.operator.lift(run.y), levels[0].scale)
        averaged, smooth = self.steps // AVERAGED_SHARE, run.y.new_zeros(())
        for level, _ in run.walk([*levels, CLEAN]):
            if size_of(estimate) != (size := reduced_size(run.operator.size, level.scale)):
                estimate = F.interpolate(estimate, size, mode="bicubic")
            noise = level.rho * run.randn_like(estimate)
            correction = self.correction(run, estimate, self.colour * noise, level)
            noisy = estimate + noise + correction * (relaxation if level.scale == 1 else 1)
            estimate = run.denoise(level.alpha * noisy, level).clamp(-1, 1)
            run.watch(estimate, level)
            if run.step >= len(levels) - averaged:
                smooth = smooth + estimate / averaged

        result = torch.lerp(smooth, estimate, self.texture / 2)
        result = result + min(self.texture * self.grain / levels[-1].rho, 1) * (noisy - estimate)
        return torch.lerp(result, self.fit(run, result, LOST_DETAIL), self.last_fit)

    def weight(self, run: Run, level: Level) -> float:
        return self.prior_weight * (run.noise_sigma / level.rho) ** 2

    def fit(self, run: Run, estimate: Tensor, level: Level) -> Tensor:
        iterations = self.iterations
        if not run.operator.linear:
            # Without a preconditioner, a more precise measurement takes longer to fit.
            iterations = math.ceil(iterations * (USUAL_NOISE / run.noise_sigma) ** 0.5)
        return run.operator_at(level).data_step(
            run.y, estimate, self.weight(run, level), run.noise_sigma, iterations
        )

    def correction(self, run: Run, estimate: Tensor, noise: Tensor, level: Level) -> Tensor:
        """The pull toward the measurement, less the part of `noise` that the measurement pins down:
        there it brings noise of its own."""
        operator = run.operator_at(level)
        if operator.linear:  # One solve finds both.
            return self.fit(run, estimate + noise, level) - estimate - noise
        fitted = self.fit(run, estimate, level)
        _, push, pull = operator.linearize(fitted)
        pinned = conjugate_gradient(
            lambda d: pull(push(d)), self.weight(run, level), pull(push(noise)), PINNING_ITERATIONS
        )
        return fitted - estimate - pinned


def coverage(run: Run) -> Tensor:
    """The share of a flat image that the measurement pins down: for a mask, the share it keeps."""
    operator, flat = run.operator.as_linear(), run.y.new_ones(run.shape)
    return dot(flat, operator.solve(operator(flat), 1e-3, 4)) / flat[0].numel()

"""From coarse sizes to fine ones, and then with restorations in place of flat areas."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from restore.errors import require
from restore.maths.scaling import size_of
from restore.photo.shake.fitting import Canvas
from restore.photo.shake.sample import Sample
from restore.photo.shake.shapes import centred, enlarged, without_haze, without_specks

Deblur = Callable[[Tensor, Tensor, float], Tensor]
"""Restores an (H,W) picture, given its kernel and the deviation of its noise."""


class Style(NamedTuple):
    """The prices of an edge in the first and last rounds, in strong edges, the fit's caution, and
    the share of its peak by which each kernel is lowered."""

    first: float
    last: float
    caution: float
    haze: float = 0


STYLES = (
    Style(0.4, 0.15, 0.03),
    Style(0.9, 0.35, 0.3),
    Style(2.0, 0.6, 0.1),
    Style(1.2, 0.4, 0.1, 0.08),
)
"""No one style suits all pictures, so each follows its own kernel."""
FINAL = (Style(0.4, 0.12, 0.02), Style(0.6, 0.2, 0.1, 0.05))
BEHIND = 0.1
"""A kernel that is this much more surprising than the best is replaced by it."""
MOST_RADIUS = 80
"""A shake's centre of mass need not lie in its middle."""
REGION, LEAST_SIDE, MOST_SIDE, COARSEST_SIDE = 1024, 288, 512, 40
STEP = math.sqrt(2)
ROUNDS, REFITS = 8, 1
MARGIN, GROWTH = 2, 3
"""The room around a kernel in each round, and the most that its radius gains at one size."""
NOISE_PRICE = 8
"""The least price of an edge, in variances of the noise."""
FAINTEST = 0.05
LEAST_AREA = 9
"""In pixels. A sharp photo's own edges are soft enough to give a smaller kernel."""
MODEL_ERROR = 0.005
REFIT_NOISE, REFIT_EDGE, REFIT_CAUTION = 1.5, 0.7, 0.1
NO_BLUR = torch.ones(1, 1, dtype=torch.float32)


def estimate_shake(pixels: Tensor, missing: Tensor | None, noise: float, deblur: Deblur) -> Tensor:
    """The kernel of a (3,H,W) photo whose `missing` pixels are smoothly filled.

    `noise` is the deviation in the mean of its channels. If it shows no shake, the kernel is a single pixel.
    """
    require(
        min(size_of(pixels)) >= COARSEST_SIDE,
        f"--kernel auto needs a photo of at least {COARSEST_SIDE} pixels a side. Give a kernel.",
    )
    region = Sample.of(pixels, missing).best_part(REGION, detail=8)
    kernel = _coarse_to_fine(region, noise)
    if 1 / kernel.square().sum() < LEAST_AREA:
        return NO_BLUR.clone()
    kernel = _refitted(region.best_part(_side_for(kernel)), kernel, noise, deblur)
    return centred(kernel, 0, MOST_RADIUS)


def _coarse_to_fine(region: Sample, noise: float) -> Tensor:
    shortest = min(size_of(region.brightness))
    most_radius = min(MOST_RADIUS, shortest // 5)
    levels = int(math.log(min(shortest / COARSEST_SIDE, most_radius / 3), STEP))
    best, kernels = NO_BLUR, dict.fromkeys(STYLES, NO_BLUR)
    for level in range(levels, -1, -1):
        factor = STEP**level
        radius, level_noise = math.ceil(most_radius / factor), noise / factor
        starts = {
            style: centred(enlarged(kernel, STEP), MARGIN + 1, radius)
            for style, kernel in (kernels if level else dict.fromkeys(FINAL, best)).items()
        }
        sample = region.reduced(factor).best_part(max(map(_side_for, starts.values())))
        kernels = {
            style: _alternated(sample, start, style, level_noise, radius)
            for style, start in starts.items()
        }
        judge = Canvas(sample, (min(radius, 15), min(radius, 15)))
        surprises = {
            kernel: judge.surprise(kernel, math.hypot(level_noise, MODEL_ERROR))
            for kernel in (NO_BLUR, *kernels.values())
        }
        best = min(surprises, key=surprises.__getitem__)
        kernels = {
            style: kernel if surprises[kernel] < surprises[best] + BEHIND else best
            for style, kernel in kernels.items()
        }
    return best


def _alternated(sample: Sample, kernel: Tensor, style: Style, noise: float, radius: int) -> Tensor:
    canvas = Canvas(sample, size_of(kernel))
    unit, radius = canvas.strong_edge(), min(radius, max(kernel.shape) // 2 + GROWTH)
    for turn in range(ROUNDS):
        price = unit * style.first * (style.last / style.first) ** (turn / (ROUNDS - 1))
        edges = canvas.edges(kernel, max(price, NOISE_PRICE * noise**2))
        kernel = canvas.fit(edges, kernel, style.caution)
        kernel = centred(without_specks(without_haze(kernel, style.haze), FAINTEST), MARGIN, radius)
    return kernel


def _refitted(sample: Sample, kernel: Tensor, noise: float, deblur: Deblur) -> Tensor:
    """A restoration's weak gradients only repeat what its kernel assumed, so they are left out."""
    canvas = Canvas(sample, size_of(kernel))
    least = REFIT_EDGE * math.sqrt(canvas.strong_edge())
    radius = min(MOST_RADIUS, max(kernel.shape) // 2 + GROWTH)
    for _ in range(REFITS):
        sharp = deblur(sample.brightness, centred(kernel, 0, radius), REFIT_NOISE * noise)
        fitted = canvas.fit(canvas.edges_of(sharp, least), kernel, REFIT_CAUTION)
        kernel = centred(without_specks(fitted, FAINTEST), MARGIN, radius)
    return kernel


def _side_for(kernel: Tensor) -> int:
    return min(max(LEAST_SIDE, 5 * max(kernel.shape)), MOST_SIDE)

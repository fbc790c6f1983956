"""Tracing a shake from coarse sizes to fine ones, by turns of sharpening and fitting."""

import math
from typing import NamedTuple

from torch import Tensor

from restore.maths.scaling import size_of
from restore.photo.blind.canvas import Canvas, gradients, steepness
from restore.photo.blind.fitting import Fit, fitted
from restore.photo.blind.sample import Sample
from restore.photo.blind.shapes import MOST_RADIUS, centred, enlarged, no_blur, without_specks


class Style(NamedTuple):
    """Prices and the least edge count in a canvas's strong edges."""

    first_price: float
    last_price: float
    least_edge: float
    fit: Fit
    faintest: float = 0.03
    coarsest_side: int = 30
    rounds: int = 6
    margin: int = 3
    """The room around the kernel in each round."""
    in_light: bool = False


STYLES = (
    Style(0.5, 0.15, 0.7, Fit(0.02, 2)),
    Style(0.3, 0.1, 0.5, Fit(0.02, 1, tilt=0.2), 0.04, coarsest_side=26, rounds=8),
    Style(0.5, 0.15, 0.7, Fit(0.02, 2), in_light=True),
    Style(0.9, 0.25, 0.7, Fit(0.05, 1), 0.05, coarsest_side=44, in_light=True),
)
"""No one style suits all pictures, so each traces its own kernel."""
WIDEN = Style(0.5, 0.15, 0.7, Fit(0.005, 1.5), 0.01, margin=12)
"""Once the edges are about right, a kernel can be given room for its faint or distant parts."""
POLISH = Style(0.2, 0.06, 0.4, Fit(0.005, 1, 0.04, iterations=30), 0.01, rounds=8)
LEAST_SIDE, MOST_SIDE = 288, 512
"""Of the part that is used at each size."""
STEP = math.sqrt(2)
GROWTH = 4
"""The most that a kernel's radius gains at one size, beyond its margin."""
NOISE_PRICE = 8
"""The least price of an edge, in variances of the noise."""


def traced(region: Sample, noise: float, style: Style) -> Tensor:
    """A rough kernel of the photo's own size, although that size itself is left to `polished`."""
    shortest = min(size_of(region.brightness))
    coarsest = min(shortest / style.coarsest_side, _most_radius(region) / 3)
    kernel = no_blur()
    for level in range(max(1, int(math.log(coarsest, STEP))), 0, -1):
        kernel = enlarged(_alternated(region, STEP**level, kernel, noise, style), STEP)
    return centred(kernel)


def polished(region: Sample, kernel: Tensor, noise: float) -> Tensor:
    for style in (WIDEN, POLISH):
        kernel = _alternated(region, 1, kernel, noise, style)
    return centred(kernel)


def side_for(kernel: Tensor) -> int:
    return min(max(LEAST_SIDE, 5 * max(kernel.shape)), MOST_SIDE)


def _alternated(region: Sample, factor: float, start: Tensor, noise: float, style: Style) -> Tensor:
    radius = math.ceil(_most_radius(region) / factor)
    kernel = centred(start, style.margin + 1, radius)
    canvas = Canvas(region.reduced(factor).best_part(side_for(kernel)), size_of(kernel))
    unit, radius = canvas.strong_edge, min(radius, max(kernel.shape) // 2 + GROWTH)
    fall = (style.last_price / style.first_price) ** (1 / (style.rounds - 1))
    for turn in range(style.rounds):
        price = max(unit * style.first_price * fall**turn, NOISE_PRICE * (noise / factor) ** 2)
        edges = gradients(canvas.flat_areas(kernel, price))
        edges *= steepness(edges) > style.least_edge * unit
        kernel = without_specks(fitted(canvas, edges, kernel, style.fit), style.faintest)
        kernel = centred(kernel, style.margin, radius)
    return kernel


def _most_radius(region: Sample) -> int:
    return min(MOST_RADIUS, min(size_of(region.brightness)) // 5)

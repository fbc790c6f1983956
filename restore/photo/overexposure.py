"""Taking out of a blurred photo the light that was brighter than white.

The blur came before the sensor clipped, so no picture between black and white explains the rim of a
lamp, a window or a sky, and fitting one spreads stripes. `bright_scene` finds a scene that does. The
photo is then changed into the blur of that scene as a screen would show it, which any sampler can fit.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from restore.maths.scaling import Size, dilate, size_of
from restore.maths.tiling import Window
from restore.operators import Operator
from restore.operators.blur import cropping_convolution
from restore.operators.nonlinear import FromLight, ToLight
from restore.photo.bright_scene import bright_scene, trust
from restore.photo.harms import Blur, Harm, Tiles

NEARLY_WHITE, NOISE_ALLOWANCE = 0.98, 2
"""Compression and later noise can darken a clipped pixel: to this value, less so many deviations."""
LEAST_NOISE = 0.008
LEAST_SHARE = 1e-3
"""A point can be brighter than white only if this share of its light fell on clipped pixels."""
CONTEXT = 8
"""Pixels that are looked at beyond the reach of that light."""


@dataclass(frozen=True)
class Overexposure(Harm):
    """It follows `blur`, and changes the pixels instead of the operator. The maps are (H,W)."""

    blur: Blur
    sigma: float
    clipped: Tensor
    unknown: Tensor | None = None

    @classmethod
    def of(
        cls, pixels: Tensor, blur: Blur, sigma: float, unknown: Tensor | None
    ) -> Overexposure | None:
        clipped = pixels.amax(dim=0) > NEARLY_WHITE
        if unknown is not None:
            clipped &= ~unknown
        if blur.kernel.count_nonzero() == 1 or not clipped.any():
            return None
        return cls(blur, max(sigma, LEAST_NOISE), clipped, unknown)

    def after(self, earlier: Operator, size: Size, tiles: Tiles) -> Operator:
        return earlier

    def corrected(self, tiles: Tiles) -> Tiles:
        pixels, reach = tiles.pixels.clone(), max(self.blur.kernel.shape) + CONTEXT
        sigma = math.hypot(self.sigma, tiles.own_noise)
        for tile, window in zip(pixels, tiles.windows, strict=True):
            clipped = self.clipped[window]
            known = torch.ones_like(clipped) if self.unknown is None else ~self.unknown[window]
            for rows, columns in _boxes(dilate(clipped, reach)):
                part = tile[None, :, rows, columns]
                part.copy_(self._without_excess(part, known[rows, columns].to(part), sigma))
        return tiles._replace(pixels=pixels)

    def _without_excess(self, y: Tensor, known: Tensor, sigma: float) -> Tensor:
        """Of one (1,3,H,W) part. What lies far from clipped pixels does not change."""
        size, kernel = size_of(y), self.blur.kernel.to(y)
        clipped = y > NEARLY_WHITE - NOISE_ALLOWANCE * sigma
        if self.blur.in_light:
            y = 2 * ToLight(size)(y) - 1
        blur = cropping_convolution(self.blur.size_before(size), kernel[None, None])
        bright = blur.adjoint(known * clipped.any(dim=1, keepdim=True)) > LEAST_SHARE
        scene = bright_scene(y, known, clipped, kernel, sigma)
        excess = blur((scene - 1).relu() * bright)
        explained = blur(scene)
        # The rest of the photo counts for less where the excess may be wrong by more than the noise.
        y = explained - excess + trust(excess, sigma) * (y - explained.clamp(max=1))
        return FromLight(size)((y + 1) / 2) if self.blur.in_light else y


def _boxes(marked: Tensor) -> Iterator[Window]:
    """Rectangles that do not overlap, and that cover the marked pixels of an (H,W) map."""
    for columns in _runs(marked.any(dim=0)):
        for rows in _runs(marked[:, columns].any(dim=1)):
            for inner in _runs(marked[rows, columns].any(dim=0)):
                yield rows, slice(columns.start + inner.start, columns.start + inner.stop)


def _runs(line: Tensor) -> list[slice]:
    ends = line.diff(prepend=line.new_zeros(1), append=line.new_zeros(1)).nonzero().view(-1, 2)
    return [slice(start, stop) for start, stop in ends.tolist()]

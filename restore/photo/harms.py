"""The kinds of damage. Each yields its operator for a batch of tiles."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import torch
from torch import Tensor

from restore import operators
from restore.maths.scaling import Size
from restore.maths.tiling import Window
from restore.operators import Draw, Operator
from restore.operators.blur import CroppingConvolution
from restore.operators.downsampling import Separable, reduction
from restore.operators.nonlinear import FromLight, ToLight
from restore.photo.chains import BlurChain
from restore.photo.holes import Holes


class Tiles(NamedTuple):
    """Equally large windows of a photo, and their pixels, in which holes are smoothly filled."""

    windows: list[Window]
    pixels: Tensor

    def draw(self, size: Size) -> Draw:
        return Draw(size, [], self.pixels.device)


class Harm:
    """One thing that happened to a picture. `size` is always that of the picture afterwards."""

    @property
    def period(self) -> int:
        """Tiles that start at multiples of this many pixels are harmed alike."""
        return 1

    def size_before(self, size: Size) -> Size:
        return size

    def operator(self, size: Size, tiles: Tiles) -> Operator:
        raise NotImplementedError

    def after(self, earlier: Operator, size: Size, tiles: Tiles) -> Operator:
        return operators.compose(earlier, self.operator(size, tiles))

    def measured(self, y: Tensor, tiles: Tiles) -> Tensor:
        """The tiles' pixels `y` in the form that the operator gives."""
        return y


@dataclass(frozen=True)
class Reduction(Harm):
    scale: Fraction

    @property
    def period(self) -> int:
        return self.scale.denominator

    def size_before(self, size: Size) -> Size:
        return math.floor(size[0] * self.scale), math.floor(size[1] * self.scale)

    def operator(self, size: Size, tiles: Tiles) -> Operator:
        # A fraction is rounded up, or a first guess could come out a pixel short.
        factor = float(self.scale) * (1 if self.period == 1 else 1 + 1e-12)
        return reduction(tiles.draw(self.size_before(size)), size, factor)


@dataclass(frozen=True)
class Blur(Harm):
    """`kernel` is two-dimensional, in the photo's own pixels."""

    kernel: Tensor
    in_light: bool = False

    @property
    def margins(self) -> Size:
        """How much of the scene lies above the frame, and how much to its left."""
        return (self.kernel.shape[0] - 1) // 2, (self.kernel.shape[1] - 1) // 2

    def size_before(self, size: Size) -> Size:
        return size[0] + self.kernel.shape[0] - 1, size[1] + self.kernel.shape[1] - 1

    def operator(self, size: Size, tiles: Tiles) -> Operator:
        scene, kernel = self.size_before(size), self.kernel[None, None].to(tiles.pixels)
        blur = operators.cropping_convolution(scene, kernel)
        if self.in_light:
            return operators.compose(operators.compose(ToLight(scene), blur), FromLight(size))
        return blur

    def after(self, earlier: Operator, size: Size, tiles: Tiles) -> Operator:
        blur = self.operator(size, tiles)
        if isinstance(earlier, Separable) and isinstance(blur, CroppingConvolution):
            return BlurChain(earlier, blur, blur, earlier.factor**-2)
        return operators.compose(earlier, blur)


class Clipping(Harm):
    def operator(self, size: Size, tiles: Tiles) -> Operator:
        return operators.hdr(tiles.draw(size))


@dataclass(frozen=True)
class Gaps(Harm):
    """The pixels of an (H,W) map say nothing about the scene."""

    unknown: Tensor

    def operator(self, size: Size, tiles: Tiles) -> Holes:
        return Holes(self._kept(tiles), tiles.pixels)

    def after(self, earlier: Operator, size: Size, tiles: Tiles) -> Operator:
        if not any(self.unknown[window].any() for window in tiles.windows):
            return earlier
        holes = self.operator(size, tiles)
        if isinstance(earlier, BlurChain):
            return BlurChain(earlier, holes, earlier.blur, earlier.gain)
        return operators.compose(earlier, holes)

    def measured(self, y: Tensor, tiles: Tiles) -> Tensor:
        return y * self._kept(tiles)

    def _kept(self, tiles: Tiles) -> Tensor:
        kept = torch.stack([~self.unknown[window] for window in tiles.windows])
        return kept[:, None].to(tiles.pixels)

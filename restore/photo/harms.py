"""The kinds of damage. Each yields its operator for a batch of tiles."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from restore import operators
from restore.maths.scaling import Size
from restore.maths.tiling import Window
from restore.operators import Draw, Operator
from restore.operators.blur import CroppingConvolution
from restore.operators.downsampling import reduction
from restore.operators.nonlinear import FromLight, ToLight
from restore.photo.aliasing import Smoothing, smoothing_of
from restore.photo.chains import BlurChain
from restore.photo.holes import Holes
from restore.photo.plateaus import deepened

PLACE_DOUBT = 0.28
"""The standard deviation of a point that may lie anywhere in a pixel."""


class Tiles(NamedTuple):
    """Equally large windows of a photo, and their pixels, in which holes are smoothly filled."""

    windows: list[Window]
    pixels: Tensor
    own_noise: float = 0
    """Of all the harms together."""

    def draw(self, size: Size) -> Draw:
        return Draw(size, [], self.pixels.device)


class Harm:
    """One thing that happened to a picture. `size` is always that of the picture afterwards."""

    @property
    def period(self) -> int:
        """Tiles that start at multiples of this many pixels are harmed alike."""
        return 1

    @property
    def own_noise(self) -> float:
        """The standard deviation of the error that its rounding adds."""
        return 0

    def size_before(self, size: Size) -> Size:
        return size

    def operator(self, size: Size, tiles: Tiles) -> Operator:
        raise NotImplementedError

    def after(self, earlier: Operator, size: Size, tiles: Tiles) -> Operator:
        return earlier.then(self.operator(size, tiles))

    def corrected(self, tiles: Tiles) -> Tiles:
        """Without what the operator does not describe."""
        return tiles

    def measured(self, y: Tensor, tiles: Tiles) -> Tensor:
        """The tiles' pixels `y` in the form that the operator gives."""
        return y

    def settled(self, pixels: Tensor) -> Tensor:
        """The whole restored (3,H,W) photo, changed in place by what a sampler cannot know."""
        return pixels


@dataclass(frozen=True)
class Reduction(Harm):
    scale: Fraction
    smoothing: Smoothing = Smoothing.FULL

    @classmethod
    def of(cls, pixels: Tensor, scale: Fraction, unknown: Tensor | None) -> Reduction:
        return cls(scale, smoothing_of(pixels, float(scale), unknown))

    def __str__(self) -> str:
        how = {
            Smoothing.FULL: "",
            Smoothing.LIGHT: " a picture that was reduced with little smoothing",
            Smoothing.NONE: " a picture that was reduced without smoothing",
        }
        return f"enlarging {float(self.scale):.4g} times{how[self.smoothing]}"

    @property
    def period(self) -> int:
        return self.scale.denominator

    def size_before(self, size: Size) -> Size:
        return math.floor(size[0] * self.scale), math.floor(size[1] * self.scale)

    def operator(self, size: Size, tiles: Tiles) -> Operator:
        # A fraction is rounded up, or a first guess could come out a pixel short.
        factor = float(self.scale) * (1 if self.period == 1 else 1 + 1e-12)
        return reduction(tiles.draw(self.size_before(size)), size, factor, self.smoothing.value)

    def settled(self, pixels: Tensor) -> Tensor:
        """Programs differ in which of a block's pixels they keep, and a photo does not show which.

        So the result is the mean over all the places where it may belong.
        """
        if self.smoothing is not Smoothing.NONE:
            return pixels
        reach = math.ceil(self.scale)
        offsets = torch.arange(-reach, reach + 1) / (PLACE_DOUBT * float(self.scale))
        taps = (-offsets.square() / 2).softmax(dim=0).tolist()
        for plane in pixels:
            for lines in (plane, plane.T):
                padded = F.pad(lines, (reach, reach), "replicate")
                lines.zero_()
                for offset, tap in enumerate(taps):
                    lines.add_(padded[:, offset : offset + lines.shape[1]], alpha=tap)
        return pixels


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
        blur = self._convolution(size, tiles)
        return ToLight(blur.size).then(blur).then(FromLight(size)) if self.in_light else blur

    def after(self, earlier: Operator, size: Size, tiles: Tiles) -> Operator:
        if self.in_light or not earlier.linear:
            return super().after(earlier, size, tiles)
        blur = self._convolution(size, tiles)
        return BlurChain(earlier.as_linear(), blur, blur)

    def _convolution(self, size: Size, tiles: Tiles) -> CroppingConvolution:
        kernel = self.kernel[None, None].to(tiles.pixels)
        return operators.cropping_convolution(self.size_before(size), kernel)


class Clipping(Harm):
    def operator(self, size: Size, tiles: Tiles) -> Operator:
        return operators.hdr(tiles.draw(size))

    def settled(self, pixels: Tensor) -> Tensor:
        return deepened(pixels)


@dataclass(frozen=True)
class Gaps(Harm):
    """The pixels of an (H,W) map say nothing about the scene."""

    unknown: Tensor

    def operator(self, size: Size, tiles: Tiles) -> Holes:
        return Holes(self._kept(tiles), tiles.pixels)

    def after(self, earlier: Operator, size: Size, tiles: Tiles) -> Operator:
        if not any(self.unknown[window].any() for window in tiles.windows):
            return earlier
        return super().after(earlier, size, tiles)

    def measured(self, y: Tensor, tiles: Tiles) -> Tensor:
        return y * self._kept(tiles)

    def _kept(self, tiles: Tiles) -> Tensor:
        kept = torch.stack([~self.unknown[window] for window in tiles.windows])
        return kept[:, None].to(tiles.pixels)

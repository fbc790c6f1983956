"""JPEG compression, whose measurement says in which interval each cosine coefficient lies."""

import io
import math
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image, JpegImagePlugin
from torch import Tensor

from restore.errors import require
from restore.maths.colour import LUMA, RGB
from restore.maths.cosines import blocks_of, cosine_basis, planes_of
from restore.maths.gaussians import truncated_normal
from restore.maths.scaling import Size, mirror, size_of
from restore.operators.base import Draw, Operator
from restore.operators.masks import identity
from restore.solvers.conjugate_gradient import Linearization, Weight

BLOCK = 8
TO_YCC = (LUMA, (-0.168736, -0.331264, 0.5), (0.5, -0.418688, -0.081312))
LEVEL = 2 / 255
FEWEST_TELLING = 16
UNCLIPPING_ROUNDS = 4
CLIPPED_MISFIT = 0.17
"""In steps. That of a block which was never rounded to them is 0.29."""


class Compressed(Operator):
    """`inner`, then noise, then JPEG. The measurement is the decoded picture, unclipped.

    `tables` has shape (2 or 3,8,8): the steps for brightness and for colour, in levels of 255.
    Colour is stored at 1 / `subsampling` of the size, which may differ down and across. The grid of
    blocks starts `offset` pixels above the picture and to its left.
    """

    channels = RGB

    def __init__(
        self,
        inner: Operator,
        tables: Tensor,
        subsampling: int | Size,
        offset: Size = (0, 0),
    ) -> None:
        super().__init__(inner.size)
        self.inner, self.offset = inner, offset
        self.guess_is_given = inner.guess_is_given
        self.subsampling = (
            (subsampling, subsampling) if isinstance(subsampling, int) else subsampling
        )
        self.steps = [part[:, None, None] * LEVEL for part in (tables[:1], tables[1:])]
        self.own_noise = usual_error(tables)
        self._basis = cosine_basis(BLOCK, tables)
        self._to_ycc = tables.new_tensor(TO_YCC)
        self._to_rgb = tables.new_tensor(np.linalg.inv(TO_YCC))

    def __call__(self, x: Tensor) -> Tensor:
        return self.compress(self.inner(x))

    def compress(self, image: Tensor) -> Tensor:
        colour = self._coefficients(image)
        rounded = [(c / step).round() * step for c, step in zip(colour, self.steps, strict=True)]
        return self._picture(rounded, image)

    def from_decoded(self, picture: Tensor) -> Tensor:
        """The measurement behind a decoder's picture, whose colour was enlarged smoothly."""
        brightness, colour = self._coefficients(self._unclipped(picture))
        plane = as_stored(self._plane(colour), self.subsampling)
        return self._picture([brightness, self._blocks(plane)], picture)

    def _unclipped(self, picture: Tensor) -> Tensor:
        """A decoder cuts off the ripples that pass black or white, as those around print do.
        Rounding the brightness to the file's steps again brings them back, a part each time."""
        side = picture * (picture.abs() == 1)
        if not side.any():
            return picture
        restored, step = picture, self.steps[0]
        for _ in range(UNCLIPPING_ROUNDS):
            brightness, colour = self._coefficients(restored)
            move = (brightness / step).round() * step - brightness
            moved = restored + self._picture([move, torch.zeros_like(colour)], picture)
            restored = picture + side * (side * moved - 1).relu()
        return restored

    def misfit(self, picture: Tensor) -> float:
        """How far the brightness's coefficients usually lie from those that a file can hold.

        It counts in steps: near 0 for a picture that was compressed so, and 0.25 for any other.
        """
        steps = self.steps[0]
        levels = self._coefficients(picture)[0] / steps
        spoilt = torch.ones_like(picture)  # By clipping, or in a block that the border may cut.
        spoilt[..., 1:-1, 1:-1] = (picture[..., 1:-1, 1:-1].abs() >= 1).any(dim=1, keepdim=True)
        whole = self._coefficients(spoilt)[0][..., :1, :1] == 0
        telling = whole & (levels.abs() > 0.5) & (steps > 3.5 * LEVEL)
        telling[..., 0, 0] = False
        distances = (levels - levels.round())[telling].abs()
        return float(distances.median()) if len(distances) >= FEWEST_TELLING else 0.0

    def foreign_blocks(self, picture: Tensor, error: float) -> Tensor:
        """A (B,rows,columns) map of the blocks whose brightness no file with these steps holds,
        though it may be off by a deviation of `error`, and by more where it is clipped."""
        levels = self._coefficients(self._unclipped(picture))[0] / self.steps[0]
        misfit = (levels - levels.round()).square()
        clipped = (picture.abs() == 1).any(dim=1, keepdim=True).expand_as(picture)
        excused = (self._coefficients(clipped.to(picture))[0][..., 0, 0] > 0) & (
            misfit[..., :4, :4].mean(dim=(-2, -1)) < CLIPPED_MISFIT**2
        )
        return (((misfit * self.steps[0] ** 2).mean(dim=(-2, -1)) > error**2) & ~excused)[:, 0]

    def lift(self, y: Tensor) -> Tensor:
        return self.inner.lift(y)

    def linearize(self, x: Tensor) -> Linearization:
        """Rounding has no useful slope, so it counts as the identity."""
        value, push, pull = self.inner.linearize(x)
        return Linearization(self.compress(value), push, pull)

    def proximal(self, y: Tensor, estimate: Tensor, weight: Weight, iterations: int) -> Tensor:
        return self.data_step(y, estimate, weight, self.own_noise, iterations)

    def data_step(
        self, y: Tensor, estimate: Tensor, weight: Weight, noise_sigma: float, iterations: int
    ) -> Tensor:
        """Fit `inner` to the likely picture before compression: the estimate's own, with each
        coefficient moved to its mean within the measured interval."""
        expected = self.inner(estimate)
        spread = noise_sigma * (y.new_ones(()) + 1 / weight).sqrt()[..., None, None]
        pairs = zip(self._coefficients(expected), self._coefficients(y), self.steps, strict=True)
        moves = [
            truncated_normal(own, spread, measured - step / 2, measured + step / 2)[1] - own
            for own, measured, step in pairs
        ]
        likely = expected + self._picture(moves, expected)
        return self.inner.data_step(likely, estimate, weight, noise_sigma, iterations)

    def _coefficients(self, image: Tensor) -> list[Tensor]:
        """Of brightness and of colour, each of shape (B, planes, rows, columns, 8, 8)."""
        (height, width), (down, across) = image.shape[-2:], self.subsampling
        top, left = self.offset
        bottom, right = -(top + height) % (BLOCK * down), -(left + width) % (BLOCK * across)
        padded = F.pad(image, (left, right, top, bottom), "replicate")
        planes = torch.einsum("pc,bchw->bphw", self._to_ycc, padded)
        colour = F.avg_pool2d(planes[:, 1:], self.subsampling)
        return [self._blocks(planes[:, :1]), self._blocks(colour)]

    def _blocks(self, planes: Tensor) -> Tensor:
        return self._basis @ blocks_of(planes, BLOCK) @ self._basis.T

    def _plane(self, blocks: Tensor) -> Tensor:
        return planes_of(self._basis.T @ blocks @ self._basis)

    def _picture(self, coefficients: list[Tensor], like: Tensor) -> Tensor:
        (height, width), (top, left) = size_of(like), self.offset
        brightness, colour = map(self._plane, coefficients)
        colour = F.interpolate(colour, scale_factor=tuple(map(float, self.subsampling)))
        planes = torch.cat([brightness, colour], dim=1)[
            ..., top : top + height, left : left + width
        ]
        return torch.einsum("cp,bphw->bchw", self._to_rgb, planes)


def coarseness(tables: Tensor) -> float:
    """The mean step of the brightness's lowest frequencies, where most of a photo lies."""
    return float(tables[0, :3, :3].mean())


def usual_error(tables: Tensor) -> float:
    """The deviation of what compression does to a photo, fitted from quality 10 to 90."""
    return 0.0155 * coarseness(tables) ** 0.42


def as_stored(colour: Tensor, subsampling: Size) -> Tensor:
    """The colour planes that a file held, from the block means of those that a decoder made."""
    for dim, factor in zip((-2, -1), subsampling, strict=True):
        colour = _unsmoothed(colour, dim) if factor == 2 else colour
    return colour


def _unsmoothed(plane: Tensor, dim: int) -> Tensor:
    """Doubling by linear interpolation and halving again is the filter [1,6,1] / 8. This undoes it."""
    length = plane.shape[dim]
    places, fall = torch.arange(length, device=plane.device), 2 * math.sqrt(2) - 3
    taps, result = {lag: fall ** abs(lag) for lag in range(-4, 5)}, torch.zeros_like(plane)
    for lag, tap in taps.items():
        result += tap * plane.index_select(dim, mirror(places + lag, length))
    return result / sum(taps.values())


def compression(draw: Draw, quality: int = 10, subsampling: int = 2) -> Compressed:
    require(
        subsampling in (1, 2),
        f"operator.subsampling is 1 for 4:4:4 or 2 for 4:2:0; it is {subsampling}.",
    )
    require(draw.channels == RGB, "JPEG compression needs colour images.")
    return Compressed(identity(draw), standard_tables(draw, quality), int(subsampling))


def standard_tables(draw: Draw, quality: int) -> Tensor:
    """The steps that libjpeg uses at this quality."""
    require(
        isinstance(quality, int) and 1 <= quality <= 100,
        f"A JPEG's quality is a whole number from 1 to 100; it is {quality}.",
    )
    return draw.tensor(libjpeg_tables(quality))


@cache
def libjpeg_tables(quality: int) -> NDArray[np.int64]:
    Image.new("RGB", (1, 1)).save(file := io.BytesIO(), "JPEG", quality=quality)
    tables = JpegImagePlugin.JpegImageFile(io.BytesIO(file.getvalue())).quantization
    return np.reshape([tables[0], tables[1]], (2, BLOCK, BLOCK))

"""JPEG compression, whose measurement says in which interval each cosine coefficient lies."""

import io
import math

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, JpegImagePlugin
from torch import Tensor

from restore.errors import require
from restore.maths.colour import RGB
from restore.maths.gaussians import truncated_normal
from restore.maths.scaling import Size, block_mean, enlarge
from restore.operators.base import Draw, Operator
from restore.solvers.conjugate_gradient import Linearization, Weight

BLOCK = 8
TO_YCC = ((0.299, 0.587, 0.114), (-0.168736, -0.331264, 0.5), (0.5, -0.418688, -0.081312))
LEVEL = 2 / 255


class Compressed(Operator):
    """`inner`, then noise, then JPEG. The measurement is the decoded picture, unclipped.

    `tables` has shape (2,8,8): the steps for brightness and for colour, in levels of 255. Colour
    is stored at 1 / `subsampling` of the size.
    """

    channels = RGB

    def __init__(self, inner: Operator, tables: Tensor, subsampling: int) -> None:
        super().__init__(inner.size)
        self.inner, self.subsampling = inner, subsampling
        self.steps = tables * LEVEL
        # The usual error of a photo, fitted from quality 10 to 90.
        self.own_noise = 0.0155 * float(tables[0, :3, :3].mean()) ** 0.42
        angles = np.outer(np.arange(BLOCK), np.arange(BLOCK) + 0.5) * (math.pi / BLOCK)
        self._basis = F.normalize(tables.new_tensor(np.cos(angles)), dim=1)
        self._to_ycc = tables.new_tensor(TO_YCC)
        self._to_rgb = tables.new_tensor(np.linalg.inv(TO_YCC))

    def __call__(self, x: Tensor) -> Tensor:
        return self.compress(self.inner(x))

    def compress(self, image: Tensor) -> Tensor:
        colour = self._coefficients(image)
        rounded = [(c / step).round() * step for c, step in zip(colour, self.steps, strict=True)]
        return self._picture(rounded, image)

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
        rows, columns = (-side % (BLOCK * self.subsampling) for side in image.shape[-2:])
        padded = F.pad(image, (0, columns, 0, rows), "replicate")
        planes = torch.einsum("pc,bchw->bphw", self._to_ycc, padded)
        return [
            self._basis @ part.unfold(2, BLOCK, BLOCK).unfold(3, BLOCK, BLOCK) @ self._basis.T
            for part in (planes[:, :1], block_mean(planes[:, 1:], self.subsampling))
        ]

    def _picture(self, coefficients: list[Tensor], like: Tensor) -> Tensor:
        size: Size = like.shape[-2], like.shape[-1]
        brightness, colour = (
            (self._basis.T @ part @ self._basis).transpose(3, 4).flatten(4).flatten(2, 3)
            for part in coefficients
        )
        planes = [
            plane[..., : size[0], : size[1]]
            for plane in (brightness, enlarge(colour, self.subsampling, size))
        ]
        return torch.einsum("cp,bphw->bchw", self._to_rgb, torch.cat(planes, dim=1))


def standard_tables(draw: Draw, quality: int) -> Tensor:
    """The steps that libjpeg uses at this quality."""
    require(
        isinstance(quality, int) and 1 <= quality <= 100,
        f"A JPEG's quality is a whole number from 1 to 100; it is {quality}.",
    )
    Image.new("RGB", (1, 1)).save(file := io.BytesIO(), "JPEG", quality=quality)
    tables = JpegImagePlugin.JpegImageFile(io.BytesIO(file.getvalue())).quantization
    return draw.tensor(np.reshape([tables[0], tables[1]], (2, BLOCK, BLOCK)))

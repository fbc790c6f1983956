"""Colourisation and demosaicing: each pixel measures one mix of its three channels."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from restore.errors import require
from restore.maths.colour import RGB
from restore.maths.scaling import Size
from restore.operators.base import Draw, LinearOperator
from restore.solvers.batched import ratio
from restore.solvers.conjugate_gradient import Map, Weight

BAYER_PATTERNS = ("rggb", "bggr", "grbg", "gbrg")


class ChannelMix(LinearOperator):
    """`weights` has shape (1,3,H or 1,W or 1)."""

    channels = RGB

    def __init__(self, size: Size, weights: Tensor) -> None:
        super().__init__(size)
        self.weights, self.power = weights, weights.square().sum(dim=1, keepdim=True)

    def __call__(self, x: Tensor) -> Tensor:
        return (x * self.weights).sum(dim=1, keepdim=True)

    def adjoint(self, y: Tensor) -> Tensor:
        return y * self.weights

    def solve(self, r: Tensor, c: Weight, iterations: int = 0, tolerance: float = 0) -> Tensor:
        return self.adjoint(r / (self.power + c))

    def spectral(self, function: Map, x: Tensor, iterations: int = 0) -> Tensor:
        measured = self.normal(x) / self.power
        unmeasured = function(torch.zeros_like(self.power)) * (x - measured)
        return function(self.power) * measured + unmeasured


class Mosaic(ChannelMix):
    def __init__(self, size: Size, weights: Tensor) -> None:
        super().__init__(size, weights)
        self._neighbours = _around(weights)

    def lift(self, y: Tensor) -> Tensor:
        """Bilinear: a missing value is the mean of the adjacent ones of its colour."""
        known = self.adjoint(y)
        return known + (1 - self.weights) * ratio(_around(known), self._neighbours)


def _around(planes: Tensor) -> Tensor:
    return F.avg_pool2d(F.pad(planes, (1, 1, 1, 1)), 3, stride=1)


def greyscale(draw: Draw) -> ChannelMix:
    """The mean of red, green and blue."""
    return ChannelMix(draw.size, draw.tensor(np.full((1, RGB, 1, 1), 1 / RGB)))


def bayer(draw: Draw, pattern: str = "rggb") -> Mosaic:
    """`pattern` lists the colours of the top left 2x2 pixels, row by row."""
    require(
        pattern in BAYER_PATTERNS,
        f"operator.pattern must be one of {', '.join(BAYER_PATTERNS)}; it is {pattern}.",
    )
    rows, columns = np.indices(draw.size) % 2
    colours = np.array(list(pattern))[2 * rows + columns]
    return Mosaic(draw.size, draw.tensor(np.array([[colours == colour for colour in "rgb"]])))

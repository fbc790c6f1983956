"""Inpainting and denoising: operators that keep or hide each pixel."""

import numpy as np
from torch import Tensor

from restore.errors import require
from restore.maths.scaling import block_sum, size_of
from restore.operators.base import Draw, Enlarge, LinearChain, LinearOperator, Operator
from restore.solvers.conjugate_gradient import Map, Weight


class Mask(LinearOperator):
    """`kept` has shape (B or 1,1,H,W): 1 where a pixel is measured, 0 where it is hidden."""

    pointwise = True

    def __init__(self, kept: Tensor) -> None:
        super().__init__(size_of(kept))
        self.kept = kept

    def __call__(self, x: Tensor) -> Tensor:
        return x * self.kept

    def adjoint(self, y: Tensor) -> Tensor:
        return self(y)

    def normal(self, x: Tensor) -> Tensor:
        return self(x)

    def solve(self, r: Tensor, c: Weight, iterations: int = 0, tolerance: float = 0) -> Tensor:
        return r * (self.kept / (1 + c))

    def spectral(self, function: Map, x: Tensor, iterations: int = 0) -> Tensor:
        return x * function(self.kept)

    def at_scale(self, scale: int) -> Operator:
        return self if scale == 1 else _ReducedMask(self, scale)


class _ReducedMask(LinearChain):
    """Its normal operator weighs each block by the number of pixels kept in it."""

    def __init__(self, mask: Mask, scale: int) -> None:
        super().__init__(Enlarge(mask.size, scale), mask)
        self.counts = block_sum(mask.kept, scale)

    def normal(self, x: Tensor) -> Tensor:
        return x * self.counts


def identity(draw: Draw) -> Mask:
    return Mask(draw.tensor(np.ones((1, 1, *draw.size))))


def random_mask(draw: Draw, hidden: float = 0.7, seed: int | None = None) -> Mask:
    """Hides exactly the share `hidden` of the pixels, the same ones in each channel."""
    require(0 <= hidden <= 1, f"operator.hidden is a share from 0 to 1; it is {hidden}.")
    pixels = draw.size[0] * draw.size[1]
    count = round(hidden * pixels)
    return Mask(
        draw.each(lambda rng: (rng.permutation(pixels) >= count).reshape(1, *draw.size), seed)
    )


def box_mask(draw: Draw, side: float = 0.5) -> Mask:
    """Hides a central box whose sides are the share `side` of the image's."""
    require(0 <= side <= 1, f"operator.side is a share from 0 to 1; it is {side}.")
    kept = np.ones((1, 1, *draw.size))
    height, width = (round(side * length) for length in draw.size)
    top, left = (draw.size[0] - height) // 2, (draw.size[1] - width) // 2
    kept[..., top : top + height, left : left + width] = 0
    return Mask(draw.tensor(kept))

"""Blurs, with each way of treating an image's borders."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from restore.errors import require
from restore.maths.scaling import Size, mirror, size_of
from restore.operators.base import (
    SOLVE_ITERATIONS,
    SOLVE_TOLERANCE,
    Draw,
    LinearChain,
    LinearOperator,
)
from restore.operators.filters import (
    FAST_ODD_PARTS,
    PRECONDITIONER_FLOOR,
    Convolution,
    circulant_inverse,
    fast_length,
)
from restore.operators.kernels import gaussian_kernel, motion_kernel
from restore.solvers.conjugate_gradient import Map, Weight, conjugate_gradient

BOUNDARIES = ("zero", "reflect", "circular")
CROPPING_FLOOR = 0.08
"""The floor where what lies beyond the borders is unknown."""


class MirrorPad(LinearOperator):
    """Extends an image by reflection, without repeating its edge pixels."""

    def __init__(self, size: Size, before: Size, after: Size, device: torch.device) -> None:
        super().__init__(size)
        self.rows, self.columns = (
            mirror(torch.arange(-start, length + end, device=device), length, repeat_edge=False)
            for length, start, end in zip(size, before, after, strict=True)
        )

    def __call__(self, x: Tensor) -> Tensor:
        return x.index_select(-1, self.columns).index_select(-2, self.rows)

    def adjoint(self, y: Tensor) -> Tensor:
        folded = y.new_zeros(*y.shape[:2], self.size[0], y.shape[3]).index_add_(2, self.rows, y)
        return y.new_zeros(*y.shape[:2], *self.size).index_add_(3, self.columns, folded)


class ReflectingConvolution(LinearChain):
    second: Convolution

    def lift(self, y: Tensor) -> Tensor:
        return y

    def preconditioner(self, c: Weight) -> Map:
        power = self.second.circulant_power(self.size)
        return circulant_inverse(power + c + PRECONDITIONER_FLOOR, self.size)


def convolution(
    size: Size, kernel: Tensor, boundary: str = "zero", cutoff: float = 0
) -> LinearOperator:
    """True convolution that keeps the image's size. The kernel's centre is its entry (h//2, w//2)."""
    require(boundary in BOUNDARIES, f"operator.boundary must be one of {', '.join(BOUNDARIES)}.")
    require(0 <= cutoff < 1, f"operator.cutoff must be at least 0 and below 1; it is {cutoff}.")
    height, width = size_of(kernel)
    centre = height // 2, width // 2
    if boundary == "circular":
        return Convolution(size, size, size, kernel, centre, cutoff)
    full = size[0] + height - 1, size[1] + width - 1
    # The cut depends on the grid, so it uses the benchmark's: the next power of two.
    grid = tuple(1 << (side - 1).bit_length() if cutoff else fast_length(side) for side in full)
    if boundary == "zero":
        return Convolution(size, size, (grid[0], grid[1]), kernel, centre, cutoff)
    last = height - 1, width - 1
    pad = MirrorPad(size, (last[0] - centre[0], last[1] - centre[1]), centre, kernel.device)
    return ReflectingConvolution(
        pad, Convolution(full, size, (grid[0], grid[1]), kernel, last, cutoff)
    )


class CroppingConvolution(Convolution):
    """Keeps only the pixels that the whole kernel covers, so it assumes nothing beyond the image."""

    def lift(self, y: Tensor) -> Tensor:
        rows, columns = (full - kept for full, kept in zip(self.size, self.output, strict=True))
        return F.pad(y, (columns // 2, -(-columns // 2), rows // 2, -(-rows // 2)), "replicate")

    def solve(
        self,
        r: Tensor,
        c: Weight,
        iterations: int = SOLVE_ITERATIONS,
        tolerance: float = SOLVE_TOLERANCE,
    ) -> Tensor:
        """Among measurements: A A^T has no unknown border, so its inverse is nearly a filter."""
        gram = partial(
            self._filter, response=self._power / math.prod(self.grid), output=self.output
        )
        precondition = self._inverse(c, self.output)
        return self.adjoint(conjugate_gradient(gram, c, r, iterations, tolerance, precondition))

    def preconditioner(self, c: Weight) -> Map:
        return self._inverse(c + CROPPING_FLOOR, self.size)

    def _inverse(self, c: Weight, size: Size) -> Map:
        """On the padded grid: a photo's own sides may be primes, whose FFTs are many times slower."""
        response = 1 / ((self._power + c) * math.prod(self.grid))
        return lambda x: self._filter(x, response, size)


def cropping_convolution(size: Size, kernel: Tensor) -> CroppingConvolution:
    """A real photo's blur: light from just outside the frame falls into it."""
    last = kernel.shape[-2] - 1, kernel.shape[-1] - 1
    output = size[0] - last[0], size[1] - last[1]
    rows, columns = (fast_length(side, FAST_ODD_PARTS) for side in size)
    return CroppingConvolution(size, output, (rows, columns), kernel, last)


def gaussian_blur(
    draw: Draw, side: int = 61, std: float = 3.0, boundary: str = "zero", cutoff: float = 0
) -> LinearOperator:
    return convolution(
        draw.size, draw.tensor(gaussian_kernel(side, std))[None, None], boundary, cutoff
    )


def motion_blur(
    draw: Draw,
    side: int = 61,
    intensity: float = 0.5,
    boundary: str = "zero",
    cutoff: float = 0,
    seed: int | None = None,
) -> LinearOperator:
    kernels = draw.each(lambda rng: motion_kernel(side, intensity, rng)[None], seed)
    return convolution(draw.size, kernels, boundary, cutoff)

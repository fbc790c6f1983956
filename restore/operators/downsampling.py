"""Super-resolution: operators that act on rows and columns separately."""

import math
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from restore.errors import require
from restore.maths.scaling import Size, mirror, reduced_size
from restore.operators.base import Draw, LinearOperator
from restore.solvers.conjugate_gradient import Weight


class Separable(LinearOperator):
    """x -> rows @ x @ columns^T. Output pixels are `factor` input pixels apart."""

    def __init__(self, rows: Tensor, columns: Tensor, factor: float) -> None:
        super().__init__((rows.shape[1], columns.shape[1]))
        self.rows, self.columns, self.factor = rows, columns, factor

    def __call__(self, x: Tensor) -> Tensor:
        return self.rows @ (x @ self.columns.mT)

    def adjoint(self, y: Tensor) -> Tensor:
        return (self.rows.mT @ y) @ self.columns

    def lift(self, y: Tensor) -> Tensor:
        large = F.interpolate(y, scale_factor=self.factor, mode="bicubic")
        return large[..., : self.size[0], : self.size[1]]

    def solve(self, r: Tensor, c: Weight, iterations: int = 0, tolerance: float = 0) -> Tensor:
        (row_values, left), (column_values, right) = self._eigenpairs
        weights = (left.mT @ r @ right) / (row_values[:, None] * column_values + c)
        return self.adjoint(left @ weights @ right.mT)

    def at_scale(self, scale: int) -> Separable:
        rows, columns = (
            F.pad(matrix, (0, -matrix.shape[1] % scale)).unflatten(1, (-1, scale)).sum(dim=2)
            for matrix in (self.rows, self.columns)
        )
        return Separable(rows, columns, self.factor / scale)

    @cached_property
    def _eigenpairs(self) -> list[list[Tensor]]:
        """A A^T is the Kronecker product of two small matrices, so theirs give its eigenvectors."""
        matrices = (matrix.cpu().double() for matrix in (self.rows, self.columns))
        return [[part.to(self.rows) for part in torch.linalg.eigh(m @ m.mT)] for m in matrices]


def bicubic(draw: Draw, factor: int = 4) -> Separable:
    """Antialiased cubic down-sampling, as MATLAB's `imresize` does it."""
    require(
        isinstance(factor, int) and factor >= 1,
        f"operator.factor must be a whole number from 1 up; it is {factor}.",
    )
    return reduction(draw, reduced_size(draw.size, factor), factor)


def reduction(draw: Draw, output: Size, factor: float, width: float = 1) -> Separable:
    """`bicubic` by any factor. The two grids share their top left corner.

    The filter is `width` output pixels wide, but at least one input pixel, which only interpolates.
    """
    rows, columns = (
        _cubic_matrix(length, count, factor, max(1, width * factor)).to(draw.device, draw.dtype)
        for length, count in zip(draw.size, output, strict=True)
    )
    return Separable(rows, columns, factor)


def _cubic_matrix(length: int, count: int, factor: float, width: float) -> Tensor:
    centres = (torch.arange(count, dtype=torch.float64)[:, None] + 0.5) * factor - 0.5
    reach = math.ceil(2 * width)
    sources = centres.floor().long() + torch.arange(-reach, reach + 1)
    d = ((sources - centres) / width).abs()
    near, far = (1.5 * d - 2.5) * d**2 + 1, ((2.5 - 0.5 * d) * d - 4) * d + 2
    taps = torch.where(d <= 1, near, torch.where(d < 2, far, 0))
    matrix = taps.new_zeros(count, length)
    return matrix.scatter_add_(1, mirror(sources, length), taps / taps.sum(dim=1, keepdim=True))

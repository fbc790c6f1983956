"""A fast solve for a blur that comes with a reduction or with holes."""

import math

import torch
from torch import Tensor

from restore.operators.base import (
    SOLVE_ITERATIONS,
    SOLVE_TOLERANCE,
    LinearChain,
    LinearOperator,
    Operator,
)
from restore.operators.blur import CroppingConvolution, circulant_inverse
from restore.solvers.conjugate_gradient import Weight, conjugate_gradient


class BlurChain(LinearChain):
    """Solved among measurements, where A A^T is nearly a filter: that of `blur`, over the number of
    the image's pixels that are averaged into one of those that it blurs."""

    def __init__(
        self, first: LinearOperator, second: LinearOperator, blur: CroppingConvolution
    ) -> None:
        super().__init__(first, second)
        self.blur, self.gain = blur, math.prod(blur.size) / math.prod(self.size)

    def then(self, following: Operator) -> Operator:
        if following.linear and following.pointwise:
            return BlurChain(self, following.as_linear(), self.blur)
        return super().then(following)

    def solve(
        self,
        r: Tensor,
        c: Weight,
        iterations: int = SOLVE_ITERATIONS,
        tolerance: float = SOLVE_TOLERANCE,
    ) -> Tensor:
        grid = self.blur.grid
        inverse = circulant_inverse(self.gain * self.blur.circulant_power(grid) + c, grid)
        kept = self.second(torch.ones_like(r)) if self.second.pointwise else 1

        def precondition(v: Tensor) -> Tensor:
            return kept * inverse(kept * v)

        def gram(v: Tensor) -> Tensor:
            return self(self.adjoint(v))

        return self.adjoint(conjugate_gradient(gram, c, r, iterations, tolerance, precondition))

"""A fast solve for a blur that comes with a reduction or with holes."""

import torch
from torch import Tensor

from restore.operators.base import SOLVE_ITERATIONS, SOLVE_TOLERANCE, LinearChain, LinearOperator
from restore.operators.blur import CroppingConvolution, circulant_inverse
from restore.operators.masks import Mask
from restore.solvers.conjugate_gradient import Weight, conjugate_gradient


class BlurChain(LinearChain):
    """Solved among measurements, where A A^T is nearly a filter: `gain` times that of the blur."""

    def __init__(
        self, first: LinearOperator, second: LinearOperator, blur: CroppingConvolution, gain: float
    ) -> None:
        super().__init__(first, second)
        self.blur, self.gain = blur, gain

    def solve(
        self,
        r: Tensor,
        c: Weight,
        iterations: int = SOLVE_ITERATIONS,
        tolerance: float = SOLVE_TOLERANCE,
    ) -> Tensor:
        grid = self.blur.grid
        inverse = circulant_inverse(self.gain * self.blur.circulant_power(grid) + c, grid)
        kept = self.second.kept if isinstance(self.second, Mask) else torch.ones_like(r)

        def precondition(v: Tensor) -> Tensor:
            return kept * inverse(kept * v)

        def gram(v: Tensor) -> Tensor:
            return self(self.adjoint(v))

        return self.adjoint(conjugate_gradient(gram, c, r, iterations, tolerance, precondition))

"""An operator from nothing but a differentiable forward function."""

import torch
from torch import Tensor

from restore.errors import require
from restore.operators.base import Draw, LinearOperator, Operator
from restore.solvers.conjugate_gradient import Map


class Function(Operator):
    def __init__(self, forward: Map, zeros: Tensor) -> None:
        super().__init__((zeros.shape[-2], zeros.shape[-1]))
        self.forward, self.channels = forward, zeros.shape[1]

    def __call__(self, x: Tensor) -> Tensor:
        return self.forward(x)


class LinearFunction(Function, LinearOperator):
    def __init__(self, forward: Map, zeros: Tensor) -> None:
        super().__init__(forward, zeros)
        self._transpose = torch.func.vjp(forward, zeros)[1]

    def adjoint(self, y: Tensor) -> Tensor:
        return self._transpose(y)[0]


def from_function(draw: Draw, forward: Map, linear: bool = False) -> Operator:
    """`forward` maps (B,C,H,W) images in [-1,1] to (B,c,h,w) measurements, each on its own.

    Declaring it `linear` opens it to the samplers and the fast solvers that need an adjoint.
    """
    zeros = draw.zeros()
    generator = torch.Generator().manual_seed(0)
    a, b = (2 * torch.rand(2, *zeros.shape, generator=generator) - 1).to(zeros)
    value = forward(a)
    require(
        isinstance(value, Tensor)
        and value.ndim == 4
        and len(value) == len(a)
        and not value.is_complex(),
        "The operator's function must return a real tensor of shape (batch, channels, height, "
        "width).",
    )
    if not linear:
        return Function(forward, zeros)
    require(
        (forward(a - 2 * b) - value + 2 * forward(b)).norm() <= 1e-2 * value.norm(),
        "The operator's function is not linear (an added constant counts). "
        "Set operator.linear=false.",
    )
    return LinearFunction(forward, zeros)

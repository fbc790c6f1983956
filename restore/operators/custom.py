"""An operator from nothing but a differentiable forward function."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from restore.errors import require
from restore.maths.scaling import size_of
from restore.operators.base import SOLVE_ITERATIONS, Draw, LinearOperator, Operator
from restore.operators.derivatives import by_autograd
from restore.solvers.conjugate_gradient import Map

CLAIMED, DETECTED = 1e-2, 1e-4
"""How far from linear a function may be, if it is said to be linear and if nothing is said."""
LIKENESS = 0.5
"""A measurement counts as a picture if it correlates this well with a smooth image."""
GUESS_WEIGHT = 1e-3
"""Of the largest squared gain: what steadies the least-squares first guess."""


class Function(Operator):
    def __init__(self, forward: Map, zeros: Tensor) -> None:
        super().__init__(size_of(zeros))
        self.forward, self.channels, self._zeros = forward, zeros.shape[1], zeros

    def __call__(self, x: Tensor) -> Tensor:
        return self.forward(x)

    def gives_pictures(self) -> bool:
        return self._likeness > LIKENESS

    def lift(self, y: Tensor) -> Tensor:
        return super().lift(y) if self.gives_pictures() else self._fitted(y)

    def _fitted(self, y: Tensor) -> Tensor:
        """It starts off zero, where a magnitude has no gradient."""
        start = 0.1 * _uniform(self._zeros[:1]).expand_as(self._zeros)
        return self.proximal(y, start, GUESS_WEIGHT, SOLVE_ITERATIONS).nan_to_num().clamp(-1, 1)

    @cached_property
    def _likeness(self) -> float:
        coarse = _uniform(self._zeros.new_empty(1, 1, 4, 4))
        image = F.interpolate(coarse, self.size, mode="bilinear").expand_as(self._zeros)
        y = self(image.contiguous())
        if y.shape[1] not in (1, self.channels):
            return 0
        pair = torch.stack([image[0].flatten(), super().lift(y)[0].flatten()])
        return float(torch.corrcoef(pair.detach())[0, 1])


class LinearFunction(Function, LinearOperator):
    def __init__(self, forward: Map, zeros: Tensor) -> None:
        super().__init__(forward, zeros)
        self._transpose = by_autograd(forward, zeros).pull

    def adjoint(self, y: Tensor) -> Tensor:
        return self._transpose(y)

    def _fitted(self, y: Tensor) -> Tensor:
        gains = y.new_tensor(self.squared_norms(self._zeros))
        return self.solve(y, GUESS_WEIGHT * gains[:, None, None, None])


def from_function(
    draw: Draw,
    forward: Callable[[Tensor], Any],
    linear: bool | None = False,
    channels: int | None = None,
) -> Operator:
    """`forward` maps (B,C,H,W) images in [-1,1] to B measurements of any shape, each on its own.

    Being `linear` opens it to the samplers and the fast solvers that need an adjoint; None finds
    out. `channels` is C, which is 1 for a grey problem.
    """
    require(linear in (True, False, None), f"linear must be true, false or null; it is {linear}.")
    zeros = replace(draw, channels=channels or draw.channels).zeros()
    value = forward(zeros.clone())
    require(
        isinstance(value, Tensor) and value.ndim and len(value) == len(zeros),
        "The operator's function must return a tensor with one measurement for each image, along "
        "its first axis.",
    )

    def measure(x: Tensor) -> Tensor:
        return as_planes(forward(x)).to(x.dtype)

    require_gradient(measure, zeros)
    if linear is None:
        linear = is_linear(measure, zeros)
    elif linear:
        require(
            is_linear(measure, zeros, CLAIMED),
            "The operator's function is not linear (an added constant counts). "
            "Set operator.linear=false.",
        )
    return (LinearFunction if linear else Function)(measure, zeros)


def as_planes(y: Tensor) -> Tensor:
    """A batch of measurements as samplers take it: real, and of shape (B,c,h,w)."""
    if y.ndim != 4:
        y = y[:, None] if y.ndim == 3 else y.reshape(len(y), 1, 1, -1)
    return torch.cat([y.real, y.imag], dim=1) if y.is_complex() else y


@torch.no_grad()
def is_linear(forward: Map, zeros: Tensor, tolerance: float = DETECTED) -> bool:
    a, b = probes(zeros)
    first, second = forward(a), forward(b)
    error = forward(a - 2 * b) - first + 2 * second
    return bool(error.norm() <= tolerance * (first.norm() + second.norm()))


@torch.no_grad()
def require_gradient(forward: Map, zeros: Tensor) -> None:
    """Refuse a function whose value depends on the image though its gradient is zero."""
    a, b = probes(zeros)
    value, _, pull = by_autograd(forward, a)
    change = forward(b) - value
    require(
        not change.any() or pull(change).any(),
        "The operator's gradient is zero, so no sampler can follow it. If it rounds, thresholds or "
        "leaves PyTorch, give it the gradient of a smooth stand-in g: g(x) + (f(x) - g(x)).detach().",
    )


def probes(zeros: Tensor) -> tuple[Tensor, Tensor]:
    """A bright and a dark batch of noise. A blur would leave nothing of noise around zero."""
    a, b = _uniform(zeros.expand(2, *zeros.shape))
    return 0.7 * a + 0.3, 0.7 * b - 0.3


def _uniform(like: Tensor) -> Tensor:
    return (2 * torch.rand(like.shape, generator=torch.Generator().manual_seed(0)) - 1).to(like)

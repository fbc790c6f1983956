"""Conjugate gradients, for a symmetric positive definite system and for nonlinear least squares."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from restore.solvers.batched import dot, ratio

Map = Callable[[Tensor], Tensor]
Weight = float | Tensor
"""One number, or one for each image in a tensor of shape (B,1,1,1)."""


class Linearization(NamedTuple):
    """A(x), and products with the Jacobian at x (`push`) and with its transpose (`pull`)."""

    value: Tensor
    push: Map
    pull: Map


def unchanged(x: Tensor) -> Tensor:
    return x


def conjugate_gradient(
    normal: Map,
    shift: Weight,
    target: Tensor,
    iterations: int,
    tolerance: float | None = None,
    precondition: Map = unchanged,
) -> Tensor:
    """Solve normal(x) + shift x = target, from x = 0. Differentiable in `shift` and `target`.

    An image stops moving once its residual has shrunk by `tolerance`, which defaults to what the
    number format can resolve.
    """
    tolerance = tolerance or 100 * torch.finfo(target.dtype).eps

    def solve(shift: Weight, target: Tensor) -> Tensor:
        return _iterate(normal, shift, target, iterations, tolerance, precondition)

    return _ImplicitSolve.apply(solve, shift, target)


def _iterate(
    normal: Map, shift: Weight, target: Tensor, iterations: int, tolerance: float, precondition: Map
) -> Tensor:
    x, residual = torch.zeros_like(target), target.clone()
    direction = precondition(residual).clone()
    energy = dot(residual, direction)
    enough = energy * tolerance**2
    for iteration in range(1, iterations + 1):
        settled = energy <= enough
        # Looking at the flags is free on a CPU, but would stall any other device.
        if x.device.type == "cpu" and settled.all():
            break
        product = _add_scaled(normal(direction), direction, shift)
        step = ratio(energy, dot(direction, product)).masked_fill_(settled, 0)
        x.addcmul_(direction, step)
        if iteration == iterations:
            break
        residual.addcmul_(product, step, value=-1)
        smoothed = precondition(residual)
        energy, previous = dot(residual, smoothed), energy
        direction = torch.addcmul(
            smoothed, direction, ratio(energy, previous).masked_fill_(settled, 0)
        )
    return x


class _ImplicitSolve(torch.autograd.Function):
    """The system is symmetric, so the gradient is a second solve and no iterate is stored."""

    @staticmethod
    def forward(context: Any, solve: Any, shift: Weight, target: Tensor) -> Tensor:
        solution = solve(shift, target)
        context.solve, context.shift = solve, shift
        context.save_for_backward(solution)
        return solution

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor | None, Tensor]:
        solved = context.solve(context.shift, gradient)
        if not context.needs_input_grad[1]:
            return None, None, solved
        return None, -dot(solved, *context.saved_tensors).sum_to_size(context.shift.shape), solved


def nonlinear_conjugate_gradient(
    linearize: Callable[[Tensor], Linearization],
    y: Tensor,
    estimate: Tensor,
    weight: Weight,
    iterations: int,
) -> Tensor:
    """Minimise |y - A(x)|^2 + weight |x - estimate|^2 from x = estimate.

    Fletcher-Reeves directions, with the step that is exact for the linearised operator.
    """
    x, direction = estimate, torch.zeros_like(estimate)
    energy = dot(direction, direction)
    for _ in range(iterations):
        value, push, pull = linearize(x)
        gradient = _add_scaled(pull(y - value), x - estimate, -weight)
        energy, previous = dot(gradient, gradient), energy
        direction = torch.addcmul(gradient, direction, ratio(energy, previous))
        pushed = push(direction)
        curvature = weight * dot(direction, direction) + dot(pushed, pushed)
        x = torch.addcmul(x, direction, ratio(dot(gradient, direction), curvature))
    return x


def _add_scaled(a: Tensor, b: Tensor, factor: Weight) -> Tensor:
    """a + factor b, in one pass over memory."""
    return a.addcmul(b, factor) if isinstance(factor, Tensor) else a.add(b, alpha=factor)

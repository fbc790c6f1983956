"""A grey problem posed in colour, for methods whose networks see more than a noisy image."""

from collections.abc import Callable

import torch
from torch import Tensor

from restore.maths.colour import RGB
from restore.operators.base import SOLVE_ITERATIONS, SOLVE_TOLERANCE, LinearOperator, Operator
from restore.solvers.conjugate_gradient import Linearization, Weight


class EachChannel(Operator):
    """Measures red, green and blue as three grey images, and stacks the measurements."""

    channels = RGB

    def __init__(self, grey: Operator) -> None:
        super().__init__(grey.size)
        self.grey, self.own_noise = grey, grey.own_noise
        self.guess_is_given = grey.guess_is_given

    def __call__(self, x: Tensor) -> Tensor:
        return _each(self.grey, x)

    def lift(self, y: Tensor) -> Tensor:
        return _each(self.grey.lift, y)

    def linearize(self, x: Tensor) -> Linearization:
        values, pushes, pulls = zip(*map(self.grey.linearize, x.chunk(RGB, dim=1)), strict=True)

        def apply(maps: tuple[Callable[[Tensor], Tensor], ...], v: Tensor) -> Tensor:
            return torch.cat([f(part) for f, part in zip(maps, v.chunk(RGB, 1), strict=True)], 1)

        return Linearization(
            torch.cat(values, dim=1), lambda d: apply(pushes, d), lambda r: apply(pulls, r)
        )

    def data_step(
        self, y: Tensor, estimate: Tensor, weight: Weight, noise_sigma: float, iterations: int
    ) -> Tensor:
        step = self.grey.data_step
        return _each(lambda y, x: step(y, x, weight, noise_sigma, iterations), y, estimate)


class LinearEachChannel(EachChannel, LinearOperator):
    grey: LinearOperator

    def adjoint(self, y: Tensor) -> Tensor:
        return _each(self.grey.adjoint, y)

    def solve(
        self,
        r: Tensor,
        c: Weight,
        iterations: int = SOLVE_ITERATIONS,
        tolerance: float = SOLVE_TOLERANCE,
    ) -> Tensor:
        return _each(lambda part: self.grey.solve(part, c, iterations, tolerance), r)


def in_colour(grey: Operator, y: Tensor, noise_sigma: float) -> tuple[Operator, Tensor, float]:
    """Three copies of a measurement say no more than one, so each counts as noisier."""
    operator = (LinearEachChannel if grey.linear else EachChannel)(grey)
    return operator, y.repeat(1, RGB, 1, 1), noise_sigma * RGB**0.5


def _each(function: Callable[..., Tensor], *stacks: Tensor) -> Tensor:
    parts = zip(*(stack.chunk(RGB, dim=1) for stack in stacks), strict=True)
    return torch.cat([function(*part) for part in parts], dim=1)

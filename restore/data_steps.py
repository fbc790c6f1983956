"""Data steps: ways to pull an estimate toward the measurement. They never call the network."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from restore.operators import LinearOperator, Operator
from restore.solvers.chebyshev import Spectral, apply_functions


def proximal_step(
    operator: Operator, y: Tensor, estimate: Tensor, weight: float, iterations: int
) -> Tensor:
    """Minimise |y - A(x)|^2 + weight |x - estimate|^2, by the operator's own solve if it has one."""
    return operator.proximal(y, estimate, weight, iterations)


def langevin_steps(
    operator: Operator,
    y: Tensor,
    estimate: Tensor,
    data_precision: float,
    prior_precision: float,
    rate: float,
    steps: int,
    randn_like: Callable[[Tensor], Tensor],
) -> Tensor:
    """Langevin dynamics from `estimate`, for the energy
    (data_precision |y - A(u)|^2 + prior_precision |u - estimate|^2) / 2."""
    u = estimate
    for _ in range(steps):
        pull = operator.descent(u, y)[1]
        u = torch.lerp(u, estimate, rate * prior_precision).add_(pull, alpha=rate * data_precision)
        u.add_(randn_like(u), alpha=math.sqrt(2 * rate))
    return u


def langevin_jump(
    operator: LinearOperator,
    y: Tensor,
    estimate: Tensor,
    data_precision: float,
    prior_precision: float,
    rate: float,
    steps: int,
    randn_like: Callable[[Tensor], Tensor],
) -> Tensor:
    """A draw from the distribution that `langevin_steps` ends in, at a fraction of its cost.

    For a linear operator each step multiplies by M = I - rate (data_precision A^T A +
    prior_precision I). So the end is Gaussian, with mean estimate + rate sum(M^k) gradient and
    covariance 2 rate sum(M^2k), for k below `steps`.
    """

    def geometric_sum(stride: int) -> Spectral:
        powers = stride * np.arange(steps)
        return lambda e: (
            (1 - rate * (data_precision * e + prior_precision))[:, None] ** powers
        ).sum(1)

    terms: list[tuple[Spectral, Tensor]] = [
        (geometric_sum(1), rate * data_precision * operator.descent(estimate, y)[1]),
        (lambda e: np.sqrt(2 * rate * geometric_sum(2)(e)), randn_like(estimate)),
    ]
    bounds = operator.squared_norms(estimate)
    return estimate + apply_functions(operator.normal, bounds, terms, 2 * steps, tolerance=2e-4)

"""Data steps: ways to pull an estimate toward the measurement. They never call the network."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from restore.operators import LinearOperator, Operator
from restore.solvers.batched import dot, ratio
from restore.solvers.chebyshev import Spectral, apply_functions
from restore.solvers.conjugate_gradient import conjugate_gradient


def conjugate_gradient_step(
    operator: Operator, y: Tensor, estimate: Tensor, weight: float, iterations: int
) -> Tensor:
    """Minimise (|y - A(x)|^2 + weight |x - estimate|^2) / 2 from x = estimate (Algorithm 4).

    Fletcher-Reeves directions, with the step that is exact for the linearised operator (Eq. 22).
    For a linear operator those are the iterates of plain conjugate gradients.
    """
    if isinstance(operator, LinearOperator):
        gradient = operator.descent(estimate, y)[1]
        return estimate + conjugate_gradient(operator.normal, weight, gradient, iterations)

    x, direction = estimate, torch.zeros_like(estimate)
    energy = dot(direction, direction)
    for _ in range(iterations):
        value, push, pull = operator.linearize(x)
        gradient = torch.sub(pull(y - value), x - estimate, alpha=weight)
        energy, previous = dot(gradient, gradient), energy
        direction = torch.addcmul(gradient, direction, ratio(energy, previous))
        pushed = push(direction)
        curvature = weight * dot(direction, direction) + dot(pushed, pushed)
        x = torch.addcmul(x, direction, ratio(dot(gradient, direction), curvature))
    return x


def proximal_step(
    operator: Operator, y: Tensor, estimate: Tensor, weight: float, iterations: int
) -> Tensor:
    """The same minimum, by the operator's own fast solve where it has one."""
    if isinstance(operator, LinearOperator):
        return estimate + operator.solve(y - operator(estimate), weight, iterations)
    return conjugate_gradient_step(operator, y, estimate, weight, iterations)


def unclip_step(
    gain: float, y: Tensor, estimate: Tensor, weight: float, noise_sigma: float
) -> Tensor:
    """For A(x) = clip(gain x), the mean of the posterior whose mode `proximal_step` finds.

    The mode leaves a clipped pixel on the threshold, though the truth lies beyond it. The mean is
    that of two truncated Gaussians, one each side of the threshold that is nearer to y.
    """
    sign = torch.where(y < 0, -1, 1)
    y, estimate, threshold = sign * y, sign * estimate, min(1 / gain, 1)
    spread, gained = noise_sigma / weight**0.5, weight + gain**2
    residual = y - gain * estimate
    within, low = _truncated_normal(
        estimate + residual * (gain / gained), noise_sigma / gained**0.5, -math.inf, threshold
    )
    beyond, high = _truncated_normal(estimate, spread, threshold, 1)
    misfit = residual**2 * (weight / gained) - (y - 1) ** 2
    odds = beyond - within + (misfit / noise_sigma**2 + math.log(gained / weight)) / 2
    return sign * torch.lerp(low, high, odds.sigmoid())


def _truncated_normal(mean: Tensor, std: float, low: float, high: float) -> tuple[Tensor, Tensor]:
    """The log of the mass between the bounds, which is floored in the far tails, and its mean."""
    a, b = (low - mean) / std, (high - mean) / std
    mass = (torch.special.ndtr(b) - torch.special.ndtr(a)).clamp(min=1e-7)
    shift = ((-a * a / 2).exp() - (-b * b / 2).exp()) / (math.sqrt(2 * math.pi) * mass)
    return mass.log(), (mean + std * shift).clamp(low, high)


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

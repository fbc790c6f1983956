"""Normal distributions that are cut off at bounds."""

import math

import torch
from torch import Tensor

FAR = 12.0
"""Standard deviations beyond which a bound counts as absent. It keeps gradients finite."""


def truncated_normal(
    mean: Tensor, std: float | Tensor, low: float | Tensor, high: float | Tensor
) -> tuple[Tensor, Tensor]:
    """The log of the mass between finite bounds, which is floored in the far tails, and its mean."""
    a, b = (((bound - mean) / std).clamp(-FAR, FAR) for bound in (low, high))
    mass = (torch.special.ndtr(b) - torch.special.ndtr(a)).clamp(min=1e-7)
    shift = ((-a * a / 2).exp() - (-b * b / 2).exp()) / (math.sqrt(2 * math.pi) * mass)
    return mass.log(), (mean + std * shift).clamp(min=low).clamp(max=high)

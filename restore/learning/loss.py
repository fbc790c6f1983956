"""The multi-resolution denoising loss (Eq. 13): one noise level, and one term for each scale."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from restore.errors import require
from restore.learning.example import Example
from restore.maths.transfer import send
from restore.priors import Prior
from restore.priors.base import NoisePrior
from restore.schedule import training_rhos

WEIGHTINGS = ("adm", "printed", "balanced", "psnr")
ERROR_FLOOR = 0.15
"""Keeps a blank crop, whose error is nearly zero, from outweighing the rest."""


@dataclass(frozen=True)
class DenoisingLoss:
    """`weighting` is one of:

    - `adm`: the mean error of the predicted noise at a uniform timestep, plus the variational term
      that trains only the variance channels (Nichol and Dhariwal, 2021).
    - `printed`: the squared error of the predicted image at a uniform timestep, as Eq. 13 has it.
    - `balanced`: that error over its usual size, at levels that favour the range restoration uses.

    - `psnr`: the logarithm of each example's error, at lower levels still. Smooth images count as
      much as busy ones, as they do in a mean of PSNRs.

    With the last three, each scale counts in proportion to its pixels.
    """

    weighting: str = "adm"

    def __post_init__(self) -> None:
        require(self.weighting in WEIGHTINGS, f"loss must be one of {', '.join(WEIGHTINGS)}.")

    def __call__(self, prior: Prior, batch: Example) -> dict[int, Tensor]:
        """Each scale's term, averaged over the batch. The loss is their sum."""
        rho, previous_rho = self._levels(prior, batch.quantile)
        terms = {}
        for scale, image in batch.images.items():
            estimate, variance = prior(image + rho * batch.noises[scale], rho.flatten())
            error = (estimate - image).square()
            if self.weighting == "adm":
                term = error / rho**2
                if variance is not None:
                    term = term + variational_bits(
                        image, estimate.detach(), variance, rho, previous_rho
                    )
            else:
                term = error.mean(dim=(1, 2, 3), keepdim=True)
                if self.weighting != "printed":
                    # About 1 / (the error on photos): rho^2 at low noise, 0.25 at high noise.
                    term = term * (1 / rho**2 + 55 / rho + 4)
                if self.weighting == "psnr":
                    term = (term + ERROR_FLOOR).log()
                term = term * (image.numel() / batch.images[1].numel())
            terms[scale] = term.mean()
        return terms

    def _levels(self, prior: Prior, quantile: Tensor) -> tuple[Tensor, Tensor]:
        """rho for each example, and rho one timestep earlier; both (B,1,1,1)."""
        quantile = quantile[:, None, None, None]
        if self.weighting in ("balanced", "psnr"):
            spread = torch.logit(quantile)  # Its long tails reach both ends of the range.
            log_rho = (
                spread - 1.1 if self.weighting == "balanced" else F.leaky_relu(spread, 0.7) - 1.8
            )
            rho = log_rho.exp().clamp(0.005, 160)
            return rho, rho
        rhos = (
            prior.log_rhos.exp()
            if isinstance(prior, NoisePrior)
            else send(training_rhos(), quantile)
        )
        timestep = (quantile * len(rhos)).long().clamp(max=len(rhos) - 1)
        # The first timestep has no earlier level; the second stands in, as its variance does in ADM.
        return rhos[timestep], rhos[(timestep - 1).abs()]


def variational_bits(
    image: Tensor, estimate: Tensor, variance: Tensor, rho: Tensor, neighbour: Tensor
) -> Tensor:
    """One step's term of the variational bound, in bits per entry.

    `neighbour` is the level one timestep earlier, or one later at the first timestep. There the term
    is the likelihood of the 8-bit image; elsewhere it is the divergence from the true step.
    """
    first = neighbour > rho
    low, high = torch.minimum(rho, neighbour), torch.maximum(rho, neighbour)
    shrink = 1 - (low / high) ** 2
    log_small = (shrink * low**2 / (1 + low**2)).log()
    log_large = (torch.where(first, 1, shrink) * rho**2 / (1 + rho**2)).log()
    log_variance = log_small + (variance + 1) / 2 * (log_large - log_small)

    mean_error = (estimate - image) * shrink * (1 + low**2).rsqrt()
    gap = log_small - log_variance
    divergence = (gap.exp() - gap - 1 + mean_error**2 * (-log_variance).exp()) / 2

    inverse_std = (-log_variance / 2).exp()
    upper = torch.special.ndtr((image - estimate + 1 / 255) * inverse_std)
    lower = torch.special.ndtr((image - estimate - 1 / 255) * inverse_std)
    mass = torch.where(image > 0.999, 1, upper) - torch.where(image < -0.999, 0, lower)
    return torch.where(first, -mass.clamp(min=1e-12).log(), divergence) / math.log(2)

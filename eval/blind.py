"""Blind deblurring: the sampler gets the blur that the photo command finds in the measurement."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from eval.metrics.alignment import kernel_similarity
from restore.files.digests import file_digest, json_digest
from restore.jobs.code import package_digest
from restore.maths.colour import RGB
from restore.maths.scaling import size_of
from restore.operators import Operator
from restore.operators.blur import convolution
from restore.photo.blind.estimate import estimate_blur
from restore.photo.blind.sample import Sample
from restore.photo.blind.shapes import no_blur
from restore.priors.loading import TURBO_WEIGHTS
from restore.run import MIN_NOISE

BLURS = ("motion_blur", "gaussian_blur")
_ESTIMATOR_CODE = list(map(package_digest, ("restore.photo", "restore.samplers.turbo")))


@dataclass(frozen=True)
class FoundBlur:
    operator: Operator
    similarities: list[float]
    pictures: Tensor
    """For each image, the true kernel beside the estimate."""


def estimator_digest() -> str:
    return json_digest([_ESTIMATOR_CODE, file_digest(TURBO_WEIGHTS)])[:16]


def estimate_kernel(measured: Tensor, noise_sigma: float) -> Tensor:
    """As `python -m restore --kernel auto`, so all samplers and priors get the same estimate."""
    noise_of_grey = max(noise_sigma, MIN_NOISE) / len(measured) ** 0.5
    found = estimate_blur(Sample.of(measured.cpu(), None), noise_of_grey, asked=True)
    return found.kernel if found else no_blur()


def find_blur(true: Operator, y: Tensor, noise_sigma: float) -> FoundBlur:
    """The true operator serves only to score the estimates."""
    estimates = [estimate_kernel(measured, noise_sigma) for measured in y]
    height, width = size_of(y)
    impulse = torch.zeros_like(y)
    impulse[..., height // 2, width // 2] = 1
    truths = true(impulse)[:, 0].cpu()

    side = max(max(kernel.shape) for kernel in estimates) | 1
    kernels = torch.stack([_centred(kernel, side) for kernel in estimates])
    operator = convolution(true.size, kernels[:, None].to(y), "reflect")
    operator.channels = RGB
    pairs = [
        _centred(k, min(height, width))
        for pair in zip(truths, estimates, strict=True)
        for k in pair
    ]
    shown = torch.stack([2 * kernel / kernel.max() - 1 for kernel in pairs])
    pictures = torch.cat([shown[::2], shown[1::2]], dim=-1)[:, None]
    return FoundBlur(
        operator, list(map(kernel_similarity, truths, estimates, strict=True)), pictures
    )


def _centred(kernel: Tensor, side: int) -> Tensor:
    """Padded or cut to a square, with its entry (h//2, w//2) still at the centre."""
    (top, bottom), (left, right) = (
        (before := side // 2 - length // 2, side - length - before) for length in kernel.shape
    )
    return F.pad(kernel, (left, right, top, bottom))

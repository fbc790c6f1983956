"""PSNR and the forms of SSIM, of (H,W,3) 8-bit arrays, through torchmetrics."""

import math
from types import ModuleType
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

Pixels = NDArray[np.uint8]

MAX_PSNR = 100.0
"""What identical images score, since JSON has no infinity."""
STRIP_PIXELS = 1 << 18
"""A float64 convolution keeps a copy of its input for each entry of the window."""


def as_batch(pixels: Pixels, dtype: torch.dtype = torch.float64) -> Tensor:
    """(1,3,H,W), in [0,1]."""
    return torch.tensor(pixels, dtype=dtype).permute(2, 0, 1)[None].contiguous() / 255


def psnr(truth: Pixels, image: Pixels) -> float:
    ratio = _library().peak_signal_noise_ratio(as_batch(image), as_batch(truth), data_range=1.0)
    return min(MAX_PSNR, float(ratio))


def ssim(truth: Pixels, image: Pixels) -> float:
    """scikit-image's default: a uniform 7x7 window. This k2 makes its covariances the sample's."""
    window = {"gaussian_kernel": False, "k2": 0.03 * math.sqrt(48 / 49)}
    return _inner_ssim(as_batch(truth), as_batch(image), 7, **window)


def gaussian_ssim(truth: Pixels, image: Pixels) -> float:
    """Wang et al.'s, as piq computes it for DAPS: a large image is first reduced to about 256 pixels."""
    factor = max(1, round(min(truth.shape[:2]) / 256))
    first, second = (F.avg_pool2d(as_batch(pixels), factor) for pixels in (truth, image))
    return _inner_ssim(first, second, 11)


def multiscale_ssim(truth: Pixels, image: Pixels) -> float:
    pair = (as_batch(pixels, torch.float32) for pixels in (image, truth))
    return float(_library().multiscale_structural_similarity_index_measure(*pair, data_range=1.0))


def _inner_ssim(truth: Tensor, image: Tensor, side: int, **window: Any) -> float:
    """The mean over the windows that lie wholly inside the image, strip by strip."""
    edge, rows = side // 2, max(side, STRIP_PIXELS // truth.shape[-1])
    total, count = 0.0, 0
    for top in range(0, truth.shape[-2] - 2 * edge, rows):
        strips = (x[..., top : top + rows + 2 * edge, :] for x in (image, truth))
        _, scores = _library().structural_similarity_index_measure(
            *strips, kernel_size=side, data_range=1.0, return_full_image=True, **window
        )
        inner = scores[..., edge:-edge, edge:-edge]
        total, count = total + float(inner.sum()), count + inner.numel()
    return total / count


def _library() -> ModuleType:
    """Late, since it takes seconds to import, and a report or a refusal needs none of it."""
    from torchmetrics.functional import image

    return image

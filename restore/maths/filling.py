"""Filling the unknown parts of an image from their surroundings."""

import torch.nn.functional as F
from torch import Tensor

from restore.maths.scaling import block_sum, size_of

MOST_SWEEPS = 16


def fill_smoothly(pixels: Tensor, kept: Tensor, sweeps: int = 1) -> Tensor:
    """Stretch a membrane over what is not kept of (B,C,H,W) images, from coarse to fine.

    `kept` runs from 0 to 1, and has one channel or C. Coarser sizes get more smoothing `sweeps`.
    """
    kept = kept.to(pixels.dtype)
    if kept.device.type == "cpu" and kept.min() == 1:  # Looking would stall any other device.
        return pixels * kept
    known, unknown = pixels * kept, 1 - kept
    if max(size_of(pixels)) == 1:
        return known
    counts = block_sum(kept, 2)
    means = block_sum(known, 2) / counts.clamp(min=1e-6)
    coarse = fill_smoothly(means, counts.clamp(max=1), min(2 * sweeps, MOST_SWEEPS))
    filled = F.interpolate(coarse, size_of(pixels), mode="bilinear").mul_(unknown).add_(known)
    for _ in range(sweeps):
        filled = F.avg_pool2d(filled, 3, 1, 1, count_include_pad=False).mul_(unknown).add_(known)
    return filled

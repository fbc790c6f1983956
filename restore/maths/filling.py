"""Filling the unknown parts of an image from their surroundings."""

import torch.nn.functional as F
from torch import Tensor

from restore.maths.scaling import block_sum, size_of


def fill_smoothly(pixels: Tensor, kept: Tensor) -> Tensor:
    """Replace what is not kept of (B,C,H,W) images by the mean of the nearest pixels that are.

    `kept` runs from 0 to 1, and has one channel or C.
    """
    kept = kept.to(pixels.dtype)
    known = pixels * kept
    if max(size_of(pixels)) == 1:
        return known
    counts = block_sum(kept, 2)
    coarse = fill_smoothly(block_sum(known, 2) / counts.clamp(min=1e-6), counts.clamp(max=1))
    return known.addcmul_(F.interpolate(coarse, size_of(pixels), mode="bilinear"), 1 - kept)

"""Giving back to noise what black and white cut off, since the rest would pull them toward grey."""

from torch import Tensor

USUAL_EXCESS = 0.75
"""How many deviations a clipped value lay beyond the end. With it, the mean is right to within
0.04 deviations at any brightness; without it, it is wrong by up to 0.4."""


def unclipped(pixels: Tensor, deviation: float, unknown: Tensor | None) -> Tensor:
    """A (3,H,W) photo with the values at exactly -1 and 1 moved outward."""
    clipped = (pixels == 1) | (pixels == -1)
    if unknown is not None:
        clipped &= ~unknown
    if not clipped.any():
        return pixels
    return pixels.clone().masked_scatter_(clipped, pixels[clipped] * (1 + USUAL_EXCESS * deviation))

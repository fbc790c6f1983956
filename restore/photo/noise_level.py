"""Estimating the noise of a photo from the photo alone."""

import math

import torch
from torch import Tensor

from restore.photo.grain import MOST_COARSE, Grain, measure_grain

BLURS = ("motion_blur", "gaussian_blur", "gamma_blur")
BRIGHTNESS = (3**-0.5,) * 3
"""Keeps its noise through JPEG, which removes most of the colour's."""
COLOUR = (6**-0.5, -2 * 6**-0.5, 6**-0.5)
"""Has much less fine detail than the brightness."""
AS_NOISY = 0.7
"""Colour with this share of the brightness's grain has the same noise, and shows it better."""
COARSE_WEIGHT, BLOCK_WEIGHT = 0.95, 0.4
JPEG_BLOCK, JPEG_LINES = 8, 1024
CHANCE_ROUGHNESS = 1.15


def estimate_noise(pixels: Tensor, task: str, unknown: Tensor | None = None) -> float:
    """The deviation of the white noise that would hinder `task` as much as a (3,H,W) photo's own."""
    blurred = task in BLURS
    # For the other tasks, too low a guess does little harm, and too high a one smooths.
    must_not_be_low = blurred or task == "denoising"
    grain = measure_grain(pixels, unknown, BRIGHTNESS, sharp=not blurred)
    if not pixels[1:].equal(pixels[:-1]):
        colour = measure_grain(pixels, unknown, COLOUR, sharp=not blurred)
        if not must_not_be_low or colour.fine > AS_NOISY * grain.fine:
            grain = Grain(*map(min, grain, colour))
    if not must_not_be_low:
        return grain.fine
    # A camera spreads each pixel's noise over its neighbours, which weakens only the fine band.
    sigma = max(grain.fine, min(COARSE_WEIGHT * grain.coarse, MOST_COARSE * grain.fine))
    return max(sigma, BLOCK_WEIGHT * blockiness(pixels, unknown)) if blurred else sigma


def blockiness(pixels: Tensor, unknown: Tensor | None = None) -> float:
    """How much rougher a JPEG is across the edges of its blocks, wherever its grid lies."""
    if min(pixels.shape[1:]) < 4 * JPEG_BLOCK:
        return 0.0
    plane = torch.tensordot(pixels.new_tensor(BRIGHTNESS), pixels, dims=1)
    if unknown is not None:
        plane.masked_fill_(unknown, math.nan)
    excess = []
    for lines in (plane, plane.T):
        steps = lines[:: -(-len(lines) // JPEG_LINES)].diff(3).abs()
        by_phase = steps.unfold(1, JPEG_BLOCK, JPEG_BLOCK).nanmean(dim=(0, 1)).nan_to_num().square()
        excess.append(float(by_phase.max() - CHANCE_ROUGHNESS * by_phase.min()))
    return math.sqrt(max(0, min(excess)))

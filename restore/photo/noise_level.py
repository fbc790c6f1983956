"""Estimating the noise of a photo from the photo alone."""

import math

import torch
from torch import Tensor

from restore.photo.grain import MOST_COARSE, measure_grain

BLURS = ("motion_blur", "gaussian_blur", "gamma_blur")
BRIGHTNESS = (3**-0.5,) * 3
"""Keeps its noise through JPEG, which removes most of the colour's."""
COLOUR = (6**-0.5, -2 * 6**-0.5, 6**-0.5)
"""Has much less fine detail than the brightness."""
AS_NOISY = 0.7
"""Colour with this share of the brightness's grain has the same noise, and shows it better."""
FURTHER_RISE = 1.45
"""The power that continues the rise below the coarse band, where detail has not added to it."""
COARSE_WEIGHT, BLOCK_WEIGHT = 0.95, 0.4
JPEG_BLOCK, JPEG_LINES = 8, 1024
CHANCE_ROUGHNESS = 1.15


def estimate_noise(pixels: Tensor, task: str, unknown: Tensor | None = None) -> float:
    """The deviation of the white noise that would hinder `task` as much as a (3,H,W) photo's own."""
    blurred = task in BLURS
    brightness = measure_grain(pixels, unknown, BRIGHTNESS, sharp=not blurred)
    grey = pixels[1:].equal(pixels[:-1])
    colour = brightness if grey else measure_grain(pixels, unknown, COLOUR, sharp=not blurred)
    if not blurred and task != "denoising":  # Too low a guess does little harm; a high one smooths.
        return min(brightness.fine, colour.fine)

    clear = not grey and colour.fine > AS_NOISY * brightness.fine
    fine, coarse = map(min, brightness, colour) if clear else brightness
    # A camera spreads each pixel's noise over its neighbours, so it rises toward low frequencies.
    rise = min(coarse / fine, MOST_COARSE) if fine else 1
    sigma = fine * max(1, COARSE_WEIGHT * rise ** (FURTHER_RISE if clear else 1))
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

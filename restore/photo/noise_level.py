"""Estimating the noise of a photo from the photo alone."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, fft

from restore.photo.grain import MOST_COARSE, Grain, measure_grain

BRIGHTNESS = (3**-0.5,) * 3
"""Keeps its noise through JPEG, which removes most of the colour's."""
COLOUR = (6**-0.5, -2 * 6**-0.5, 6**-0.5)
"""Has much less fine detail than the brightness."""
AS_NOISY = 0.7
"""Two measures of grain agree if the lower is this share of the higher."""
WHITE_RISE, DETAIL_RISE = 1.25, 2
ROUNDING = 2 / 255 / math.sqrt(12)
FURTHER_RISE = 1.45
"""The power that continues the rise below the coarse band, where detail has not added to it."""
COARSE_WEIGHT, BLOCK_WEIGHT = 0.95, 0.4
SPECTRUM_SIDE, SPECTRUM_TILES = 256, 32
JPEG_BLOCK, JPEG_LINES = 8, 1024
CHANCE_ROUGHNESS = 1.15


def estimate_noise(
    pixels: Tensor, task: str, kernel: Tensor | None = None, unknown: Tensor | None = None
) -> float:
    """The deviation of the white noise that would hinder `task` as much as a (3,H,W) photo's own."""
    blurred = kernel is not None
    brightness = measure_grain(pixels, unknown, BRIGHTNESS, sharp=not blurred)
    grey = pixels[1:].equal(pixels[:-1])
    colour = brightness if grey else measure_grain(pixels, unknown, COLOUR, sharp=not blurred)
    if not blurred and task != "denoising":  # Too low a guess does little harm; a high one smooths.
        return min(brightness.fine, colour.fine)

    if not grey and _shows_the_noise(colour, brightness):
        sigma = _as_white(Grain(*map(min, brightness, colour)), FURTHER_RISE)
    else:
        sigma = _as_white(brightness, 1)
        bound = math.inf if kernel is None else most_noise(pixels, kernel, unknown)
        if bound < AS_NOISY * brightness.fine:  # Even the flattest patches hold detail.
            sigma = bound
    return max(sigma, BLOCK_WEIGHT * blockiness(pixels, unknown)) if blurred else sigma


def _shows_the_noise(colour: Grain, brightness: Grain) -> bool:
    """Whether the colour has the brightness's noise, or has white noise where that has detail."""
    white = (
        colour.fine > 2 * ROUNDING and colour.rise < WHITE_RISE and brightness.rise > DETAIL_RISE
    )
    return white or colour.fine > AS_NOISY * brightness.fine


def _as_white(grain: Grain, power: float) -> float:
    """A camera spreads each pixel's noise over its neighbours, so it rises toward low frequencies."""
    return grain.fine * max(1, COARSE_WEIGHT * min(grain.rise, MOST_COARSE) ** power)


def most_noise(pixels: Tensor, kernel: Tensor, unknown: Tensor | None) -> float:
    """A bound on the brightness's noise: all there is at the frequencies that the blur best removes."""
    side = min(SPECTRUM_SIDE, *pixels.shape[1:])
    if side < 2 * max(*kernel.shape, 16):
        return math.inf
    step = max(side, math.isqrt(pixels[0].numel() // SPECTRUM_TILES))
    tiles = (
        _brightness(pixels, unknown, 0).unfold(0, side, step).unfold(1, side, step).flatten(0, 1)
    )
    window = torch.hann_window(side).outer(torch.hann_window(side))
    power = fft.rfft2(tiles * window / window.norm()).abs() ** 2
    gain = F.avg_pool2d(fft.rfft2(kernel, (side, side)).abs()[None] ** 2, 3, 1, 1)[0]
    radius = fft.fftfreq(side)[:, None].hypot(fft.rfftfreq(side))
    ring = (radius > 0.2) & (radius < 0.38)  # Below the fine band, so smooth noise is not missed.
    removed = ring & (gain <= gain[ring].quantile(0.05))
    # The loudest tile, since a frame or a burnt-out sky has no noise.
    return math.sqrt(power[:, removed].mean(dim=1).max())


def _brightness(pixels: Tensor, unknown: Tensor | None, filling: float) -> Tensor:
    plane = torch.tensordot(pixels.new_tensor(BRIGHTNESS), pixels, dims=1)
    return plane if unknown is None else plane.masked_fill_(unknown, filling)


def blockiness(pixels: Tensor, unknown: Tensor | None = None) -> float:
    """How much rougher a JPEG is across the edges of its blocks, wherever its grid lies."""
    if min(pixels.shape[1:]) < 4 * JPEG_BLOCK:
        return 0.0
    plane, excess = _brightness(pixels, unknown, math.nan), []
    for lines in (plane, plane.T):
        steps = lines[:: -(-len(lines) // JPEG_LINES)].diff(3).abs()
        by_phase = steps.unfold(1, JPEG_BLOCK, JPEG_BLOCK).nanmean(dim=(0, 1)).nan_to_num().square()
        excess.append(float(by_phase.max() - CHANCE_ROUGHNESS * by_phase.min()))
    return math.sqrt(max(0, min(excess)))

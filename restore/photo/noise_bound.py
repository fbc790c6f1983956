"""The most noise that a photo with a known blur can have."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, fft

SIDE, MOST_TILES = 256, 16


def most_noise(pixels: Tensor, kernel: Tensor, unknown: Tensor | None) -> float:
    """The deviation of the channels' mean at the frequencies that the blur best removes."""
    side = min(SIDE, *pixels.shape[1:])
    if side < 2 * max(*kernel.shape, 16):
        return math.inf
    step = max(side, math.isqrt(pixels[0].numel() // MOST_TILES))
    tiles = pixels.unfold(1, side, step).unfold(2, side, step).mean(dim=0)
    if unknown is not None:
        tiles.masked_fill_(unknown.unfold(0, side, step).unfold(1, side, step), 0)
    window = torch.hann_window(side).outer(torch.hann_window(side))
    power = fft.rfft2(tiles * window / window.norm()).abs() ** 2
    gain = F.avg_pool2d(fft.rfft2(kernel, (side, side)).abs()[None] ** 2, 3, 1, 1)[0]
    radius = fft.fftfreq(side)[:, None].hypot(fft.rfftfreq(side))
    ring = (radius > 0.2) & (radius < 0.38)  # Not the finest, which smooth noise lacks.
    removed = ring & (gain <= gain[ring].quantile(0.05))
    # The loudest tile, since a frame or a burnt-out sky has no noise.
    return math.sqrt(power[..., removed].mean(dim=-1).max())

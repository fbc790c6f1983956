"""Finding the blurred trails of lights that were brighter than white.

No picture between black and white blurs into such a trail, so fitting one spreads stripes far around it.
"""

import torch
from torch import Tensor

from restore.maths.scaling import dilate
from restore.operators.blur import cropping_convolution
from restore.photo.noise_level import estimate_noise

WHITE = 0.985
LEAST_WEIGHT = 0.02
"""A point that gives this share of a white pixel's light must be about white itself."""
SHORTFALL = 0.2
NOISE_ALLOWANCE = 4
MARGIN = 2
BAND = 1024
"""Rows that are examined at once."""


def overexposed(pixels: Tensor, kernel: Tensor, invisible: Tensor) -> Tensor:
    """The trails in a blurred (3,H,W) photo, with their margins, as an (H,W) map.

    A pixel blurs to white only if all that the kernel gathers for it is white. That light also falls
    on its neighbours; where they are much darker than it would make them, the source was brighter
    and smaller. A white wall or page passes this test.
    """
    brightness = pixels.amax(dim=0).add_(1).div_(2)
    white, too_dark = (brightness >= WHITE) & ~invisible, torch.zeros_like(invisible)
    if not white.any():
        return too_dark
    # Noise both whitens pixels that were not white and darkens their neighbours.
    shortfall = SHORTFALL + NOISE_ALLOWANCE * estimate_noise(
        pixels, "motion_blur", kernel, invisible
    )
    for top in range(0, len(white), BAND):
        above = min(top, len(kernel))
        least = _least_light(white[top - above : top + BAND + len(kernel)], kernel)
        band = slice(top, top + BAND)
        too_dark[band] = least[above : above + BAND] - brightness[band] > shortfall
    too_dark &= ~invisible
    if not too_dark.any():
        return too_dark
    return dilate(white & dilate(too_dark, max(kernel.shape)), MARGIN) | too_dark


def _least_light(white: Tensor, kernel: Tensor) -> Tensor:
    """The blur of all the points that the white pixels need to be white."""
    (height, width), (rows, columns) = white.shape, kernel.shape
    blur = cropping_convolution((height + rows - 1, width + columns - 1), kernel[None, None])
    return blur((blur.adjoint(white[None, None].float()) > LEAST_WEIGHT).float())[0, 0]

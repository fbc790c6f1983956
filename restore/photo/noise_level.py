"""Estimating the noise of a photo from the photo alone."""

import math
from itertools import product

import torch
from torch import Tensor

PATCH_SIDES = (7, 4, 2)
PATCHES = 40_000
PATCHES_PER_DIMENSION = 20
DRAWING_SHARE = 2 / 3
"""In a drawing, more than this share of the pixels equal their neighbour."""
BRIGHTNESS = (3**-0.5,) * 3
"""Keeps its noise through JPEG, which removes most of the colour's."""
COLOUR = (6**-0.5, -2 * 6**-0.5, 6**-0.5)
"""Has much less fine detail than the brightness."""


def estimate_noise(
    pixels: Tensor, hidden: Tensor | None = None, mix: tuple[float, ...] = BRIGHTNESS
) -> float:
    """The noise's standard deviation in one unit-length `mix` of a (3,H,W) image's channels.

    Patches of a photo lie near a subspace, so the smallest eigenvalues of their covariance are
    noise (Chen, Zhu and Heng, 2015). Returns 0 if there is too little to tell from.
    """
    plane = torch.tensordot(pixels.new_tensor(mix), pixels, dims=1)
    # Clipping removes noise.
    clipped = (pixels.amax(dim=0) >= 1) | (pixels.amin(dim=0) <= -1)
    flat = plane == plane.roll(1, dims=-1)
    if flat.count_nonzero() > DRAWING_SHARE * flat.numel():
        # A drawing or a text. Its hard edges would pass for noise, so only a photo within it counts.
        attempts = [(clipped | flat, PATCH_SIDES[0])]
    else:
        attempts = [*product((clipped, torch.zeros_like(clipped)), PATCH_SIDES)]
    for skipped, side in attempts:
        patches = _patches(plane, skipped if hidden is None else skipped | hidden, side)
        if len(patches) >= PATCHES_PER_DIMENSION * side**2:
            return _noise_floor(patches)
    return 0.0


def _patches(image: Tensor, unusable: Tensor, side: int) -> Tensor:
    if min(image.shape) < side:
        return image.new_empty(0, side**2)
    stride = max(1, math.isqrt(image.numel() // PATCHES)) | 1  # Odd, to miss JPEG's block grid.
    values, flags = (
        plane.unfold(0, side, stride).unfold(1, side, stride).reshape(-1, side**2)
        for plane in (image, unusable)
    )
    return values[~flags.any(dim=1)]


def _noise_floor(patches: Tensor) -> float:
    """Drop the largest eigenvalues until the rest lie evenly about their mean, as noise's do."""
    eigenvalues = torch.linalg.eigvalsh(torch.cov(patches.double().T))
    count = len(eigenvalues)
    while count > 1 and eigenvalues[:count].mean() > eigenvalues[:count].quantile(0.5) * 1.02:
        count -= 1
    return math.sqrt(max(0, float(eigenvalues[:count].mean())))

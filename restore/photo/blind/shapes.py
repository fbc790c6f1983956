"""Changing the size and the support of a kernel whose sides are odd."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

LEAST_PIECE = 0.04
"""Of the light. A separate piece with less is a speck of noise."""
PATH = 2.5
"""A piece is traced through weights of this many times the faintest that is kept."""
MOST_RADIUS = 80
"""A shake's centre of mass need not lie in its middle."""


def no_blur() -> Tensor:
    return torch.ones(1, 1, dtype=torch.float32)


def enlarged(kernel: Tensor, factor: float) -> Tensor:
    def interpolation(side: int) -> Tensor:
        return (1 - _distances(side, factor) / factor).relu()

    return _mapped(kernel, *map(interpolation, kernel.shape))


def reduced(kernel: Tensor, factor: float) -> Tensor:
    """Each weight is shared out by the cubic filter, which hardly widens the kernel."""

    def shares(side: int) -> Tensor:
        d = _distances(side, 1 / factor)
        return torch.where(d < 1, (1.5 * d - 2.5) * d**2 + 1, -0.5 * (d - 1) * (2 - d).relu() ** 2)

    return _mapped(kernel, *map(shares, kernel.shape))


def _distances(side: int, zoom: float) -> Tensor:
    """From each pixel of the zoomed kernel to each weight, in its pixels."""
    radius = math.ceil(side // 2 * zoom)
    return (
        torch.arange(-radius, radius + 1)[:, None] - (torch.arange(side) - side // 2) * zoom
    ).abs()


def _mapped(kernel: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    result = (rows @ kernel @ columns.T).relu()
    return result / result.sum()


def softened(kernel: Tensor) -> Tensor:
    """By the binomial 3x3 filter."""
    return F.avg_pool2d(F.avg_pool2d(kernel[None], 2, 1, 1), 2, 1)[0]


def thinned(kernel: Tensor, strength: float) -> Tensor:
    return kernel.lerp(softened(kernel), -strength).relu()


def width_of(kernel: Tensor) -> float:
    """The length of the even line that spreads as far as the kernel does where it spreads most."""
    places = torch.cartesian_prod(*map(torch.arange, kernel.shape)).T.float()
    moments = places.cov(correction=0, aweights=kernel.flatten())
    return math.sqrt(12 * max(0, torch.linalg.eigvalsh(moments)[-1]) + 1)


def without_specks(kernel: Tensor, faintest: float) -> Tensor:
    """Keeps the large pieces, down to `faintest` of the usual weight."""
    from scipy import ndimage  # Slow to import, and most photos need no search.

    values = kernel.numpy()
    least = faintest * np.square(values).sum()
    pieces, _ = ndimage.label(values > PATH * least, np.ones((3, 3)))
    light = np.bincount(pieces.ravel(), values.ravel())
    light[0] = 0
    large = light >= min(LEAST_PIECE, light.max())
    kernel = kernel * torch.from_numpy(ndimage.binary_dilation(large[pieces]) & (values > least))
    return kernel / kernel.sum()


def centred(kernel: Tensor, margin: int = 0, most_radius: int = MOST_RADIUS) -> Tensor:
    """About its centre of mass, so that the picture stays in place, with room to grow."""
    for dim in (0, 1):
        profile = kernel.sum(dim=1 - dim) / kernel.sum()
        middle, lit = round(float(profile @ torch.arange(len(profile)).float())), profile.nonzero()
        radius = min(most_radius, int((lit - middle).abs().max()) + margin)
        ends = radius - middle, radius - (len(profile) - 1 - middle)
        kernel = F.pad(kernel, ends if dim else (0, 0, *ends))
    return kernel / kernel.sum()

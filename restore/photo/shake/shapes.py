"""Changing the size and the support of a kernel whose sides are odd."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

LEAST_PIECE = 0.04
"""Of the light. A separate piece with less is a speck of noise."""


def enlarged(kernel: Tensor, factor: float) -> Tensor:
    def interpolation(side: int) -> Tensor:
        radius = math.ceil(side // 2 * factor)
        places = torch.arange(-radius, radius + 1) / factor + side // 2
        return (1 - (places[:, None] - torch.arange(side)).abs()).clamp(min=0)

    rows, columns = map(interpolation, kernel.shape)
    large = rows @ kernel @ columns.T
    return large / large.sum()


def without_specks(kernel: Tensor, faintest: float) -> Tensor:
    """Keeps the large pieces that reach `faintest` of the peak, each with its rim."""
    values = kernel.numpy()
    pieces, _ = ndimage.label(values > faintest * values.max(), np.ones((3, 3)))
    light = np.bincount(pieces.ravel(), values.ravel())
    light[0] = 0
    large = light >= min(LEAST_PIECE * values.sum(), light.max())
    kernel = kernel * torch.from_numpy(ndimage.binary_dilation(large[pieces]))
    return kernel / kernel.sum()


def without_haze(kernel: Tensor, share: float) -> Tensor:
    """Lowered by a `share` of its peak."""
    return (kernel - share * kernel.max()).relu()


def centred(kernel: Tensor, margin: int, most_radius: int) -> Tensor:
    """About its centre of mass, so that the picture stays in place, with room to grow."""
    for dim in (0, 1):
        profile = kernel.sum(dim=1 - dim) / kernel.sum()
        middle, lit = round(float(profile @ torch.arange(len(profile)).float())), profile.nonzero()
        radius = min(most_radius, int((lit - middle).abs().max()) + margin)
        ends = radius - middle, radius - (len(profile) - 1 - middle)
        kernel = F.pad(kernel, ends if dim else (0, 0, *ends))
    return kernel / kernel.sum()

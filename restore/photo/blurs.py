"""The kernel that a request states."""

import math
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from restore.errors import require
from restore.operators.kernels import Kernel, gaussian_kernel
from restore.photo.patterns import MAX_KERNEL, read_kernel
from restore.photo.request import Request

SUBPIXELS = 8


def stated_kernel(request: Request) -> Tensor | None:
    """Several blurs act one after another."""
    kernels = [] if request.kernel is None else [read_kernel(request.kernel).numpy()]
    if (sigma := request.blur_sigma) is not None:
        kernels.append(soft_kernel(float(sigma)))
    if request.defocus is not None:
        kernels.append(disc_kernel(float(request.defocus)))
    if not kernels:
        return None
    kernel = reduce(_convolved, kernels)
    require(
        max(kernel.shape) <= MAX_KERNEL,
        f"Together the blurs span {max(kernel.shape)} pixels; the limit is {MAX_KERNEL}. "
        "Lower one of them.",
    )
    return torch.from_numpy(kernel).float()


def _convolved(first: Kernel, second: Kernel) -> Kernel:
    from scipy import signal  # Slow to import, and seldom needed.

    return signal.convolve(first, second)


def soft_kernel(deviation: float) -> Kernel:
    return gaussian_kernel(2 * math.ceil(4 * deviation) + 1, deviation)


def disc_kernel(radius: float) -> Kernel:
    """Each pixel has the share of the disc that falls on it."""
    side = 2 * math.ceil(radius - 0.5) + 1
    places = (np.arange(side * SUBPIXELS) + 0.5) / SUBPIXELS - side / 2
    inside = np.hypot(places[:, None], places) <= max(radius, 0.5)
    kernel = inside.reshape(side, SUBPIXELS, side, SUBPIXELS).sum(axis=(1, 3))
    return kernel / kernel.sum()

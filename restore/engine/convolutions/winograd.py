"""Winograd's method, through the NNPACK in PyTorch: float32, with a fifth of the multiplications."""

import ctypes
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from restore.engine.convolutions.routing import Kernel

OMP_PAUSE_SOFT = 1


def convolve(image: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    image, weight = image.contiguous(), weight.contiguous()
    # NNPACK has threads of its own, and OpenMP's would spin on their cores for milliseconds.
    if pause := _prepare():
        pause(OMP_PAUSE_SOFT)
    return torch._nnpack_spatial_convolution(image, weight, bias, [1, 1])


@cache
def _prepare() -> Callable[[int], int] | None:
    """Starts NNPACK, and finds the function that sends OpenMP's waiting threads away."""
    if not torch.backends.nnpack.is_available():
        raise RuntimeError("This build of PyTorch has no NNPACK for this CPU.")
    return getattr(ctypes.CDLL(None), "omp_pause_resource_all", None)


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Strided copies, which take a third of the time of PyTorch's loop in this layout."""
    side, (height, width) = upscale_factor, input.shape[-2:]
    patches = input.unflatten(-3, (-1, side * side))
    images = input.new_empty(*patches.shape[:-3], side * height, side * width)
    for place, plane in enumerate(patches.unbind(-3)):
        images[..., place // side :: side, place % side :: side] = plane
    return images


WINOGRAD = Kernel(
    "winograd",
    convolve,
    torch.contiguous_format,
    least_channels=12,
    least_pixels=3,
    companions={torch.pixel_shuffle: pixel_shuffle},
)

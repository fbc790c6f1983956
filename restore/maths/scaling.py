"""The paper's U and its inverse: pixel repetition and block averages.

Both keep images in [-1,1]. A side that the factor does not divide ends in a narrower block.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

Size = tuple[int, int]


def size_of(images: Tensor) -> Size:
    return images.shape[-2], images.shape[-1]


def reduced_size(size: Size, factor: int) -> Size:
    return -(-size[0] // factor), -(-size[1] // factor)


def enlarge(images: Tensor, factor: int, size: Size) -> Tensor:
    """U: repeat each pixel `factor` times along both axes, and crop to `size`."""
    if factor == 1:
        return images
    return F.interpolate(images, scale_factor=float(factor))[..., : size[0], : size[1]]


def block_mean(images: Tensor, factor: int) -> Tensor:
    """The left inverse of `enlarge`."""
    if factor == 1:
        return images
    if _halves(images, factor):
        return block_sum(images, factor).div_(factor**2)
    return F.avg_pool2d(images, factor, ceil_mode=True)


def block_sum(images: Tensor, factor: int) -> Tensor:
    """The adjoint of `enlarge`."""
    if factor == 1:
        return images
    if _halves(images, factor):
        rows = images[..., ::2, :] + images[..., 1::2, :]
        return block_sum(rows[..., ::2] + rows[..., 1::2], factor // 2)
    return F.avg_pool2d(images, factor, ceil_mode=True, divisor_override=1)


def _halves(images: Tensor, factor: int) -> bool:
    """Whether blocks can be summed by adding pairs, which a CPU does four times as fast as pooling."""
    whole = all(length % factor == 0 for length in size_of(images))
    return factor % 2 == 0 and whole and images.device.type == "cpu"


def dilate(marked: Tensor, radius: int) -> Tensor:
    """Grow the true areas of an (H,W) map by `radius` pixels."""
    for dim in (0, 1):
        padded = F.pad(marked, (radius, radius) if dim else (0, 0, radius, radius))
        marked = marked.clone()
        for offset in range(2 * radius + 1):
            marked |= padded.narrow(dim, offset, marked.shape[dim])
    return marked


def mirror(index: Tensor, length: int, repeat_edge: bool = True) -> Tensor:
    """Fold any integer positions into range(length) by mirroring at both ends."""
    period = max(1, 2 * length - (0 if repeat_edge else 2))
    index = index % period
    return torch.minimum(index, period - int(repeat_edge) - index)


def pad_to_multiple(images: Tensor, multiple: int) -> Tensor:
    """Mirror the bottom and right edges until `multiple` divides both sides."""
    for dim in (-2, -1):
        length = images.shape[dim]
        if 0 < (missing := -length % multiple) <= length:
            images = torch.cat([images, images.narrow(dim, -missing, missing).flip(dim)], dim)
        elif missing:
            index = torch.arange(length + missing, device=images.device)
            images = images.index_select(dim, mirror(index, length))
    return images

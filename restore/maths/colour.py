"""Colour channels."""

from torch import Tensor

RGB = 3
LUMA = (0.299, 0.587, 0.114)
"""The weights of red, green and blue in JPEG's brightness."""


def with_channels(images: Tensor, channels: int = RGB) -> Tensor:
    """(B,C,H,W) images as they are if C is `channels`, and else averaged to grey."""
    if images.shape[1] == channels:
        return images
    return images.mean(dim=1, keepdim=True).expand(-1, channels, -1, -1)

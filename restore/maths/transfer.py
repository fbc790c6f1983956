"""Bringing the host's numbers to a device from inside a loop."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor


def send(values: ArrayLike, like: Tensor) -> Tensor:
    """`like.new_tensor(values)`, without waiting for the device to finish its queued work."""
    tensor = torch.tensor(values, dtype=like.dtype, device="cpu")
    if like.is_cuda:
        tensor = tensor.pin_memory()
    # MPS would read the host's tensor later, when it may be gone.
    return tensor.to(like.device, non_blocking=not like.is_mps)

"""Winograd's method: float32, with a quarter of the multiplications."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from restore.engine.convolutions.routing import Kernel
from restore.engine.threads import in_parts


class _Convolution(torch.autograd.Function):
    """The image's gradient is a convolution too, with the weights turned round."""

    @staticmethod
    def forward(context: Any, image: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(weight)
        return _convolved(image.detach(), weight, weight.new_empty(0) if bias is None else bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (weight,) = context.saved_tensors
        return _Convolution.apply(gradient, weight.flip(2, 3).transpose(0, 1), None), None, None


def _convolved(image: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    from restore.engine.convolutions import squares  # Loading it takes half a second.

    outputs, inputs = weight.shape[:2]
    # The compiled loops check no bounds.
    if (
        image.shape[:2] != (1, inputs)
        or len(bias) not in (0, outputs)
        or min(outputs, inputs) < squares.LANES
    ):
        raise RuntimeError(f"Cannot convolve {list(image.shape)} with {list(weight.shape)}.")
    if missing := -outputs % squares.LANES:
        weight = F.pad(weight, (0, 0, 0, 0, 0, 0, 0, missing))
    taps = weight.unflatten(0, (-1, squares.LANES)).permute(0, 3, 4, 2, 1).contiguous().flatten(3)
    # The spare vector keeps the positions out of each other's cache sets.
    mixers = taps.new_empty(len(taps), squares.SPAN, squares.SPAN, taps.shape[3] + squares.LANES)
    in_parts(partial(squares.spread, taps.numpy(), mixers.numpy()))

    size = 1, outputs, *image.shape[2:]
    result = torch.empty(size, dtype=image.dtype, memory_format=torch.channels_last)
    pixels, written = image[0].permute(1, 2, 0).contiguous(), result[0].permute(1, 2, 0)
    arrays = (each.numpy() for each in (pixels, mixers, bias.contiguous(), written))
    in_parts(partial(squares.convolve, *arrays))
    return result


WINOGRAD = Kernel(
    "winograd",
    _Convolution.apply,
    (torch.float32,),
    least_channels=16,
    least_pixels=1,
    differentiable=True,
)

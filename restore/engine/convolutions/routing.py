"""Sending a network's 3x3 convolutions to other kernels, without changing the network."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from restore.engine.trust import Call, Outputs


@dataclass(frozen=True, eq=False)
class Kernel:
    """A way to convolve one image with 3x3 weights and a padding of 1, on a CPU, without a gradient."""

    name: str
    convolve: Callable[[Tensor, Tensor, Tensor | None], Tensor]
    layout: torch.memory_format
    least_channels: int
    least_pixels: int
    """For each channel. A call transforms the weights, which a small image does not repay."""
    companions: Mapping[Any, Callable[..., Tensor]] = field(default_factory=dict)
    """Replacements for PyTorch's functions that are slow in its layout."""

    def serves(self, weight: Tensor) -> bool:
        return weight.shape[2:] == (3, 3) and min(weight.shape[:2]) >= self.least_channels


def routed(call: Call, kernel: Kernel | None, any_size: bool = False) -> Call:
    """`call`, with `kernel` doing the convolutions that suit it, for each image of a batch alone."""
    if kernel is None:
        return call

    def rerouted(*tensors: Tensor) -> Outputs:
        with _Routing(kernel, any_size):
            return call(*tensors)

    return rerouted


class _Routing(TorchFunctionMode):
    def __init__(self, kernel: Kernel, any_size: bool) -> None:
        super().__init__()
        self.replacements = {torch.conv2d: self._conv2d, **kernel.companions}
        self.kernel, self.least_pixels = kernel, 0 if any_size else kernel.least_pixels

    def __torch_function__(
        self, function: Any, types: Any, arguments: Sequence[Any] = (), named: Any = None
    ) -> Any:
        return self.replacements.get(function, function)(*arguments, **named or {})

    def _conv2d(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
    ) -> Tensor:
        if not (
            self.kernel.serves(weight)
            and all(each in (1, (1, 1), [1, 1]) for each in (stride, padding, dilation, groups))
            and input.ndim == 4
            and input.dtype in (torch.float32, torch.bfloat16)
            and input.shape[2] * input.shape[3] >= self.least_pixels * max(weight.shape[:2])
        ):
            return torch.conv2d(input, weight, bias, stride, padding, dilation, groups)
        images = [self.kernel.convolve(image, weight, bias) for image in input.split(1)]
        return torch.cat(images) if len(images) > 1 else images[0]

"""Sending a network's 3x3 convolutions to other kernels, without changing the network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from restore.engine.trust import Call, Outputs

LEAST_WORK = 2 * 10**6
"""Pixels times inputs times outputs, for each thread. Less does not repay starting a kernel."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """A way to convolve one image with 3x3 weights and a padding of 1, on a CPU."""

    name: str
    convolve: Callable[[Tensor, Tensor, Tensor | None], Tensor]
    dtypes: tuple[torch.dtype, ...]
    least_channels: int
    least_pixels: int
    """For each channel. A smaller image does not repay preparing the weights."""
    differentiable: bool = False
    """Whether it gives the image's gradient. None gives the weights'."""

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
        self.kernel, self.any_size = kernel, any_size

    def __torch_function__(
        self, function: Any, types: Any, arguments: Sequence[Any] = (), named: Any = None
    ) -> Any:
        return (self._conv2d if function is torch.conv2d else function)(*arguments, **named or {})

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
            and not any(each.requires_grad for each in (weight, bias) if each is not None)
            and all(each in (1, (1, 1), [1, 1]) for each in (stride, padding, dilation, groups))
            and input.ndim == 4
            and input.dtype in self.kernel.dtypes
            and not torch.is_autocast_enabled("cpu")
            and (self.any_size or self._repays(input.shape[2] * input.shape[3], *weight.shape[:2]))
        ):
            return torch.conv2d(input, weight, bias, stride, padding, dilation, groups)
        images = [self.kernel.convolve(image, weight, bias) for image in input.split(1)]
        return torch.cat(images) if len(images) > 1 else images[0]

    def _repays(self, pixels: int, outputs: int, inputs: int) -> bool:
        return (
            pixels >= self.kernel.least_pixels * max(outputs, inputs)
            and pixels * inputs * outputs >= LEAST_WORK * torch.get_num_threads()
        )

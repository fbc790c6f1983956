"""Arithmetic: what a network call needs, and what the machine can do."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from statistics import median

import psutil
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from restore.engine.convolutions import INT8, WINOGRAD
from restore.engine.convolutions.int8 import integer_convolution
from restore.engine.devices import clock
from restore.priors import Prior, build

REPEAT_SECONDS = 1.0


@dataclass(frozen=True)
class CallCost:
    flops: int
    saved_entries: int
    """How many numbers are kept for the backward pass."""


def call_cost(
    prior: Prior, shape: tuple[int, ...], backward: bool, trainable: bool = False
) -> CallCost:
    """Counted on tensors without data, so it takes no time or memory."""
    assert prior.description is not None
    saved = 0

    def count(tensor: Tensor) -> Tensor:
        nonlocal saved
        saved += tensor.numel()
        return tensor

    with torch.device("meta"):
        ghost = build(prior.description).to("meta").requires_grad_(trainable)
        x, level = torch.zeros(shape, requires_grad=backward), torch.ones(1)
    with (
        FlopCounterMode(display=False) as counter,
        torch.autograd.graph.saved_tensors_hooks(count, lambda t: t),
        torch.enable_grad(),
    ):
        image = ghost(x, level).image
        if backward:
            image.sum().backward()
    return CallCost(counter.get_total_flops(), saved)


def seconds_each(work: Callable[[], object], device: torch.device) -> float:
    """The median of as many repeats as fill a second. `work` must be warm."""
    times: list[float] = []
    while sum(times) < REPEAT_SECONDS:
        started = clock(device)
        work()
        times.append(clock(device) - started)
    return median(times)


@cache
def convolution_rate(device: torch.device, precision: str) -> float:
    """FLOP/s of a 128-channel 3x3 convolution in an engine's `precision`: the limit that shares are
    taken of. It leaves out int8's rounding, and counts the products that Winograd's method spares."""
    batch, width, side = 1 if device.type == "cpu" else 32, 128, 256
    dtype, *kernels = precision.split("+")
    x, weight = (
        torch.randn(shape).to(device, getattr(torch, dtype), memory_format=torch.channels_last)
        for shape in ((batch, width, side, side), (width, width, 3, 3))
    )
    work: Callable[[], Tensor] = partial(F.conv2d, x, weight, padding=1)
    if INT8.name in kernels:
        padded, ones = F.pad(x.abs(), (1, 1, 1, 1)).byte(), torch.ones(width)
        work = partial(integer_convolution, padded, weight, ones, ones)
    elif kernels:
        work = partial(WINOGRAD.convolve, x, weight, None)
    work()
    return 2 * 9 * width * x.numel() / seconds_each(work, device)


def free_bytes(device: torch.device) -> int:
    return (
        torch.cuda.mem_get_info(device)[0]
        if device.type == "cuda"
        else psutil.virtual_memory().available
    )

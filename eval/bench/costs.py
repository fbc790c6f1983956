"""Arithmetic: what a network call needs, and what the machine can do."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

import psutil
import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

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

    def count(tensor: torch.Tensor) -> torch.Tensor:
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


def convolution_rate(device: torch.device, dtype: torch.dtype) -> float:
    """FLOP/s of a 128-channel 3x3 convolution: the limit that shares are taken of."""
    batch = 1 if device.type == "cpu" else 32
    x, weight = (
        torch.randn(shape).to(device, dtype, memory_format=torch.channels_last)
        for shape in ((batch, 128, 256, 256), (128, 128, 3, 3))
    )
    F.conv2d(x, weight, padding=1)
    return 2 * 9 * 128 * x.numel() / seconds_each(lambda: F.conv2d(x, weight, padding=1), device)


def free_bytes(device: torch.device) -> int:
    return (
        torch.cuda.mem_get_info(device)[0]
        if device.type == "cuda"
        else psutil.virtual_memory().available
    )

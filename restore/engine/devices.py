"""Which device to use, and in what precision and layout."""

import logging
import platform
import re
import time
from functools import cache

import torch

from restore.errors import RestoreError, require

log = logging.getLogger(__name__)

CPU = torch.device("cpu")
OTHER_BUILDS = "docs/devices.md says how to install a build for it"


def pick_device(name: str = "auto") -> torch.device:
    """A device without an index stands for the current one of its kind."""
    if name == "cpu":
        return CPU
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        if obstacle := _cuda_obstacle(None):
            _warn_once(f"{obstacle} Running on the CPU instead.")
            return CPU
        return accelerator or CPU
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError) as error:
        raise RestoreError(
            f"Unknown device {name!r}. Use auto, cpu, mps, cuda or cuda:N."
        ) from error
    present = (
        accelerator is not None
        and device.type == accelerator.type
        and (device.index or 0) < torch.accelerator.device_count()
    )
    if device.type == "cuda" and (obstacle := _cuda_obstacle(device.index if present else None)):
        raise RestoreError(obstacle)
    require(device.type == "cpu" or present, f"This machine has no device {name}. Use auto or cpu.")
    return device


def with_index(device: torch.device) -> torch.device:
    """The device that `device` means now, so that it stays the same if the caller moves on."""
    if device.type == "cuda" and device.index is None:
        return torch.device("cuda", torch.cuda.current_device())
    return device


def _cuda_obstacle(index: int | None) -> str | None:
    """Why this build of PyTorch cannot use a GPU that the machine has."""
    if not torch.version.cuda or not torch.cuda.device_count():  # That count needs no runtime.
        return None
    if not torch.cuda.is_available():
        return (
            f"This build of PyTorch cannot start the GPU: it needs a driver for CUDA "
            f"{torch.version.cuda.split('.')[0]}. Update the driver, or keep it: {OTHER_BUILDS}."
        )
    capability, built = torch.cuda.get_device_capability(index), torch.cuda.get_arch_list()
    for kind, major, minor in re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(built)):
        # Machine code serves its own generation, and intermediate code every later one too.
        if (int(major), int(minor)) <= capability and (kind != "sm" or int(major) == capability[0]):
            return None
    return (
        f"This build of PyTorch has no kernels for the {torch.cuda.get_device_name(index)} "
        f"(sm_{capability[0]}{capability[1]}; it has {', '.join(built)}): {OTHER_BUILDS}."
    )


@cache
def _warn_once(message: str) -> None:
    log.warning(message)


def has_native_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    has_instructions = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    # ONEDNN_MAX_CPU_ISA can forbid them.
    return has_instructions and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def fast_layout(device: torch.device) -> torch.memory_format:
    """On MPS, pooling's backward pass aborts or is wrong on channels-last input (pytorch#175190)."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def clock(device: torch.device) -> float:
    """The time in seconds, once the device has finished its queued work."""
    if device.type not in ("cpu", "meta"):
        torch.accelerator.synchronize(device)
    return time.perf_counter()


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "cpu":
        return f"cpu ({platform.machine()}, {torch.get_num_threads()} threads)"
    return device.type

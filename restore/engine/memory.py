"""Memory: keeping it for reuse, measuring its peak, and running out of it."""

import ctypes
import platform
import re
import resource
import sys
from contextlib import suppress
from pathlib import Path

import torch

from restore.errors import RestoreError

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES = 1 << 30
MEGABYTE = 1 << 20
HAS_GLIBC = platform.libc_ver()[0] == "glibc"


class OutOfMemoryError(RestoreError):
    """The device cannot hold a batch."""


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's allocator has a class for it. MPS, the CPU and CUDA's libraries have words."""
    words = r"out of memory|can't allocate memory|_ALLOC_FAILED|Invalid buffer size"
    return isinstance(error, torch.OutOfMemoryError | OutOfMemoryError) or (
        isinstance(error, RuntimeError) and bool(re.search(words, str(error)))
    )


def reuse_freed_memory() -> None:
    """By default glibc returns large blocks to the kernel, so each layer's output is paged in anew."""
    if HAS_GLIBC:
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, KEPT_BYTES)
        libc.mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)


def reset_peak(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    elif HAS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
        # Some containers forbid it; the peak then covers the process's life.
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")


def peak_megabytes(device: torch.device) -> float:
    """On CUDA, the most that tensors took at once; elsewhere, the whole process."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / MEGABYTE
    # Linux's getrusage would also count the parent process, and cannot be reset.
    if sys.platform == "linux" and (
        peak := re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    ):
        return int(peak[1]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        MEGABYTE if sys.platform == "darwin" else 1024
    )

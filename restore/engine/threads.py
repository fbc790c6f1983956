"""Sharing work among PyTorch's own threads.

They keep spinning for milliseconds after each operation, so any other pool would fight them for
the cores.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import torch

_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def in_parts(work: Callable[[int, int], object]) -> None:
    """Calls `work(part, parts)` for one part for each thread. It gains only if it frees the GIL."""
    parts = torch.get_num_threads()
    waiting, errors = iter(range(parts)), list[BaseException]()

    def take_parts(_: object = None) -> None:
        try:
            for part in waiting:
                work(part, parts)
        except BaseException as error:  # ctypes would only print it, even an interrupt.
            errors.append(error)

    if parts > 1:
        _openmp_parallel()(_Task(take_parts), None, parts, 0)
    take_parts()
    if errors:
        raise errors[0]


@cache
def _openmp_parallel() -> Any:
    """Raises AttributeError in a build of PyTorch that lacks OpenMP."""
    return ctypes.CDLL(torch._C.__file__).GOMP_parallel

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
    if parts == 1:
        work(0, 1)
        return
    waiting, errors = iter(range(parts)), list[Exception]()

    def take_parts(_: object = None) -> None:
        try:
            for part in waiting:
                work(part, parts)
        except Exception as error:  # ctypes would only print it.
            errors.append(error)

    (start, end), task = _openmp(), _Task(take_parts)
    # This thread works outside the callback, in which an interrupt would be lost.
    try:
        start(task, None, parts)
        take_parts()
    finally:
        end()
    if errors:
        raise errors[0]


@cache
def _openmp() -> tuple[Any, Any]:
    """Raises AttributeError in a build of PyTorch that lacks OpenMP."""
    library = ctypes.CDLL(torch._C.__file__)
    return library.GOMP_parallel_start, library.GOMP_parallel_end

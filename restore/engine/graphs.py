"""CUDA graphs, which launch all of a call's kernels at once. This is their only owner.

Graphs from one stream share cuBLAS's workspace, which is freed when any of them is destroyed
(pytorch#193402). So a device holds one set of graphs at a time, and a set ends all at once.
"""

import threading
import warnings
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from restore.engine.trust import Call, Outputs, require_close

TOLERANCE = 0.01

_holders: WeakValueDictionary[torch.device, Graphs] = WeakValueDictionary()
_lock = threading.RLock()


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: Outputs
    call: Call
    """Keeps alive the weights that the graph reads."""


class Graphs:
    """One denoiser's graphs. They share a memory pool, since each replay's outputs are copied out
    before the next one starts."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._recordings: dict[Hashable, _Recording] = {}

    @staticmethod
    def serve(device: torch.device) -> bool:
        return device.type == "cuda"

    def replay(self, key: Hashable, inputs: Sequence[Tensor]) -> Outputs | None:
        """None if there is no such graph."""
        with _lock:
            if (recording := self._recordings.get(key)) is None:
                return None
            for place, values in zip(recording.inputs, inputs, strict=True):
                place.copy_(values)
            with torch.cuda.device(self.device):
                recording.graph.replay()
            return tuple(x if x is None else x.clone() for x in recording.outputs)

    def record(self, key: Hashable, call: Call, inputs: Sequence[Tensor]) -> Outputs:
        """Record the call, check a replay against it, and return its outputs."""
        with _lock, torch.cuda.device(self.device), torch.no_grad():
            if (holder := _holders.get(self.device, self)) is not self:
                holder.release()
            _holders[self.device] = self
            with _waits_refused():  # A wait would break the capture, and the allocator with it.
                expected = call(*inputs)
            try:
                self._capture(key, call, inputs)
                require_close(self.replay(key, inputs) or (), expected, TOLERANCE)
            except BaseException:
                self.release()
                raise
            return expected

    def _capture(self, key: Hashable, call: Call, inputs: Sequence[Tensor]) -> None:
        # Other values than the check will use, so that a graph which ignores its inputs fails it.
        places = [torch.zeros_like(x) for x in inputs]
        pool = next((other.graph.pool() for other in self._recordings.values()), None)
        graph, stream = torch.cuda.CUDAGraph(), _capture_stream(self.device)
        with (
            torch.cuda.stream(torch.cuda.current_stream()),  # A failed capture leaves its own on.
            torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"),
        ):
            outputs = call(*places)
        self._recordings[key] = _Recording(graph, places, outputs, call)

    def release(self) -> None:
        with _lock:
            if self._recordings:
                torch.cuda.synchronize(self.device)
                self._recordings.clear()


@cache
def _capture_stream(device: torch.device) -> torch.cuda.Stream:
    """PyTorch's default one belongs to the first device that it was used on (pytorch#87794)."""
    return torch.cuda.Stream(device)


@contextmanager
def _waits_refused() -> Iterator[None]:
    hosts = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # It calls itself a prototype.
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(hosts)

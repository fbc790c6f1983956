"""CUDA graphs on a CPU. They replay real operations, and keep CUDA's rules on lifetimes."""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from weakref import WeakSet

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Recorder(TorchDispatchMode):
    def __init__(self, steps):
        super().__init__()
        self.steps = steps

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("called a synchronizing CUDA operation")
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view:
            self.steps.append((operation, args, kwargs or {}, result))
        return result


def install(monkeypatch):
    """Returns what there is to watch: the live graphs, and counts of captures and replays."""
    cuda = SimpleNamespace(live=WeakSet(), captures=0, replays=0, watcher=None, empty=False)
    default_stream = SimpleNamespace(workspace=0)

    class Graph:
        def __init__(self):
            self.steps, self.stream = [], SimpleNamespace(workspace=0)
            cuda.live.add(self)

        def __del__(self):
            self.stream.workspace += 1

        def pool(self):
            return self.memory

        def replay(self):
            # Not an Exception: no program can go on after this.
            if self.workspace != self.stream.workspace:
                raise SystemExit("an illegal memory access: cuBLAS's workspace was freed")
            cuda.replays += 1
            for operation, args, kwargs, result in self.steps:
                found = operation(*args, **kwargs)
                for place, values in zip(tree_leaves(result), tree_leaves(found), strict=True):
                    place.copy_(values)

    @contextmanager
    def capture(graph, pool=None, stream=None, capture_error_mode="global"):
        cuda.captures += 1
        graph.stream, graph.memory = stream or default_stream, pool or object()
        graph.workspace = graph.stream.workspace
        with Recorder([] if cuda.empty else graph.steps):
            yield

    def watch_waits(mode):
        if mode == "error":
            cuda.watcher = Recorder([]).__enter__()
        else:
            cuda.watcher.__exit__(None, None, None)

    replacements = {
        "CUDAGraph": Graph,
        "graph": capture,
        "Stream": lambda device: SimpleNamespace(workspace=0),
        "current_stream": lambda: None,
        "stream": nullcontext,
        "device": nullcontext,
        "synchronize": lambda device: None,
        "get_sync_debug_mode": lambda: 0,
        "set_sync_debug_mode": watch_waits,
    }
    for name, replacement in replacements.items():
        monkeypatch.setattr(torch.cuda, name, replacement)
    return cuda

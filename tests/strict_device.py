"""PyTorch's `meta` device, made as strict as CUDA and MPS together. It holds no numbers."""

import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("meta")
ROOT = str(Path(__file__).parents[1])
aten = torch.ops.aten
READS = {aten._local_scalar_dense.default, aten.equal.default, aten.allclose.default}
INDEXING = {aten.index.Tensor, aten.index_put.default, aten.index_put_.default}
_results = {}


class StrictDevice(TorchDispatchMode):
    """Notes `faults`, and for each line that waits for the device, the values of `step` it did so at.

    What the host reads back is made up: False, -1 or 1.
    """

    def __init__(self):
        super().__init__()
        self.faults, self.waits, self.step, self.operations = set(), defaultdict(set), None, 0

    def __enter__(self):
        """PyTorch makes `meta` tensors from lists and arrays without the copy that others need."""

        def tensor(data, dtype=None, device=None, make=torch.tensor, **options):
            return make(data, dtype=dtype, **options).to(device)

        self._patches = ExitStack()
        self._patches.enter_context(patch("torch.tensor", tensor))
        self._patches.enter_context(
            patch("torch.Tensor.new_tensor", lambda x, data: tensor(data, x.dtype, x.device))
        )
        return super().__enter__()

    def __exit__(self, *error):
        self._patches.close()
        return super().__exit__(*error)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        on_device = any(x.is_meta for x in tensors)
        on_host = any(not x.is_meta and x.ndim for x in tensors)
        self.operations += on_device
        if operation is aten._to_copy.default:
            crosses = (kwargs.get("device", args[0].device) == DEVICE) != on_device
            if crosses and (on_device or not kwargs.get("non_blocking")):
                self._wait()
            if crosses and on_device:
                return made_up(args[0].shape, kwargs.get("dtype", args[0].dtype))
        elif on_device and operation in READS:
            self._wait()
            return made_up((), args[0].dtype if len(args) == 1 else torch.bool).item()
        elif on_device and on_host:
            if operation is aten.copy_.default or (operation in INDEXING and args[0].is_meta):
                self._wait()
            else:
                self.faults.add(f"{place()}: {operation} mixes devices")
        result = (quickly if on_device else plainly)(operation, args, kwargs)
        for x in tree_leaves(result):
            if getattr(x, "is_meta", False) and x.dtype in (torch.float64, torch.complex128):
                self.faults.add(f"{place()}: {operation} gives {x.dtype}")
        return result

    def _wait(self):
        self.waits[place()].add(self.step)

    def problems(self, most_steps):
        """The faults, and each line that waited at more than `most_steps` steps."""
        slow = [line for line, steps in self.waits.items() if len(steps - {None}) > most_steps]
        return sorted(self.faults) + [f"{line} waits for the device" for line in slow]


def plainly(operation, args, kwargs):
    return operation(*args, **kwargs)


def quickly(operation, args, kwargs):
    """Working out a result's shape is slow, so it is done once for each kind of call."""

    def kind(x):
        if isinstance(x, torch.Tensor):
            return x.shape, x.stride(), x.dtype, x.is_meta
        return float if isinstance(x, float) and "upsample" not in operation.__name__ else x

    key = (operation, *kwargs, *map(kind, tree_leaves((args, kwargs))))
    if key in _results:
        known = _results[key]
        return (
            args[0]
            if known is None
            else torch.empty_strided(*known[:2], dtype=known[2], device=DEVICE)
        )
    result = plainly(operation, args, kwargs)
    fixed = not operation.is_view and torch.Tag.inplace_view not in operation.tags
    if fixed and isinstance(result, torch.Tensor) and result.is_meta:
        _results[key] = None if result is args[0] else kind(result)
    return result


def made_up(shape, dtype):
    value = 1 if dtype.is_floating_point or dtype.is_complex else 0 if dtype == torch.bool else -1
    return torch.full(shape, value, dtype=dtype, device="cpu")


def place():
    """The innermost line of the project on the stack."""
    frame = sys._getframe()
    while frame.f_back and not ours(frame.f_code.co_filename):
        frame = frame.f_back
    return f"{frame.f_code.co_filename.removeprefix(ROOT)}:{frame.f_lineno}"


def ours(file):
    return file.startswith(ROOT) and file != __file__ and "site-packages" not in file

"""The format of `torch.save` before version 1.6, which PyTorch now reads only by running its code.

LPIPS's and FID's weights are published in it. A file holds pickles of a magic number, a version,
the system, the object and its storages' keys, and then each storage's length and bytes.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch import Tensor

from restore.errors import require

MAGIC = 0x1950A86A20F9469CFC6C
LENGTH_BYTES = 8
STORAGES = {
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


def load_old(path: Path, stand_in: type | None) -> Any:
    """Any class or function but a tensor's own is replaced by `stand_in`, or refused without one."""
    storages: dict[str, Tensor] = {}
    with path.open("rb") as file:

        def following() -> Any:
            return _Unpickler(file, storages, path.stat().st_size, stand_in).load()

        require(following() == MAGIC, "PyTorch did not write it.")
        _version, system, content, keys = (following() for _ in range(4))
        require(system["little_endian"], "It is from a big-endian machine.")
        require(sorted(keys) == sorted(storages), "It lacks some tensors' values.")
        for key in keys:
            length = int.from_bytes(file.read(LENGTH_BYTES), "little")
            place = storages[key].view(torch.uint8).numpy()
            whole = length == len(storages[key]) and file.readinto(place.data) == len(place)
            require(whole, "It is cut short.")
    return content


class _Unpickler(pickle.Unpickler):
    """Imports nothing. Its tensors are views of `storages`, which are filled afterwards."""

    def __init__(
        self, file: BinaryIO, storages: dict[str, Tensor], room: int, stand_in: type | None
    ) -> None:
        super().__init__(file, encoding="latin1")
        self.storages, self.room, self.stand_in = storages, room, stand_in

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch" | "torch.cuda", _ if name in STORAGES:
                return STORAGES[name]
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda values, at, size, stride, *_: values.as_strided(size, stride, at)
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
        require(self.stand_in, f"It holds a {module}.{name}.")
        return self.stand_in

    def persistent_load(self, pid: Any) -> Tensor:
        kind, dtype, key, _device, length, view = pid
        require(kind == "storage" and view is None, "It holds something other than tensors.")
        if key not in self.storages:
            self.room -= length * dtype.itemsize
            require(self.room >= 0, "It is cut short.")
            self.storages[key] = torch.zeros(length, dtype=dtype, device="cpu")
        return self.storages[key]

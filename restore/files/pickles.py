"""Reading what `torch.save` wrote, in either of its formats, without running pickled code."""

import pickletools
import zipfile
from pathlib import Path
from typing import Any

import torch

OLD_FORMAT_PICKLES = 4
"""Before torch 1.6, a file began with a magic number, a version, the system and the object."""


class _Inert:
    """Stands in for a class or function that a checkpoint names, and does nothing."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def load_saved(path: Path, inert_objects: bool) -> Any:
    """With `inert_objects`, a trainer's leftovers are passed over instead of being refused."""
    names = _foreign_names(path) if inert_objects else []
    with torch.serialization.safe_globals([(_Inert, name) for name in names]):
        return torch.load(path, map_location="cpu", weights_only=True)


def _foreign_names(path: Path) -> list[str]:
    if zipfile.is_zipfile(path):
        return torch.serialization.get_unsafe_globals_in_checkpoint(path)
    # PyTorch's own names take precedence over a stand-in, so here all may be listed.
    with path.open("rb") as file:
        return [
            str(name).replace("__builtin__ ", "builtins ").replace(" ", ".")
            for _ in range(OLD_FORMAT_PICKLES)
            for operation, name, _ in pickletools.genops(file)
            if operation.name == "GLOBAL"
        ]

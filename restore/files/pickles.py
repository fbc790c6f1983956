"""Reading what `torch.save` wrote, in either of its formats, without running pickled code."""

import zipfile
from pathlib import Path
from typing import Any

import torch

from restore.files.old_pickles import load_old


class _Inert:
    """Stands in for a class or function that a checkpoint names, and does nothing."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def load_saved(path: Path, inert_objects: bool) -> Any:
    """With `inert_objects`, a trainer's leftovers are passed over instead of being refused."""
    if not zipfile.is_zipfile(path):
        return load_old(path, _Inert if inert_objects else None)
    names = torch.serialization.get_unsafe_globals_in_checkpoint(path) if inert_objects else []
    with torch.serialization.safe_globals([(_Inert, name) for name in names]):
        return torch.load(path, map_location="cpu", weights_only=True)

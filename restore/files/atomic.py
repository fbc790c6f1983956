"""Writing files so that a kill or a full disk never leaves half of one."""

import json
import os
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from restore.errors import RestoreError, require

PARTIALS = f".{'[0-9a-f]' * 32}.partial"
ABANDONED_SECONDS = 60


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling of `path` to write; it replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        with partial.open("r+b") as file:  # Else a power cut could leave the new name empty.
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path, recursive: bool = False, shared: bool = False) -> None:
    """Delete what killed writers left. In a `shared` folder, spare files that may be growing."""
    newest = time.time() - ABANDONED_SECONDS if shared else float("inf")
    for path in folder.rglob(PARTIALS) if recursive else folder.glob(PARTIALS):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < newest:
                path.unlink()


def check_writable(folder: Path) -> None:
    """Refuse a folder that could not be made or written to. Creates nothing."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    require(
        nearest.is_dir(),
        f"{nearest} is a file, so {folder} cannot hold results. Choose another folder.",
    )
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise RestoreError(
            f"Cannot write to {folder} ({error.strerror}). Choose another folder."
        ) from error


def write_text(path: Path, text: str) -> None:
    """A file name that is not UTF-8 gets an escape for each stray byte."""
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())

"""Telling a whole download from a cut or damaged one."""

import zipfile
from functools import cache
from pathlib import Path

from safetensors import safe_open

from restore.files.digests import file_digest
from restore.files.pickles import load_saved


def is_whole(path: Path, sha256: str = "") -> bool:
    """By the digest, or its start, if one is published. Else by the format's own lengths and sums."""
    if not path.is_file():
        return False
    status = path.stat()
    return _is_whole(path, sha256, (status.st_ino, status.st_size, status.st_ctime_ns))


@cache
def _is_whole(path: Path, sha256: str, version: tuple[int, ...]) -> bool:
    """`version` is only part of the cache's key."""
    if sha256:
        return file_digest(path).startswith(sha256)
    try:
        if path.suffix == ".safetensors":
            safe_open(path, "pt")
        elif zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                return archive.testzip() is None
        else:
            load_saved(path, inert_objects=True)
    except PermissionError:
        raise
    except Exception:  # A damaged file can raise nearly anything.
        return False
    return True

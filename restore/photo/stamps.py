"""The mark by which a result is known: which file it came from, and with which settings."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from restore.files.digests import file_digest, json_digest
from restore.files.reading import read_software

PROGRAM, FORMAT, DIGITS = "subspace-restore", 1, 16


class Stamp(NamedTuple):
    """Two shortened digests. A result holds them in EXIF's Software tag."""

    source: str
    settings: str

    @classmethod
    def of(cls, source: Path, settings: Any = None) -> "Stamp":
        return cls(file_digest(source)[:DIGITS], json_digest(settings)[:DIGITS])

    @classmethod
    def read(cls, path: Path) -> "Stamp | None":
        found = re.fullmatch(rf"{PROGRAM} \(result {FORMAT}: (\w+) (\w+)\)", read_software(path))
        return cls(*found.groups()) if found else None

    def __str__(self) -> str:
        return f"{PROGRAM} (result {FORMAT}: {self.source} {self.settings})"

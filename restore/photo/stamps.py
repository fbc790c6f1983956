"""The mark by which a result is known: which file it came from, and with which settings."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from restore.files.digests import file_digest, json_digest
from restore.files.reading import read_software
from restore.jobs.code import own_digest
from restore.jobs.identity import weights_digest
from restore.priors import Prior
from restore.samplers import Sampler

PROGRAM, FORMAT, DIGITS = "subspace-restore", 1, 16


class Stamp(NamedTuple):
    """Two shortened digests. A result holds them in EXIF's Software tag."""

    source: str
    settings: str

    @classmethod
    def of(cls, source: Path, settings: Any = None) -> Stamp:
        return cls(file_digest(source)[:DIGITS], json_digest(settings)[:DIGITS])

    @classmethod
    def read(cls, path: Path) -> Stamp | None:
        found = re.fullmatch(rf"{PROGRAM} \(result {FORMAT}: (\w+) (\w+)\)", read_software(path))
        return cls(*found.groups()) if found else None

    def __str__(self) -> str:
        return f"{PROGRAM} (result {FORMAT}: {self.source} {self.settings})"


def method_settings(sampler: Sampler, prior: Prior) -> dict[str, Any]:
    """What tells one method from another. A user's own classes count by their source."""
    modules = (type(part).__module__ for part in (sampler, prior))
    return {
        "sampler": [repr(sampler), sampler.revision],
        "prior": weights_digest(prior) if prior.digest == Prior.digest else prior.digest,
        "code": [own_digest(module) for module in modules if not module.startswith("restore.")],
    }

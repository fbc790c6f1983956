"""An output folder that remembers its settings, so that a repeated command can resume in it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from filelock import FileLock, Timeout

from restore.errors import RestoreError, require
from restore.files.atomic import read_json, remove_partials, write_json

log = logging.getLogger(__name__)

FORMAT = 1
SETTINGS_FILE = "settings.json"


@contextmanager
def locked(path: Path, what: str, wait: bool = False) -> Iterator[None]:
    """Hold the lock file `path`. The system lets go of it however the process ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        require(
            wait,
            f"{what} is in use by a command that is still running. Let that finish, or choose "
            "another output_dir.",
        )
        log.info("Waiting for another command to finish with %s", what)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@dataclass(frozen=True)
class OutputFolder:
    path: Path

    outputs: ClassVar[tuple[str, ...]] = ()
    """The files and subfolders that hold results."""
    pictures: ClassVar[tuple[str, ...]] = ()
    """Further subfolders that it writes to."""
    marker: ClassVar[str] = ""
    """A key that the settings of this kind of folder have, and those of no other."""

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        """Be the only command that writes here, and clear away what a killed one left."""
        with locked(self.path / ".lock", str(self.path), wait):
            remove_partials(self.path)
            for name in (*self.outputs, *self.pictures):
                remove_partials(self.path / name, recursive=True)
            yield

    def claim(self, settings: dict[str, Any]) -> None:
        """Mark the locked folder as these settings' own. Refuse it if it holds others' results."""
        taken = [name for name in self.outputs if (self.path / name).exists()]
        stored = (self.intact(SETTINGS_FILE) or {}).get("settings")
        require(
            stored is None or self.marker in stored,
            f"Training and evaluation cannot share {self.path}. Choose another output_dir.",
        )
        if taken and stored is None and not self.was_made_with(settings):
            raise RestoreError(
                f"{self.path} already holds {taken[0]}, and no readable {SETTINGS_FILE} says that "
                "this command wrote it. Choose another output_dir, or move that folder away."
            )
        if taken and stored and (changes := list(differences(stored, settings))):
            raise RestoreError(
                f"{self.path} holds results with other settings or code "
                f"({'; '.join(changes[:2])}). Choose another output_dir."
            )
        if stored != settings:
            self.write(SETTINGS_FILE, {"settings": settings})

    def was_made_with(self, settings: dict[str, Any]) -> bool:
        """Whether the results themselves show it, for when the settings file is lost."""
        return False

    def settings(self) -> dict[str, Any]:
        return self.needed(SETTINGS_FILE)["settings"]

    def write(self, name: str, content: dict[str, Any]) -> None:
        write_json(self.path / name, {"format": FORMAT, **content})

    def intact(self, name: str) -> dict[str, Any] | None:
        """A JSON file's content, or None if it is missing or damaged."""
        path = self.path / name
        try:
            stored = read_json(path)
            newer = stored["format"] > FORMAT
        except FileNotFoundError, ValueError, KeyError, TypeError:
            return None
        require(
            not newer, f"{path} has format {stored['format']}. Upgrade subspace-restore to read it."
        )
        return stored

    def needed(self, name: str) -> dict[str, Any]:
        if (stored := self.intact(name)) is None:
            raise self.damaged(self.path / name)
        return stored

    def damaged(self, path: Path) -> RestoreError:
        return RestoreError(
            f"{path} is {'damaged' if path.exists() else 'missing'}. Repeat the command that "
            f"wrote it, or move {self.path} away."
        )


def output_home(config: dict[str, Any]) -> Path:
    """The job's folder if the user named one, and else the folder that will hold it."""
    return Path(str(config["output_dir"] or "outputs")).expanduser()


def flatten(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in settings.items():
        flat.update(
            flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def differences(stored: dict[str, Any], wanted: dict[str, Any]) -> Iterator[str]:
    """Names first and digests of code last, since those tell the user most and least."""
    old, new = flatten(stored), flatten(wanted)
    keys = old.keys() | new.keys()
    for key in sorted(keys, key=lambda k: (not k.endswith("name"), k.endswith("code"), k)):
        if old.get(key) != new.get(key):
            yield f"{key} was {old.get(key)}, is now {new.get(key)}"

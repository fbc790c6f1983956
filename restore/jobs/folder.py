"""An output folder that remembers its settings, so that a repeated command can resume in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from restore.errors import RestoreError, first_line, require
from restore.files.atomic import read_json, write_json

FORMAT = 1


@dataclass(frozen=True)
class OutputFolder:
    path: Path

    def claim(self, settings: dict[str, Any], outputs: Sequence[str]) -> None:
        """Mark the folder as these settings' own. Refuse it if `outputs` there came from others."""
        taken = [name for name in outputs if (self.path / name).exists()]
        stored = self.settings()
        require(
            stored is None or ("sampler" in stored) == ("sampler" in settings),
            f"Training and evaluation cannot share {self.path}. Choose another output_dir.",
        )
        if stored is None and taken:
            raise RestoreError(
                f"{self.path} already holds {taken[0]}, which this command did not write. "
                "Choose another output_dir."
            )
        if taken and stored and (changes := list(differences(stored, settings))):
            raise RestoreError(
                f"{self.path} holds results with other settings ({'; '.join(changes[:2])}). "
                "Choose another output_dir."
            )
        if stored != settings:
            self.write("settings.json", {"settings": settings})

    def settings(self) -> dict[str, Any] | None:
        stored = self.read("settings.json")
        return stored["settings"] if stored else None

    def write(self, name: str, content: dict[str, Any]) -> None:
        write_json(self.path / name, {"format": FORMAT, **content})

    def read(self, name: str) -> dict[str, Any] | None:
        path = self.path / name
        if not path.is_file():
            return None
        try:
            stored = read_json(path)
            version = stored["format"]
        except (ValueError, KeyError, TypeError) as error:
            raise RestoreError(
                f"{path} is damaged or not ours ({first_line(error)}). "
                "Move it away and repeat the run."
            ) from error
        require(
            version <= FORMAT, f"{path} has format {version}. Upgrade subspace-restore to read it."
        )
        return stored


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
    old, new = flatten(stored), flatten(wanted)
    for key in sorted(old.keys() | new.keys(), key=lambda key: (not key.endswith("name"), key)):
        if old.get(key) != new.get(key):
            yield f"{key} was {old.get(key)}, is now {new.get(key)}"

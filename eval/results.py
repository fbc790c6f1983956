"""An evaluation's folder. Its records are the source of every summary and table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from eval.metrics.fidelity import Pixels
from restore.errors import require
from restore.files.digests import json_digest
from restore.jobs.folder import OutputFolder

IMAGE_KINDS = ("truth", "measured", "restored")
PICTURE_FOLDERS = (*IMAGE_KINDS, "samples", "uncertainty", "trajectory", "kernels")
SUMMARY_FILE = "summary.json"

Record = dict[str, Any]


class ResultFolder(OutputFolder):
    outputs = ("records", *PICTURE_FOLDERS, SUMMARY_FILE, "grid.png")
    marker = "sampler"

    def was_made_with(self, settings: dict[str, Any]) -> bool:
        records = filter(None, map(self.record, self.recorded_names()))
        return {record.get("settings") for record in records} == {settings_digest(settings)}

    def summary(self) -> dict[str, Any]:
        return self.needed(SUMMARY_FILE)

    def write_summary(self, summary: dict[str, Any]) -> None:
        self.write(SUMMARY_FILE, summary)

    def record(self, name: str) -> Record | None:
        return self.intact(f"records/{name}.json")

    def records(self, names: list[str]) -> list[Record]:
        return [self.needed(f"records/{name}.json") for name in names]

    def recorded_names(self) -> list[str]:
        return sorted(path.stem for path in (self.path / "records").glob("*.json"))

    def write_record(self, record: Record) -> None:
        self.write(f"records/{record['name']}.json", record)

    def forget_record(self, name: str) -> None:
        """Before its pictures are replaced: a record must never vouch for others than it scored."""
        (self.path / "records" / f"{name}.json").unlink(missing_ok=True)

    def is_finished(self, name: str, kinds: Sequence[str]) -> bool:
        """Whether the record and the pictures of these kinds are all there and whole."""
        return self.record(name) is not None and all(_is_whole(self.image(k, name)) for k in kinds)

    def image(self, kind: str, name: str) -> Path:
        return self.path / kind / f"{name}.png"

    def pixels(self, kind: str, name: str) -> Pixels:
        try:
            with Image.open(self.image(kind, name)) as image:
                return np.array(image)
        except (OSError, SyntaxError) as error:
            raise self.damaged(self.image(kind, name)) from error


def settings_digest(settings: dict[str, Any]) -> str:
    return json_digest(settings)[:16]


def _is_whole(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            image.verify()
    except OSError, SyntaxError:
        return False
    return True


def finished_runs(places: list[Path]) -> list[ResultFolder]:
    """The runs at or below `places` that have a summary."""
    for place in places:
        require(
            place.is_dir(), f"There is no folder {place}. Pass a run's or a sweep's output_dir."
        )
    folders = {path.parent.resolve() for place in places for path in place.rglob(SUMMARY_FILE)}
    runs = [ResultFolder(path) for path in sorted(folders) if (path / "records").is_dir()]
    require(
        runs, f"No finished run is in {', '.join(map(str, places))}. Run `python -m eval` first."
    )
    return runs

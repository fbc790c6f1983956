"""An evaluation's folder. Its records are the source of every summary and table."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from eval.metrics.fidelity import Pixels
from restore.errors import require
from restore.jobs.folder import OutputFolder

IMAGE_KINDS = ("truth", "measured", "restored")
OUTPUTS = (
    "records",
    *IMAGE_KINDS,
    "samples",
    "uncertainty",
    "trajectory",
    "summary.json",
    "grid.png",
)

Record = dict[str, Any]


class ResultFolder(OutputFolder):
    def summary(self) -> dict[str, Any] | None:
        return self.read("summary.json")

    def write_summary(self, summary: dict[str, Any]) -> None:
        self.write("summary.json", summary)

    def record(self, name: str) -> Record | None:
        return self.read(f"records/{name}.json")

    def records(self, names: list[str]) -> list[Record]:
        records = [self.record(name) for name in names]
        require(all(records), f"{self.path} has lost some of its records. Repeat its command.")
        return [record for record in records if record]

    def recorded_names(self) -> list[str]:
        return sorted(path.stem for path in (self.path / "records").glob("*.json"))

    def write_record(self, record: Record) -> None:
        self.write(f"records/{record['name']}.json", record)

    def is_finished(self, name: str) -> bool:
        """The record is written last, so it vouches for the images unless they were deleted."""
        return self.record(name) is not None and all(
            self.image(k, name).is_file() for k in IMAGE_KINDS
        )

    def image(self, kind: str, name: str) -> Path:
        return self.path / kind / f"{name}.png"

    def pixels(self, kind: str, name: str) -> Pixels:
        with Image.open(self.image(kind, name)) as image:
            return np.array(image)


def finished_runs(places: list[Path]) -> list[ResultFolder]:
    """The runs at or below `places` that have a summary."""
    for place in places:
        require(
            place.is_dir(), f"There is no folder {place}. Pass a run's or a sweep's output_dir."
        )
    folders = {path.parent.resolve() for place in places for path in place.rglob("summary.json")}
    runs = [ResultFolder(path) for path in sorted(folders) if (path / "records").is_dir()]
    require(
        runs, f"No finished run is in {', '.join(map(str, places))}. Run `python -m eval` first."
    )
    return runs

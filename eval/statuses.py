"""Which sweep a job belongs to, and how each job ended. Importing this is quick."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from restore.files.digests import json_digest
from restore.jobs.folder import OutputFolder

STATUS_FOLDER = "jobs"
MAY_CHANGE = re.compile(
    r"[+~]*(wandb|metrics|trajectory|dataset\.limit|engine\.(?!name\b|precision\b)\w+)\b"
)
"""Options that a repeated command may change and still resume."""


@dataclass(frozen=True)
class Sweep:
    folder: Path
    name: str = "sweep"
    """Tells its statuses from those of other sweeps in the folder."""
    varied: tuple[str, ...] = ()
    """The options of `MAY_CHANGE` that it gives several values."""
    finished: list[str] = field(default_factory=list, compare=False)
    """The names of the result folders that the present job has finished."""

    def note(self, number: int, overrides: list[str], status: str, reason: str = "") -> None:
        entry = {"status": status, "reason": reason, "overrides": overrides}
        entry["folders"] = self.finished
        OutputFolder(self.folder).write(
            f"{STATUS_FOLDER}/{self.name}.{number:04}.status.json", entry
        )

    def forget_statuses(self) -> None:
        for path in _status_files(self.folder)[self.name]:
            path.unlink(missing_ok=True)


@dataclass(frozen=True)
class Unfinished:
    sweep: str
    status: str
    name: str
    reason: str

    def __str__(self) -> str:
        return f"{self.status}: {self.name}: {self.reason}"


def sweep_name(deciding: list[str]) -> str:
    """The same overrides always give the same name, so that repeating a command resumes."""
    title = next((o.split("=")[1] for o in deciding if o.startswith("experiment=")), "sweep")
    return re.sub(r"[^\w.-]+", "_", title) + "-" + json_digest(sorted(deciding))[:8]


def unfinished_jobs(folder: Path) -> list[Unfinished]:
    """The skipped and failed jobs, each named by the overrides that set it apart in its sweep."""
    found = []
    for sweep, paths in _status_files(folder).items():
        read = {path: OutputFolder(path.parent).intact(path.name) for path in paths}
        jobs = [job for job in read.values() if job]
        for path, job in read.items():
            if job is None:
                found.append(Unfinished(sweep, "unknown", str(path), "damaged. Repeat the sweep."))
            elif job["status"] != "done":
                own = [o for o in job["overrides"] if any(o not in j["overrides"] for j in jobs)]
                name = " ".join(own or job["overrides"])
                found.append(Unfinished(sweep, job["status"], name, job["reason"]))
    return found


def current_folders(folder: Path) -> set[str]:
    """The results of each sweep's latest run. Any others are from earlier code or commands."""
    paths = (path for paths in _status_files(folder).values() for path in paths)
    jobs = (OutputFolder(path.parent).intact(path.name) or {} for path in paths)
    return {name for job in jobs for name in job.get("folders", [])}


def _status_files(folder: Path) -> dict[str, list[Path]]:
    """By sweep. A file with a number alone for a name is from a folder that could hold one only."""
    files = defaultdict(list)
    for path in sorted((folder / STATUS_FOLDER).glob("*.status.json")):
        files[path.name.removesuffix(".status.json").rpartition(".")[0]].append(path)
    return files

"""Sweeps: one folder, a status for each job, and a report at the end. Importing this is quick."""

import logging
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from restore.config.cli import USER_ERRORS, describe, short_errors
from restore.errors import UnsupportedError
from restore.files.atomic import check_writable, read_json, write_json
from restore.files.digests import json_digest
from restore.jobs.processes import join_processes

log = logging.getLogger(__name__)

STATUS_FOLDER = "jobs"
MAY_CHANGE = re.compile(
    r"[+~]*(wandb|metrics|trajectory|dataset\.limit|engine\.(batch_size|device|compile|cuda_graphs))\b"
)


def sweep_folder(output_dir: str | None, overrides: list[str]) -> str:
    """The same command always leads to the same folder, so that repeating it resumes."""
    if output_dir:
        return str(Path(str(output_dir)).expanduser())
    deciding = sorted(override for override in overrides if not MAY_CHANGE.match(override))
    name = next((o.split("=")[1] for o in deciding if o.startswith("experiment=")), "sweep")
    return f"outputs/{name}-{json_digest(deciding)[:8]}"


# Hydra hands the cache on to each job, whose own overrides would give another name.
OmegaConf.register_new_resolver("sweep_folder", sweep_folder, use_cache=True, replace=True)


def run_in_sweep(
    folder: Path, number: int, overrides: list[str], work: Callable[[], float]
) -> float:
    """Do one job and note how it ended. Its failure does not stop the others."""
    value, status, reason = float("nan"), "done", ""
    try:
        value = work()
    except Exception as error:
        status, reason = (
            "skipped" if isinstance(error, UnsupportedError) else "failed",
            describe(error),
        )
        log.warning(
            "Job %d %s: %s", number, status, reason, exc_info=not isinstance(error, USER_ERRORS)
        )
    if join_processes().rank == 0:
        entry = {"format": 1, "status": status, "reason": reason, "overrides": overrides}
        write_json(folder / STATUS_FOLDER / f"{number:04}.status.json", entry)
    return value


def unfinished_jobs(folder: Path) -> list[dict[str, Any]]:
    """The skipped and failed jobs of the last sweep, each with the overrides that set it apart."""
    jobs = [read_json(path) for path in sorted((folder / STATUS_FOLDER).glob("*.status.json"))]
    for job in jobs:
        own = [o for o in job["overrides"] if any(o not in other["overrides"] for other in jobs)]
        job["name"] = " ".join(own or job["overrides"])
    return [job for job in jobs if job["status"] != "done"]


class ReportSweep(Callback):
    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        with short_errors():
            folder = Path(config.hydra.sweep.dir)
            check_writable(folder)
            if join_processes().rank == 0:
                for stale in (folder / STATUS_FOLDER).glob("*.status.json"):
                    stale.unlink(missing_ok=True)

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        if join_processes().rank:
            return
        from eval.report.cli import report

        folder = Path(config.hydra.sweep.dir)
        jobs = unfinished_jobs(folder)
        for job in jobs:
            print(f"{job['status']}: {job['name']}: {job['reason']}", file=sys.stderr)
        with short_errors():
            report([folder])
        if failed := sum(job["status"] == "failed" for job in jobs):
            sys.exit(
                f"error: {failed} of the sweep's jobs failed. The others' results are in {folder}."
            )

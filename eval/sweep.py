"""Sweeps under Hydra: one folder, a status for each job, and a report at the end.

Importing this is quick.
"""

import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

from hydra.core.utils import JobReturn, JobStatus
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from eval.statuses import (
    MAY_CHANGE,
    STATUS_FOLDER,
    Sweep,
    current_folders,
    sweep_name,
    unfinished_jobs,
)
from restore.config.cli import describe, short_errors
from restore.config.objects import USER_ERRORS
from restore.config.shared import as_typed
from restore.config.sweeps import several_valued, sweep_overrides, swept_options
from restore.errors import UnsupportedError, first_line
from restore.files.atomic import check_writable, remove_partials
from restore.jobs.folder import locked
from restore.jobs.processes import join_processes

log = logging.getLogger(__name__)

_during_sweep = ExitStack()
"""Not part of the callback, which a launcher pickles for each job."""


def _name(overrides: list[str]) -> str:
    typed = as_typed(overrides)
    return sweep_name([o for o in typed if not MAY_CHANGE.match(o) or several_valued([o])])


def sweep_folder(output_dir: str | None, overrides: list[str]) -> str:
    return str(Path(str(output_dir)).expanduser()) if output_dir else f"outputs/{_name(overrides)}"


# Hydra hands the cache on to each job, whose own overrides have one value for each option.
OmegaConf.register_new_resolver("sweep_folder", sweep_folder, use_cache=True, replace=True)


def current_sweep(hydra: Any) -> Sweep:
    """From Hydra's own config: the sweep's, or that of any of its jobs."""
    varied = tuple(
        key
        for key in swept_options(hydra)
        if MAY_CHANGE.match(key) and not key.startswith(("wandb", "metrics"))
    )
    return Sweep(Path(hydra.sweep.dir), _name(sweep_overrides(hydra)), varied)


def run_in_sweep(
    sweep: Sweep, number: int, overrides: list[str], work: Callable[[], float]
) -> float:
    """Do one job and note how it ended. Its failure does not stop the others."""
    value, status, reason = float("nan"), "done", ""
    try:
        value = work()
    except Exception as error:
        status = "skipped" if isinstance(error, UnsupportedError) else "failed"
        reason = describe(error)
        log.warning(
            "Job %d %s: %s", number, status, reason, exc_info=not isinstance(error, USER_ERRORS)
        )
    if join_processes().rank == 0:
        sweep.note(number, overrides, status, reason)
    return value


class ReportSweep(Callback):
    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        with short_errors(), join_processes().together():
            sweep = current_sweep(config.hydra)
            check_writable(sweep.folder)
            if join_processes().rank == 0:
                statuses = sweep.folder / STATUS_FOLDER
                lock = locked(statuses / f".{sweep.name}.lock", str(sweep.folder))
                _during_sweep.enter_context(lock)
                remove_partials(statuses, shared=True)
                sweep.forget_statuses()
            if "submitit" in config.hydra.launcher._target_:
                _during_sweep.enter_context(_surviving_kills(sweep))

    def on_multirun_end(self, config: DictConfig, **kwargs: Any) -> None:
        if join_processes().rank:
            return
        from eval.report.cli import report

        sweep = current_sweep(config.hydra)
        with _during_sweep, short_errors():
            jobs = [job for job in unfinished_jobs(sweep.folder) if job.sweep == sweep.name]
            for job in jobs:
                print(job, file=sys.stderr)
            report([sweep.folder], only=current_folders(sweep.folder))
        if failed := sum(job.status == "failed" for job in jobs):
            sys.exit(
                f"error: {failed} of the sweep's jobs failed. The others' results are in "
                f"{sweep.folder}."
            )


def _surviving_kills(sweep: Sweep) -> Any:
    """The submitit launcher gives up on all jobs when one leaves no result, and has no hook there."""
    from submitit import Job
    from submitit.core.utils import UncompletedJobError

    wait_for = Job.results

    def results(job: Any) -> list[Any]:
        try:
            return wait_for(job)
        except UncompletedJobError as error:
            overrides, _, number, *_ = job.submission().args
            reason = f"It was killed: {first_line(error)} See {job.paths.stderr}."
            sweep.note(number, overrides, "failed", reason)
            return [JobReturn(overrides, status=JobStatus.COMPLETED, _return_value=float("nan"))]

    return patch.object(Job, "results", results)

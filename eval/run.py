"""One evaluation job, from its config to its summary."""

import logging
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from eval.job import Job, prepare
from eval.metrics import describe_scores
from eval.restoring import restore_items
from eval.scoring import score, totals
from restore.config.cli import describe
from restore.config.options import Folders
from restore.errors import RestoreError, UnsupportedError, require
from restore.files.images import write_png
from restore.jobs.pictures import grid
from restore.jobs.processes import Processes, join_processes
from restore.jobs.tracking import tracked

log = logging.getLogger(__name__)


def evaluate(
    config: dict[str, Any], sweep_folder: Path | None = None, folders: Folders = ()
) -> dict[str, Any] | None:
    """Finish what the job's folder lacks. The first process returns the summary; others, None."""
    processes = join_processes()
    wandb = config["wandb"] | ({"mode": "disabled"} if processes.rank else {})
    wandb["group"] = wandb["group"] or (sweep_folder and sweep_folder.name)
    try:
        with _together(processes):
            job = prepare(config, sweep_folder, processes, folders)
    except Exception as error:
        if sweep_folder is None or isinstance(error, UnsupportedError):
            raise
        with tracked(wandb, sweep_folder, config=config):  # A sweep's group shows its failures too.
            raise

    home = sweep_folder or job.folder.path
    with tracked(wandb, home, config=job.config, name=job.folder.path.name, tags=job.labels) as run:
        share = job.items[processes.rank :: processes.count]
        missing = [item for item in share if not job.folder.is_finished(item.name)]
        log.info("%s: %d of %d images to restore", job.title, len(missing), len(share))
        with _together(processes):
            failures = restore_items(job, missing, show_progress=processes.rank == 0)
            require(
                not failures,
                f"Sampling failed: {'; '.join(failures[:5])}. Lower the sampler's step size or "
                "guidance. Any other images were saved.",
            )
        if processes.rank:
            return None
        summary = _summarize(job)
        if run:
            _log_results(run, job, summary)
    _print_results(job, summary)
    return summary


@contextmanager
def _together(processes: Processes) -> Iterator[None]:
    """All processes leave the block at once, and all fail if one does."""
    try:
        yield
    except Exception as error:
        processes.share(describe(error))
        raise
    if messages := processes.share(None):
        raise RestoreError(messages[0])


def _summarize(job: Job) -> dict[str, Any]:
    names = [item.name for item in job.items]
    quality = score(job.folder, names, job.config["metrics"]["names"], job.engine.device)
    records = job.folder.records(names)
    write_png(job.folder.path / "grid.png", grid(job.folder, records, job.title))
    packages = {name: version(name) for name in ("subspace-restore", "torch", "numpy", "pillow")}
    summary = {
        "images": len(names),
        "labels": job.labels,
        **quality,
        **totals(records),
        "weights_digest": job.engine.prior.digest,
        "versions": {"python": platform.python_version(), **packages},
        "config": job.config,
        "names": names,
    }
    job.folder.write_summary(summary)
    return summary


def _log_results(run: Any, job: Job, summary: dict[str, Any]) -> None:
    import wandb

    columns = [*summary["confidence_intervals"]]
    table = wandb.Table(columns=["name", *columns, "seconds"])
    for record in job.folder.records(summary["names"]):
        table.add_data(record["name"], *(record["metrics"][c] for c in columns), record["seconds"])
    costs = {key: summary[key] for key in ("seconds_per_image", "network_calls", "peak_memory_mb")}
    picture = wandb.Image(str(job.folder.path / "grid.png"))
    run.log({**summary["metrics"], **costs, "per_image": table, "grid": picture})


def _print_results(job: Job, summary: dict[str, Any]) -> None:
    scores = describe_scores(summary["metrics"])
    print(
        f"{job.title}\n"
        f"  {scores} over {summary['images']} images (input: PSNR {summary['input_psnr']:.4g})\n"
        f"  {summary['seconds_per_image']:.3g} s and {summary['network_calls']:g} network calls "
        f"an image on {summary['device']}\n"
        f"  {job.folder.path / 'grid.png'}"
    )

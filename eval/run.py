"""One evaluation job, from its config to its summary."""

import logging
import platform
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any

from eval.job import Job, prepare
from eval.metrics import describe_scores
from eval.pictures import grid
from eval.restoring import restore_items
from eval.scoring import score, totals
from eval.statuses import Sweep
from restore.config.options import Folders
from restore.engine.process import tune_process
from restore.errors import UnsupportedError, require
from restore.files.images import write_png
from restore.jobs.processes import Processes, join_processes
from restore.jobs.tracking import check_tracking, tracked

log = logging.getLogger(__name__)


def evaluate(
    config: dict[str, Any],
    sweep: Sweep | None = None,
    folders: Folders = (),
    overrides: Sequence[str] = (),
) -> dict[str, Any] | None:
    """Finish what the job's folder lacks. The first process returns the summary; others, None."""
    tune_process()
    processes = join_processes()
    wandb = config["wandb"] | ({"mode": "disabled"} if processes.rank else {})
    wandb["group"] = wandb["group"] or (sweep and sweep.folder.name)
    with ExitStack() as held:
        try:
            with processes.together():
                job = prepare(config, sweep, processes, folders, overrides)
                if processes.rank == 0:  # In a sweep, only the same job can be using its folder.
                    held.enter_context(job.claimed(wait=sweep is not None))
        except Exception as error:
            if sweep is None or isinstance(error, UnsupportedError):
                raise
            check_tracking(wandb)
            with tracked(wandb, sweep.folder, config=config):  # Its group shows failures too.
                raise

        home, name = (sweep.folder if sweep else job.folder.path), job.folder.path.name
        with tracked(wandb, home, config=job.config, name=name, tags=_tags(job)) as run:
            redone = _restore_share(job, processes)
            if processes.rank:
                return None
            summary = _summarize(job, redone)
            if sweep:
                sweep.finished.append(name)
            if run:
                _log_results(run, job, summary)
    _print_results(job, summary)
    return summary


def _tags(job: Job) -> list[str]:
    return [label[:64] for label in job.labels]  # W&B refuses longer ones.


def _restore_share(job: Job, processes: Processes) -> bool:
    """Returns whether any process had an image to restore."""
    share = job.items[processes.rank :: processes.count]
    with processes.together():
        missing = [item for item in share if not job.is_finished(item)]
        log.info("%s: %d of %d images to restore", job.title, len(missing), len(share))
        failures = restore_items(job, missing, show_progress=processes.rank == 0)
        require(
            not failures,
            f"Sampling failed: {'; '.join(failures[:5])}. Lower the sampler's step size or "
            "guidance. Any other images were saved.",
        )
    return bool(processes.share("redone" if missing else None))


def _summarize(job: Job, redone: bool) -> dict[str, Any]:
    names = [item.name for item in job.items]
    metrics = job.config["metrics"]["names"]
    quality = score(job.folder, names, metrics, job.own_metrics, job.engine.device, redone)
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
    scores = describe_scores(summary)
    print(
        f"{job.title}\n"
        f"  {scores} over {summary['images']} images (input: PSNR {summary['input_psnr']:.4g})\n"
        f"  {summary['seconds_per_image']:.3g} s and {summary['network_calls']:g} network calls "
        f"an image on {summary['device']}\n"
        f"  {job.folder.path / 'grid.png'}"
    )
    if "kernel_similarity" in summary:
        print(
            f"  The estimated kernels' similarity to the true ones: {summary['kernel_similarity']:.3f}"
        )
    if "draw_metrics" in summary:
        print(
            f"  That is the samples' mean. One draw: {describe_scores(summary, 'draw_metrics')}. "
            f"The draw of least residual: {describe_scores(summary, 'chosen_draw_metrics')}"
        )
    for name, reason in summary["dropped_speedups"].items():
        print(f"  ran without {name}, since {reason}")

"""One search, from its config to its entry in the preset."""

import logging
import math
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial

from eval.identity import run_name
from eval.job import Job, prepare
from eval.likeness import thumbnail
from eval.metrics import METRICS, Metric
from eval.preset import Case, Preset, Winner
from eval.restoring import as_saved, restored_batches
from eval.scoring import per_image_metrics
from eval.tune.images import tuning_files, write_crops
from eval.tune.space import Space
from eval.tune.study import Search
from restore.config.checks import require_count, require_keys
from restore.config.objects import create
from restore.config.options import Folders
from restore.config.presets import Situation
from restore.engine.process import tune_process
from restore.errors import require
from restore.files.atomic import check_writable
from restore.jobs.datasets import Dataset
from restore.jobs.folder import SETTINGS_FILE, OutputFolder, locked
from restore.jobs.processes import join_processes

log = logging.getLogger(__name__)

UNTRACKED = {"mode": "disabled", "project": None, "entity": None, "group": None}


@dataclass(frozen=True)
class Tuning:
    """The options under `tuning`; conf/tune.yaml explains them."""

    name: str
    root: Any
    images: int
    crop: int | None
    trials: int
    metric: str

    def __post_init__(self) -> None:
        require(
            isinstance(self.name, str) and self.name.replace("-", "_").isidentifier(),
            f"tuning.name must be a word, such as tuned; it is {self.name}.",
        )
        require_count("tuning.images", self.images)
        require_count("tuning.trials", self.trials, most=1000)
        if self.crop is not None:
            require_count("tuning.crop", self.crop, least=8)
        require(self.metric != "fid", "FID scores no single image. Choose another tuning.metric.")


def tune(config: dict[str, Any], overrides: Sequence[str] = (), folders: Folders = ()) -> None:
    """Finish what the search lacks. The process that ends its last trial writes the preset."""
    tune_process()
    config = dict(config)
    require_keys(options := config.pop("tuning"), [f.name for f in fields(Tuning)], "tuning")
    tuning, declared, sampler = Tuning(**options), config.pop("space", None), config["sampler"]
    require(
        declared,
        f"{sampler.get('name')} declares no search space. Write one in your --config-dir, as "
        "space/NAME.yaml beside sampler/NAME.yaml: `weight: {low: 0.1, high: 10.0, log: true}`.",
    )
    situation = Situation.of(config, "eval", folders)
    dataset = Dataset.of(situation.resolve(config["dataset"]))
    paths = tuning_files(tuning.root, tuning.images, dataset)
    images = {f"{number}: {path.name}": thumbnail(path) for number, path in enumerate(paths)}
    empty = Preset(tuning.name, {"metric": tuning.metric, "crop": tuning.crop, "images": images})
    empty.check_apart_from(dataset.files("test")[: dataset.limit])
    home = Path(str(folders[0]).removeprefix("file://")) if folders else Path()
    file = home / "preset" / f"{tuning.name}.yaml"
    check_writable(file.parent)
    _opened(file, empty)

    with tempfile.TemporaryDirectory() as crops:
        write_crops(paths, dataset.size, tuning.crop, Path(crops))
        job = _job(config, situation, Path(crops), tuning)
        present = _present_settings(job)
        space = Space.of(
            replace(situation, family=job.engine.prior.family).resolve(declared),
            present,
            lambda settings: create(job.config["sampler"] | settings),
        )
        share = tuning.crop / dataset.size if tuning.crop and dataset.size else 1
        trials = _search(job, space, tuning, share, Path(str(config["output_dir"])).expanduser())
    if trials is None:
        log.info("%s: another process has the last trials, and will write the preset.", job.title)
        return
    case = Case.of(job.config | {"dataset": asdict(dataset)}, overrides)
    winner = _winner(case, trials, space, _metric(job, tuning))
    with locked(file.with_name(".lock"), str(file), wait=True):
        (preset := _opened(file, empty).adding(winner)).write(file)
    _print_results(job, winner, preset, _metric(job, tuning), home)


def _opened(file: Path, empty: Preset) -> Preset:
    preset = Preset.read(file) if file.exists() else empty
    changed = [key for key, value in empty.terms.items() if preset.terms.get(key) != value]
    require(
        not changed,
        f"The searches in {file} had other {' and '.join(changed)}, and all of a preset's must have "
        "the same. Choose another tuning.name, or delete that file.",
    )
    return preset


def _job(config: dict[str, Any], situation: Situation, crops: Path, tuning: Tuning) -> Job:
    """The evaluation of the present settings on the crops. Tables go by the test data set's name."""
    own = {
        "dataset": {"name": "folder", "root": str(crops), "limit": None, "size": None},
        "metrics": config["metrics"] | {"names": [tuning.metric]},
        "trajectory": False,
        "wandb": UNTRACKED,
    }
    return prepare(config | own, None, join_processes(), situation.folders, situation=situation)


def _present_settings(job: Job) -> dict[str, Any]:
    settings = vars(job.sampler) | job.config["sampler"]
    return {key: value for key, value in settings.items() if key not in ("name", "_target_")}


def _metric(job: Job, tuning: Tuning) -> Metric:
    own = job.own_metrics.get(tuning.metric)
    return own.shown if own else METRICS[tuning.metric]


def _search(
    job: Job, space: Space, tuning: Tuning, share: float, parent: Path
) -> list[FrozenTrial] | None:
    metric = _metric(job, tuning)
    scorer = per_image_metrics(job.engine.device, job.own_metrics)[tuning.metric]
    settings = job.settings | {
        "images": [item.digest for item in job.items],
        "metric": [tuning.metric, metric.higher_is_better, metric.code],
        "space": {key: asdict(axis) for key, axis in space.axes.items()},
        "crop_share": share,
    }
    folder = OutputFolder(parent / run_name(settings, None))
    folder.write(SETTINGS_FILE, {"settings": settings})
    log.info("%s: %d trials in %s", job.title, tuning.trials, folder.path)

    def objective(tried: dict[str, Any]) -> float | None:
        sampler, scores = create(job.config["sampler"] | space.on_crops(tried, share)), []
        for _, results in restored_batches(
            replace(job, sampler=sampler), job.items, lambda _: None
        ):
            for failure, _record, pictures in results:
                if failure:
                    log.info("  %s: %s", _listed(tried), failure)
                    return None
                pair = (np.array(as_saved(pictures[kind])) for kind in ("truth", "restored"))
                scores.append(scorer(*pair))
        log.info("  %s: %s %.5g", _listed(tried), metric.label, fmean(scores))
        return fmean(scores)

    search = Search(folder.path, space, metric.higher_is_better, job.config["seed"])
    return search.run(tuning.trials, objective)


def _winner(case: Case, trials: list[FrozenTrial], space: Space, metric: Metric) -> Winner:
    scores = [trial.values[0] for trial in trials]
    best = scores.index(max(scores) if metric.higher_is_better else min(scores))
    require(
        math.isfinite(scores[best]),
        f"{case.sampler} diverged in every trial on {case.task}. Move its space to smaller steps.",
    )
    settings, before = trials[best].params, scores[0] if math.isfinite(scores[0]) else None
    return Winner(case, settings, len(trials), scores[best], before, list(space.edges(settings)))


def _listed(settings: dict[str, Any]) -> str:
    return " ".join(
        f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in settings.items()
    )


def _print_results(job: Job, winner: Winner, preset: Preset, metric: Metric, home: Path) -> None:
    before = "diverged" if winner.score_before is None else f"{winner.score_before:.4g}"
    print(
        f"{job.title}\n"
        f"  {_listed(winner.settings)}: {metric.label} {winner.score:.4g} (before: {before})\n"
        f"  To use it: python -m eval --config-dir {home} preset={preset.name}",
        flush=True,
    )
    for key in winner.on_edge:
        log.warning(
            "warning: the best %s is at an end of its range, and a better one may lie beyond. "
            "Widen space.%s and search again.",
            *(key, key),
        )
    if len({each.trials for each in preset.winners}) > 1:
        log.warning("warning: the preset's searches had unequal budgets, which tables will say.")

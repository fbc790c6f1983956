"""Turning a config into a job that is ready to run. Everything that can be refused is refused here."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from eval.blind import BLURS, estimator_digest
from eval.engines import engine_for
from eval.identity import deciding_settings, problem_of, run_name
from eval.measurement import Item, Task
from eval.metrics.own import OwnMetric, own_metrics
from eval.preset import Case, Preset
from eval.results import IMAGE_KINDS, ResultFolder
from eval.scoring import check_metrics
from eval.statuses import Sweep
from restore.config.checks import require_count, require_flag, require_keys
from restore.config.cli import option_errors
from restore.config.objects import create, made_by
from restore.config.options import Folders, read_option
from restore.config.presets import Situation
from restore.engine import Engine, EngineSettings
from restore.engine.devices import pick_device
from restore.errors import UnsupportedError, require
from restore.files.atomic import check_writable
from restore.files.images import unique_names
from restore.jobs.datasets import Dataset
from restore.jobs.folder import output_home
from restore.jobs.identity import is_own
from restore.jobs.processes import Processes
from restore.jobs.tracking import check_tracking
from restore.operators import Operator
from restore.photo.blind.estimate import LEAST_SIDE
from restore.priors import Prior
from restore.samplers import Sampler
from restore.schedule import usable_scale

GROUPS = ("dataset", "task", "operator", "noise", "sampler", "prior", "metrics", "engine", "wandb")
OPTIONS = ("seed", "samples", "trajectory", "output_dir")
MAX_SAMPLES = 10_000


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]
    settings: dict[str, Any]
    """Those that decide the results."""
    items: list[Item]
    all_names: list[str]
    """Of the data set's images, whatever its limit."""
    task: Task
    sampler: Sampler
    engine: Engine
    folder: ResultFolder
    own_metrics: dict[str, OwnMetric]
    tuning_caveats: list[str]

    @property
    def labels(self) -> list[str]:
        """Caveats that go wherever the job's results are shown."""
        prior, wanted = self.engine.prior, set(self.config["sampler"].get("scales") or [1])
        used = {usable_scale(scale, prior.scales) for scale in wanted}
        labels = ["random weights: timing only"] if prior.untrained else []
        name, weights = self.config["prior"]["name"], self.config["prior"].get("weights")
        if isinstance(weights, str) and name != "checkpoint" and not prior.untrained:
            labels.append(f"weights from {Path(weights).name}")
        if used != wanted:
            labels.append("full size only" if used == {1} else f"scales {sorted(used)} only")
        if self.sampler.unrolled:
            labels.append("trained through its operators")
        return [*labels, *self.tuning_caveats]

    @property
    def title(self) -> str:
        sampler, prior = (self.config[group]["name"] for group in ("sampler", "prior"))
        problem = problem_of(self.settings)
        caveats = "".join(f" ({label})" for label in self.labels)
        return f"{sampler} on {problem}, prior {prior}{caveats}"

    def is_finished(self, item: Item) -> bool:
        kinds = [*IMAGE_KINDS, *(["trajectory"] if self.config["trajectory"] else [])]
        kinds += ["kernels"] * self.task.blind
        if (samples := self.config["samples"]) > 1:
            kinds += ["uncertainty", *(f"samples/{number}" for number in range(samples))]
        return self.folder.is_finished(item.name, kinds)

    @contextmanager
    def claimed(self, wait: bool) -> Iterator[None]:
        """Own the folder. Refuse it if it has results for other images, settings or code."""
        folder = self.folder
        with folder.locked(wait):
            recorded = set(folder.recorded_names())
            require(
                not recorded or recorded & set(self.all_names),
                f"{folder.path} holds results for other images. Choose another output_dir.",
            )
            for item in self.items:
                record = folder.record(item.name)
                require(
                    record is None or record["image"] == item.digest,
                    f"{item.path} is not the image that {folder.path} has a result for. Choose "
                    f"another output_dir, or delete its records/{item.name}.json.",
                )
            folder.claim(self.settings)
            yield


def prepare(
    config: dict[str, Any],
    sweep: Sweep | None,
    processes: Processes,
    folders: Folders,
    overrides: Sequence[str] = (),
    situation: Situation | None = None,
) -> Job:
    """Writes nothing. What the command line's `overrides` set, a preset leaves alone."""
    config = dict(config)
    preset = Preset.of(config.pop("preset")) if "preset" in config else None
    situation = situation or Situation.of(config, "eval", folders)
    tuned = {"sampler": config["sampler"]}  # Resolved again once the prior's family is known.
    config = situation.resolve(config)
    _check_options(config)
    config["prior"] = _truly_named(config["prior"])
    engine_settings = _engine_settings(config["engine"], processes)
    parent = sweep.folder if sweep else output_home(config)
    check_writable(parent)

    dataset = Dataset.of(config["dataset"])
    paths = dataset.files("test")
    names = unique_names(paths)
    with ThreadPoolExecutor(min(8, torch.get_num_threads())) as pool:
        items = list(
            pool.map(partial(Item.inspect, side=dataset.size), names[: dataset.limit], paths)
        )

    task = Task(
        config["task"]["name"],
        create(config["operator"]),
        create(config["noise"]),
        config["seed"],
        config["task"].get("blind", False),
    )
    _check_sampler(config, task, items[0])
    own, smallest = own_metrics(config["metrics"]), min(min(item.size) for item in items)
    check_metrics(config["metrics"]["names"], len(items), smallest, own)

    engine = engine_for(config["prior"], engine_settings)
    config |= replace(situation, family=engine.prior.family).resolve(tuned)
    caveats: list[str] = []
    if preset:
        preset.check_apart_from(item.path for item in items)
        winning, caveats = preset.applied_to(Case.of(config, overrides))
        config |= {"sampler": config["sampler"] | winning, "preset": preset.name}
    sampler = create(config["sampler"])
    sampler.check_prior(type(engine.prior))
    settings = deciding_settings(config, sampler, engine.prior, sweep.varied if sweep else ())
    if task.blind:
        require(smallest >= LEAST_SIDE, f"A blind task needs images of {LEAST_SIDE} pixels a side.")
        if sampler.trained_for_one_operator:
            raise UnsupportedError(
                f"{type(sampler).__name__} knows its blur, so it cannot be blind."
            )
        settings["blind"] = estimator_digest()
    named = config["output_dir"] and not sweep
    folder = ResultFolder(parent if named else parent / run_name(settings, dataset.root))
    home = folder.path.resolve()
    require(
        not any(i.path.resolve().is_relative_to(home / n) for i in items for n in folder.outputs),
        f"The input images lie inside {folder.path} and could be overwritten. "
        "Choose another output_dir.",
    )
    return Job(config, settings, items, names, task, sampler, engine, folder, own, caveats)


def _check_options(config: dict[str, Any]) -> None:
    """Groups with a `_target_` are checked by what it names."""
    require_keys(config, (*GROUPS, *OPTIONS))
    require_keys(config["task"], ["name", "blind"], "task")
    require_flag("task.blind", blind := config["task"].get("blind", False))
    require(
        not blind or config["operator"]["name"] in BLURS,
        f"task.blind estimates a kernel, so it needs the operator {' or '.join(BLURS)}.",
    )
    require_keys(config["metrics"], ["names", "own"], "metrics")
    check_tracking(config["wandb"])
    require(
        isinstance(config["seed"], int), f"seed must be a whole number; it is {config['seed']}."
    )
    require_count("samples", config["samples"], most=MAX_SAMPLES)
    require_flag("trajectory", config["trajectory"])
    require(
        config["prior"].get("weights") != "scratch",
        "prior.weights=scratch is for training. To time a network, use random.",
    )


def _truly_named(prior: dict[str, Any]) -> dict[str, Any]:
    """`prior=compact` with a weights file is whatever that file holds: it is `prior=checkpoint`."""
    packaged = read_option("prior", "compact")
    if prior.keys() != packaged.keys() or prior["weights"] in (None, "random"):
        return prior
    if any(prior[key] != packaged[key] for key in ("name", "_target_")):
        return prior
    return read_option("prior", "checkpoint") | {key: prior[key] for key in ("weights", "scales")}


def _check_sampler(config: dict[str, Any], task: Task, item: Item) -> None:
    """By the targets' annotations where they tell, so that a mismatch costs no download."""
    sampler = create(config["sampler"])
    require(
        isinstance(sampler, Sampler), "A sampler must be a subclass of restore.samplers.Sampler."
    )
    if (operator := made_by(config["operator"], Operator)) is not Operator:
        sampler.check(operator)
    with option_errors("operator"):
        sampler.check(type(task.operator([item], torch.device("cpu"))))
    if not is_own(config["prior"]) and config["prior"]["name"] != "checkpoint":
        sampler.check_prior(made_by(config["prior"], Prior))
    sampler.check_operator_settings(config["operator"])


def _engine_settings(config: dict[str, Any], processes: Processes) -> EngineSettings:
    settings: EngineSettings = create(config)
    device = pick_device(settings.device)
    if device.type == "cuda" and settings.device in ("auto", "cuda"):
        return replace(settings, device=f"cuda:{processes.local_rank % torch.cuda.device_count()}")
    return settings

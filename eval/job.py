"""Turning a config into a job that is ready to run. Everything that can be refused is refused here."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from eval.identity import deciding_settings, folder_name
from eval.measurement import Item, Task
from eval.results import OUTPUTS, ResultFolder
from eval.scoring import check_metrics
from restore.config.cli import option_errors
from restore.config.objects import create, made_by
from restore.config.options import Folders
from restore.config.presets import Situation
from restore.engine import Engine, EngineSettings
from restore.engine.devices import pick_device
from restore.errors import require
from restore.files.atomic import check_writable
from restore.files.images import unique_names
from restore.jobs.datasets import Dataset
from restore.jobs.folder import output_home
from restore.jobs.processes import Processes
from restore.jobs.tracking import check_tracking
from restore.operators import Operator
from restore.priors import Prior
from restore.samplers import Sampler
from restore.schedule import usable_scale

_engines: dict[str, Engine] = {}
"""The last job's engine, so that a sweep loads and compiles its prior once."""


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]
    items: list[Item]
    task: Task
    sampler: Sampler
    engine: Engine
    folder: ResultFolder

    @property
    def labels(self) -> list[str]:
        """Caveats that go wherever the job's results are shown."""
        prior, wanted = self.engine.prior, set(getattr(self.sampler, "scales", [1]))
        used = {usable_scale(scale, prior.scales) for scale in wanted}
        labels = ["random weights: timing only"] if prior.digest == "random" else []
        if used != wanted:
            labels.append("full size only" if used == {1} else f"scales {sorted(used)} only")
        return labels

    @property
    def title(self) -> str:
        sampler, task, prior = (
            self.config[group]["name"] for group in ("sampler", "task", "prior")
        )
        return f"{sampler} on {task}, prior {prior}" + "".join(
            f" ({label})" for label in self.labels
        )


def prepare(
    config: dict[str, Any], sweep_folder: Path | None, processes: Processes, folders: Folders
) -> Job:
    check_tracking(config["wandb"])
    situation = Situation.of(config, "eval", folders)
    tuned = {"sampler": config["sampler"]}  # Resolved again once the prior's family is known.
    config = situation.resolve(config)
    require(
        isinstance(config["seed"], int), f"seed must be a whole number; it is {config['seed']}."
    )
    require(
        isinstance(config["samples"], int) and config["samples"] > 0,
        f"samples must be a positive whole number; it is {config['samples']}.",
    )
    require(
        config["prior"].get("weights") != "scratch",
        "prior.weights=scratch is for training. To time a network, use random.",
    )
    settings = _engine_settings(config["engine"], processes)
    parent = sweep_folder or output_home(config)
    check_writable(parent)

    dataset = Dataset(**config["dataset"])
    paths = dataset.files("test")
    names = unique_names(paths)
    with ThreadPoolExecutor(min(8, torch.get_num_threads())) as pool:
        items = list(
            pool.map(partial(Item.inspect, side=dataset.size), names[: dataset.limit], paths)
        )

    task = Task(
        config["task"]["name"], create(config["operator"]), create(config["noise"]), config["seed"]
    )
    sampler = create(config["sampler"])
    require(
        isinstance(sampler, Sampler), "A sampler must be a subclass of restore.samplers.Sampler."
    )
    if (kind := made_by(config["operator"], Operator)) is not Operator:
        sampler.check(kind)
    with option_errors("operator"):
        sampler.check(type(task.operator(items[:1], torch.device("cpu"))))
    sampler.check_prior(made_by(config["prior"], Prior))
    sampler.check_operator_settings(config["operator"])
    check_metrics(config["metrics"]["names"], len(items), min(min(item.size) for item in items))

    engine = _engine(config["prior"], settings)
    config |= replace(situation, family=engine.prior.family).resolve(tuned)
    deciding = deciding_settings(config, engine.prior)
    own_name = folder_name(deciding, dataset.root)
    folder = ResultFolder(
        parent if config["output_dir"] and not sweep_folder else parent / own_name
    )
    _check_images(folder, items, names)
    folder.claim(deciding, OUTPUTS)
    return Job(config, items, task, create(config["sampler"]), engine, folder)


def _engine_settings(config: dict[str, Any], processes: Processes) -> EngineSettings:
    settings: EngineSettings = create(config)
    device = pick_device(settings.device)
    if device.type == "cuda" and device.index is None:
        return replace(settings, device=f"cuda:{processes.local_rank % torch.cuda.device_count()}")
    return settings


def _engine(prior: dict[str, Any], settings: EngineSettings) -> Engine:
    weights = Path(str(prior.get("weights"))).expanduser()
    key = json.dumps([prior, repr(settings), weights.exists() and weights.stat().st_mtime_ns])
    if key not in _engines:
        _engines.clear()
        _engines[key] = Engine(create(prior), settings)
    return _engines[key]


def _check_images(folder: ResultFolder, items: list[Item], names: list[str]) -> None:
    """Refuse to write over an input, or to mix in results for other images."""
    home = folder.path.resolve()
    require(
        not any(
            item.path.resolve().is_relative_to(home / name) for item in items for name in OUTPUTS
        ),
        f"The input images lie inside {folder.path} and could be overwritten. "
        "Choose another output_dir.",
    )
    recorded = set(folder.recorded_names())
    require(
        not recorded or recorded & set(names),
        f"{folder.path} holds results for other images. Choose another output_dir.",
    )
    for item in items:
        record = folder.record(item.name)
        require(
            record is None or record["image"] == item.digest,
            f"{item.path} is not the image that {folder.path} has a result for. Choose another "
            f"output_dir, or delete its records/{item.name}.json.",
        )

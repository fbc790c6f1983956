"""One training job, from its config to its exported file."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from restore.config.checks import require_count, require_flag, require_keys
from restore.config.cli import option_errors
from restore.config.objects import create
from restore.config.options import Folders
from restore.config.presets import Situation
from restore.engine.process import tune_process
from restore.errors import require
from restore.files.atomic import check_writable
from restore.files.digests import json_digest
from restore.files.reading import read_photo
from restore.jobs.datasets import MAX_SIDE, Dataset
from restore.jobs.folder import flatten, output_home
from restore.jobs.identity import folder_name
from restore.jobs.tracking import check_tracking
from restore.learning.loss import DenoisingLoss
from restore.priors import Prior
from restore.priors.latent import LatentPrior
from train.data import Framing, ImageData
from train.fitting import fit
from train.folder import TrainingFolder, is_own_picture
from train.module import Optimization, PriorTraining, ScheduledModule
from train.silo import OperatorTraining, require_fixed
from train.turbo.module import TurboTraining
from train.turbo.pictures import MOST_REDUCTION, SMALLEST_CROP

FILES_CHECKED_FIRST = 256
DECIDING_KEYS = (
    "seed",
    "loss",
    "batch_size",
    "crop",
    "min_crop",
    "ema",
    "operator",
    "form",
    "max_noise",
    "turbo",
)


COMMON_OPTIONS = (
    *("dataset", "prior", "optimizer", "trainer", "wandb", "output_dir", "seed", "workers"),
    *("save_every", "export_dtype", "batch_size", "crop", "min_crop", "minutes"),
)
FLAGS = ("checkpoint_activations", "compile", "previews")
PRIOR_OPTIONS = ("loss", "ema", "turbo", *FLAGS)
OPERATOR_OPTIONS = ("task", "operator", "noise", "form", "max_noise")


def train(
    config: dict[str, Any], swept: Sequence[str] | None = None, folders: Folders = ()
) -> Path:
    """Train, or continue what the output folder holds. Returns the path of the result.

    In a sweep, `swept` names the options that it varies.
    """
    tune_process()
    situation = Situation.of(config, "train", folders)
    open_config, config = config, situation.resolve(config)
    for_operator = "form" in config
    require_keys(config, (*COMMON_OPTIONS, *(OPERATOR_OPTIONS if for_operator else PRIOR_OPTIONS)))
    check_tracking(config["wandb"])
    check_writable(output_home(config))
    require(
        config["prior"].get("weights") != "random",
        "To train from nothing, use prior.weights=scratch.",
    )
    dataset = Dataset.of(config["dataset"])
    paths = [p for p in dataset.files("train") if not is_own_picture(p)][: dataset.limit]
    for path in paths[:FILES_CHECKED_FIRST]:
        read_photo(path)

    prior: Prior = create(config["prior"])
    config = replace(situation, family=prior.family).resolve(open_config)
    _check_values(config)
    framing = Framing(dataset.size, config["crop"], config["min_crop"])
    scales = prior.scales
    if "turbo" in config:  # Its loss reduces each crop by a random factor.
        require_count("crop", config["crop"], least=SMALLEST_CROP, most=MAX_SIDE)
        framing, scales = Framing(dataset.size, MOST_REDUCTION * framing.side(1)), (1,)
    data = ImageData(
        paths, framing, scales, config["batch_size"], config["workers"], config["seed"]
    )
    with option_errors("training"):
        make = _operator_training if for_operator else _prior_training
        module = make(config, prior, framing)

    settings = _deciding_settings(config, prior, paths)
    if for_operator and not config["output_dir"]:
        config["output_dir"] = str(_where_silo_looks(situation))
        own_place = set(swept or ()) <= {"task", "prior"}
    else:
        own_place = bool(config["output_dir"]) and swept is None
    path = output_home(config) if own_place else _subfolder(config, settings, swept)
    folder = TrainingFolder(path, module.export_name)
    return fit(module, data, folder, settings, config, in_sweep=swept is not None)


def _prior_training(config: dict[str, Any], prior: Prior, framing: Framing) -> ScheduledModule:
    require(
        prior.trainable,
        "Only ADM, compact and diffusers pixel priors can be trained.",
    )
    if "turbo" in config:
        return TurboTraining(prior, config)
    require(not prior.unrolled, "The prior turbo is trained with recipe=turbo.")
    options = (config[key] for key in ("ema", "seed", "checkpoint_activations", "compile"))
    return PriorTraining(
        prior, DenoisingLoss(config["loss"]), Optimization(**config["optimizer"]), *options
    )


def _operator_training(config: dict[str, Any], prior: Prior, framing: Framing) -> ScheduledModule:
    require(
        prior.latent,
        "SILO's operator needs a latent prior, such as compact_latent.",
    )
    assert isinstance(prior, LatentPrior)
    degradation = create(config["operator"])
    require_fixed(degradation, (framing.side(1), framing.side(1)))
    header = {key: config[key] for key in ("form", "operator")}
    return OperatorTraining(
        prior, degradation, header, config["max_noise"], Optimization(**config["optimizer"])
    )


def _check_values(config: dict[str, Any]) -> None:
    """The optimiser's and the trainer's are checked by what takes them."""
    require_keys(config.get("task", {}), ["name"], "task")
    require_count("seed", config["seed"], least=0)
    require_count("trainer.max_steps", config["trainer"]["max_steps"])
    for name in ("batch_size", "save_every"):
        require_count(name, config[name])
    require_count("min_crop", config["min_crop"], most=MAX_SIDE)
    if config["crop"] is not None:
        require_count("crop", config["crop"], most=MAX_SIDE)
    minutes = config["minutes"]
    require(
        minutes is None or (isinstance(minutes, int | float) and minutes > 0),
        f"minutes must be a positive number or null; it is {minutes}.",
    )
    if config["workers"] is not None:
        require_count("workers", config["workers"], least=0)
    for name in config.keys() & FLAGS:
        require_flag(name, config[name])


def _deciding_settings(config: dict[str, Any], prior: Prior, paths: list[Path]) -> dict[str, Any]:
    """What must stay the same for a run to resume. The rate, length and hardware may change."""
    sizes = [path.stat().st_size for path in paths[:FILES_CHECKED_FIRST]]
    settings = {
        **{key: config[key] for key in DECIDING_KEYS if key in config},
        "dataset": {key: config["dataset"][key] for key in ("name", "size", "limit")},
        "images": json_digest([[p.name for p in paths], sizes])[:16],
        "scales": prior.scales,
        "optimizer": config["optimizer"]["name"],
        "start": {
            "weights": prior.digest,
            "description": json_digest(prior.description)[:16],
        },
    }
    return json.loads(json.dumps(settings))


def _where_silo_looks(situation: Situation) -> Path:
    return Path(situation.settings("sampler", "silo")["sampler"]["weights"]).parent


def _subfolder(
    config: dict[str, Any], settings: dict[str, Any], swept: Sequence[str] | None
) -> Path:
    """In a sweep every value gets its own. Else the optimiser's numbers may change and resume."""
    words = ["train", config["prior"]["name"], config["dataset"]["name"]]
    home, root = output_home(config), config["dataset"]["root"]
    exact = [settings, config["optimizer"], root, swept is not None and config["trainer"]]
    covered = (*DECIDING_KEYS, "dataset", "prior", "optimizer", "trainer", "wandb")
    exact += [
        v for k, v in flatten(config).items() if k in (swept or ()) and not k.startswith(covered)
    ]
    path = home / folder_name(words, exact)  # Also where the first release put a single run.
    return (
        path if swept is not None or path.exists() else home / folder_name(words, [settings, root])
    )

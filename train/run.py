"""One training job, from its config to its exported file."""

import json
from pathlib import Path
from typing import Any

from lightning import Callback

from restore.config.cli import create, option_errors
from restore.config.presets import choose
from restore.engine.memory import reuse_freed_memory
from restore.errors import require
from restore.files.atomic import check_writable
from restore.files.digests import json_digest
from restore.files.images import read_photo
from restore.jobs.datasets import Dataset
from restore.jobs.folder import OutputFolder, output_home
from restore.jobs.tracking import check_tracking
from restore.priors import Prior
from restore.priors.latent import LatentPrior
from train.data import Framing, ImageData
from train.fitting import fit
from train.loss import DenoisingLoss
from train.module import Optimization, PriorTraining, ScheduledModule
from train.previews import Previews
from train.silo import OperatorTraining, require_fixed
from train.turbo.module import TurboTraining
from train.turbo.pictures import MOST_REDUCTION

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


def train(config: dict[str, Any], in_sweep: bool = False) -> Path:
    """Train, or continue what the output folder holds. Returns the path of the result."""
    reuse_freed_memory()
    check_tracking(config["wandb"])
    check_writable(output_home(config))
    require(
        config["prior"].get("weights") != "random",
        "To train from nothing, use prior.weights=scratch.",
    )
    dataset = Dataset(**config["dataset"])
    home = output_home(config).resolve()
    paths = [p for p in dataset.files("train") if not _is_preview(p, home)][: dataset.limit]
    for path in paths[:FILES_CHECKED_FIRST]:
        read_photo(path)

    prior: Prior = create(choose(config["prior"], dataset.name))
    config = choose(config, prior.family, dataset.name)
    _check_counts(config)
    framing = Framing(dataset.size, config["crop"], config["min_crop"])
    scales = prior.scales
    if "turbo" in config:  # Its loss reduces each crop by a random factor.
        framing, scales = Framing(dataset.size, MOST_REDUCTION * framing.side(1)), (1,)
    data = ImageData(
        paths, framing, scales, config["batch_size"], config["workers"], config["seed"]
    )
    with option_errors("training"):
        make = _operator_training if "operator" in config else _prior_training
        module = make(config, prior, framing)

    settings = _deciding_settings(config, prior, paths)
    folder = OutputFolder(_folder_path(config, settings, in_sweep))
    callbacks: list[Callback] = []
    if config.get("previews"):
        callbacks.append(Previews(folder.path / "previews", data.validation[0].images))
    return fit(module, data, folder, settings, config, callbacks, in_sweep)


def _is_preview(path: Path, home: Path) -> bool:
    """An output folder inside the data set must not feed its own pictures back."""
    return path.parent.name in ("previews", "images") and path.resolve().is_relative_to(home)


def _prior_training(config: dict[str, Any], prior: Prior, framing: Framing) -> ScheduledModule:
    require(
        hasattr(prior, "description"),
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
        isinstance(prior, LatentPrior),
        "SILO's operator needs a latent prior, such as compact_latent.",
    )
    assert isinstance(prior, LatentPrior)
    degradation = create(config["operator"])
    require_fixed(degradation, (framing.side(1), framing.side(1)))
    header = {key: config[key] for key in ("form", "operator")}
    return OperatorTraining(
        prior, degradation, header, config["max_noise"], Optimization(**config["optimizer"])
    )


def _check_counts(config: dict[str, Any]) -> None:
    seed = config["seed"]
    require(
        isinstance(seed, int) and seed >= 0, f"seed must be a whole number from 0 up; it is {seed}."
    )
    counts = {key: config[key] for key in ("batch_size", "save_every", "min_crop")}
    for name, value in {**counts, "trainer.max_steps": config["trainer"]["max_steps"]}.items():
        require(
            isinstance(value, int) and value > 0,
            f"{name} must be a positive whole number; it is {value}.",
        )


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
            "description": json_digest(getattr(prior, "description", None))[:16],
        },
    }
    return json.loads(json.dumps(settings))


def _folder_path(config: dict[str, Any], settings: dict[str, Any], in_sweep: bool) -> Path:
    parent = output_home(config)
    if config["output_dir"] and not in_sweep:
        return parent
    own = [settings, config["optimizer"], config["dataset"]["root"], in_sweep and config["trainer"]]
    return (
        parent
        / f"train-{config['prior']['name']}-{config['dataset']['name']}-{json_digest(own)[:8]}"
    )

"""`python -m eval.fetch`: downloads what `python -m eval` will need with the same arguments.

Run it on a machine with a network, for compute nodes that have none.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from restore.config.cli import config_folders, describe, run_hydra, short_errors
from restore.config.objects import USER_ERRORS, create, plain, target_of
from restore.config.presets import Situation
from restore.config.shared import drop_foreign, forced
from restore.config.sweeps import sweep_overrides

Need = tuple[str, Any, Callable[[], object]]
"""A title, the settings that tell it from others, and the way to get it."""


def needs(config: dict[str, Any]) -> Iterator[Need]:
    """What one resolved job reads from outside the package."""
    import numpy as np

    from eval.metrics import METRICS
    from eval.scoring import check_metrics
    from restore.jobs.datasets import Dataset
    from restore.operators import Draw

    dataset, operator, sampler = (config[group] for group in ("dataset", "operator", "sampler"))
    yield f"data set {dataset['name']}", dataset["root"], lambda: Dataset(**dataset).files("test")
    yield from _prior_needs(f"prior {config['prior']['name']}", config["prior"])
    if "weights" in operator or "parts" in operator:
        draw = Draw((dataset["size"] or 256,) * 2, [np.random.default_rng(0)])
        yield f"operator {operator['name']}", operator, lambda: create(operator)(draw)
    if "weights" in sampler:
        check = create(sampler).check_operator_settings
        yield f"sampler {sampler['name']}", sampler["weights"], partial(check, operator)
    for metric in (name for name in config["metrics"]["names"] if name in METRICS):
        yield f"metric {metric}", None, partial(check_metrics, [metric], 2, 256)


def _prior_needs(title: str, prior: dict[str, Any]) -> Iterator[Need]:
    """Published weights are only downloaded, since a login node may be too small to load them."""
    from restore.files.downloads import Source
    from restore.files.hub import find_model
    from restore.files.weights import locate
    from restore.priors.latent import load_pipeline
    from restore.priors.loading import OPTION, UNTRAINED, load_diffusers

    members = {k: v for k, v in prior.items() if isinstance(v, dict) and "_target_" in v}
    weights = None if prior.get("weights") in UNTRAINED else prior.get("weights")
    if members:
        for name, member in members.items():
            yield from _prior_needs(f"{title} ({name})", member)
    elif prior.get("source"):
        if prior["weights"] not in UNTRAINED:
            yield title, weights, partial(locate, weights, Source(**prior["source"]), OPTION)
    elif target_of(prior) in (load_diffusers, load_pipeline) and (
        model := weights or prior.get("model")
    ):
        yield title, model, partial(find_model, model)
    else:
        yield title, prior, partial(create, prior)


def fetch_all(configs: list[dict[str, Any]]) -> list[str]:
    """Gets each need once. Returns what is left for the user to do."""
    seen, by_hand = set(), []
    for title, settings, get in (need for config in configs for need in needs(config)):
        if (key := json.dumps([title, settings])) not in seen:
            seen.add(key)
            try:
                get()
                print(f"ready: {title}")
            except USER_ERRORS as error:
                by_hand.append(f"{title}: {describe(error)}")
    return by_hand


def planned_jobs(overrides: list[str], config_dir: Path | None) -> list[dict[str, Any]]:
    """Each job's resolved config. Hydra expands the sweep, here and with no results to report."""
    configs = []

    def note(job: DictConfig) -> None:
        with short_errors():
            config = plain(job)
            drop_foreign(config, sweep_overrides(HydraConfig.get()), config_folders())
            configs.append(Situation.of(config, "eval", config_folders()).resolve(config))

    with tempfile.TemporaryDirectory() as scratch:
        kept = [each for each in overrides if "launcher" not in each.partition("=")[0]]
        options = ["--multirun", *([f"--config-dir={config_dir}"] if config_dir else [])]
        quiet = ["~hydra.callbacks.report", f"hydra.sweep.dir='{scratch}'"]
        sys.argv[1:] = forced([*options, *kept, *quiet])
        run_hydra("eval", note)
    return configs


def main() -> None:
    parser = argparse.ArgumentParser("python -m eval.fetch", description=__doc__)
    parser.add_argument("overrides", nargs="*", help="such as experiment=table1 dataset=ffhq")
    parser.add_argument("--config-dir", type=Path, help="a folder with your own configs")
    parser.add_argument("-m", "--multirun", action="store_true", help="is always on")
    options = parser.parse_intermixed_args()
    with short_errors():
        by_hand = fetch_all(planned_jobs(options.overrides, options.config_dir))
    if by_hand:
        sys.exit("\n".join(["Still missing, to be had by hand:", *(f"- {n}" for n in by_hand)]))
    print(
        "All is in place. Where there is no network, set HF_HUB_OFFLINE=1 and wandb.mode=offline."
    )


if __name__ == "__main__":
    main()

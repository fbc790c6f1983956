"""The figures of arXiv 2605.14267 (Tables 1 and 6 to 10), for runs that share their setting."""

import csv
from functools import cache
from pathlib import Path
from typing import Any

from restore.config.options import options
from restore.config.presets import Situation

PAPER_SIZES = {"ffhq": 256, "imagenet": 256, "div2k": 768}
PAPER_PRIORS = {
    "ffhq": ("ffhq_multires", "ldm_ffhq", "sd15"),
    "imagenet": ("imagenet_multires",),
    "div2k": ("imagenet_multires", "sd15", "sd3"),
}


def published_scores(settings: dict[str, Any]) -> dict[str, float]:
    """Empty unless the data set, prior, measurement and sampler are the paper's."""
    dataset, task, prior = settings["dataset"], settings["task"], settings["prior"]
    situation = Situation(settings["sampler"]["name"], task=task, dataset=dataset, command="eval")
    if (
        settings["size"] != PAPER_SIZES.get(dataset, 0)
        or prior["name"] not in PAPER_PRIORS[dataset]
        or prior["weights"] == "random"
        or settings["samples"] != 1
        or "blind" in settings
        or settings["operator"]["name"] != task
        or _changes("operator", settings["operator"], situation)
        or settings["noise"].get("sigma") != 0.05
    ):
        return {}
    change = _changes("sampler", settings["sampler"], situation)
    return _table().get((dataset, task, settings["sampler"]["name"], change), {})


def _changes(group: str, used: dict[str, Any], situation: Situation) -> str:
    if used["name"] not in options(group):
        return "unknown"
    usual = situation.settings(group, used["name"])[group]
    return " ".join(f"{k}={v}" for k, v in used.items() if k != "weights" and usual.get(k) != v)


@cache
def _table() -> dict[tuple[str, ...], dict[str, float]]:
    with Path(__file__).with_name("published.csv").open(encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    return {tuple(row[:4]): dict(zip(header[4:], map(float, row[4:]), strict=True)) for row in rows}

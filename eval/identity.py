"""Which settings decide a run's results, and the folder name that follows from them."""

import inspect
import json
import re
from pathlib import Path
from typing import Any

from restore.config.objects import target_of
from restore.files.digests import file_digest, json_digest
from restore.priors import Prior

MEASUREMENT_KEYS = ("seed", "size", "task", "operator", "noise")
"""Runs that agree on these, and on their images, saw the same measurements."""


def deciding_settings(config: dict[str, Any], prior: Prior) -> dict[str, Any]:
    """All that changes a result by more than rounding, but for the images. Files count by content."""
    settings = {
        **{key: config[key] for key in ("seed", "samples", "operator", "noise", "sampler")},
        "dataset": config["dataset"]["name"],
        "size": config["dataset"]["size"],
        "task": config["task"]["name"],
        "engine": {key: config["engine"][key] for key in ("name", "precision")},
        "prior": {
            **{key: value for key, value in config["prior"].items() if key != "source"},
            "weights": prior.digest,
            "scales": list(prior.scales),
        },
    }
    return json.loads(json.dumps(_by_content(settings)))


def _by_content(value: Any) -> Any:
    if isinstance(value, list):
        return [_by_content(entry) for entry in value]
    if not isinstance(value, dict):
        return value
    found = {key: _by_content(entry) for key, entry in value.items() if key != "_partial_"}
    for key in ("weights", "embeddings"):
        if isinstance(found.get(key), str) and (path := Path(found[key]).expanduser()).is_file():
            found[key] = file_digest(path)
    target = found.get("_target_", "restore.")
    if not target.startswith("restore."):
        # A user who edits their own sampler or operator must not be shown the old results.
        source = getattr(inspect.getmodule(target_of(found)), "__file__", None)
        found["code"] = source and file_digest(Path(source))[:16]
    return found


def folder_name(settings: dict[str, Any], root: str | None) -> str:
    words = (
        settings["sampler"]["name"],
        settings["task"],
        settings["dataset"],
        settings["prior"]["name"],
    )
    place = root and str(Path(str(root)).expanduser().resolve())
    return (
        re.sub(r"[^\w.-]+", "_", "-".join(map(str, words)))
        + "-"
        + json_digest([settings, place])[:8]
    )

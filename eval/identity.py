"""Which settings and code decide a run's results, and the names that follow from them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from restore.config.objects import targets
from restore.config.options import compose, options
from restore.files.digests import file_digest, json_digest
from restore.jobs.code import LIBRARY, library_digest
from restore.jobs.folder import flatten
from restore.jobs.identity import by_content, folder_name, module_of
from restore.priors import Prior
from restore.samplers import Sampler

MEASUREMENT_KEYS = ("seed", "size", "task", "operator", "noise", "blind")
"""Runs that agree on these, and on their images, saw the same measurements."""
METHOD_KEYS = ("sampler", "prior", "engine", "samples", "swept", "revision", "code")
DECIDING_ENGINE_KEYS = ("name", "precision")
SCORING_MODULES = ("eval.measurement", "eval.metrics.fidelity")
_EVAL = Path(__file__).resolve().parent
SCORING_FILES = {
    path: file_digest(path)
    for path in (
        *(LIBRARY / "jobs" / name for name in ("samples.py", "perceptual.py")),
        _EVAL / "restoring.py",
        _EVAL / "blind.py",
        *sorted((_EVAL / "metrics").glob("*.py")),
    )
}
"""These count as they were loaded, and without their imports, which reach every sampler."""


def deciding_settings(
    config: dict[str, Any], sampler: Sampler, prior: Prior, swept: Sequence[str] = ()
) -> dict[str, Any]:
    """All that changes a result by more than rounding, but for the images.

    `swept` names further options that a sweep varies, each value of which gets a run of its own.
    """
    own_prior = {k: v for k, v in config["prior"].items() if k not in ("source", "weights")}
    imported = library_digest([*SCORING_MODULES, *map(module_of, targets(config))])
    settings = by_content(
        {
            **{key: config[key] for key in ("seed", "samples", "operator", "noise", "sampler")},
            "dataset": config["dataset"]["name"],
            "size": config["dataset"]["size"],
            "task": config["task"]["name"],
            "engine": {key: config["engine"][key] for key in DECIDING_ENGINE_KEYS},
            "prior": {**own_prior, "weights": prior.digest, "scales": list(prior.scales)},
            "revision": sampler.revision,
            "code": json_digest([imported, *SCORING_FILES.values()])[:16],
        }
    )
    values, decided = flatten(config), flatten(settings)
    apart = {key: values[key] for key in swept if key in values and key not in decided}
    return settings | ({"swept": apart} if apart else {})


def problem_name(task: str, operator: str) -> str:
    """The task's name, unless another operator has taken the place of its own."""
    if task == operator:
        return task
    if task not in options("task"):
        return f"{task} ({operator})"
    return task if compose("task", task)["operator"]["name"] == operator else operator


def problem_of(settings: dict[str, Any]) -> str:
    name = problem_name(settings["task"], settings["operator"]["name"])
    return f"blind_{name}" if "blind" in settings else name


def run_name(settings: dict[str, Any], root: str | None) -> str:
    problem = problem_of(settings)
    words = [settings["sampler"]["name"], problem, settings["dataset"], settings["prior"]["name"]]
    return folder_name(words, [settings, root and str(Path(str(root)).expanduser().resolve())])

"""A user's own metrics, from `own` in a file of the config group `metrics`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from eval.metrics import METRICS, Metric
from eval.metrics.fidelity import Pixels, as_batch
from restore.config.checks import require_count, require_flag, require_keys
from restore.config.objects import create
from restore.config.options import Folders, options, read_option
from restore.engine.host import float32_arithmetic
from restore.errors import RestoreError, first_line, require
from restore.files.digests import json_digest
from restore.jobs.identity import by_content

NEEDED = ("function", "higher_is_better")


@dataclass(frozen=True)
class OwnMetric:
    """`function(image, truth)` takes two (1,3,H,W) tensors in [0,1], as torchmetrics' metrics do."""

    name: str
    function: Callable[..., Any]
    shown: Metric

    @classmethod
    def of(cls, name: str, settings: Any) -> OwnMetric:
        place = f"metrics.own.{name}"
        require(name not in METRICS, f"{name} is one of our metrics. Give yours another name.")
        require(
            isinstance(settings, dict)
            and all(key in settings for key in NEEDED)
            and "_target_" in (settings["function"] or ()),
            f"{place} needs `higher_is_better`, and a `function` with a `_target_`.",
        )
        require_keys(settings, (*NEEDED, "label", "digits"), place)
        require_flag(f"{place}.higher_is_better", settings["higher_is_better"])
        require_count(f"{place}.digits", digits := settings.get("digits", 3), least=0, most=12)
        function = create(settings["function"])
        code = json_digest(by_content(settings["function"]))[:16]
        label = str(settings.get("label", name))
        return cls(name, function, Metric(label, settings["higher_is_better"], digits, code=code))

    @torch.no_grad()
    @float32_arithmetic()
    def __call__(self, truth: Pixels, image: Pixels, device: torch.device) -> float:
        from torchmetrics import Metric as Accumulating

        function = self.function
        if isinstance(function, torch.nn.Module):
            function.to(device).eval()
        if isinstance(function, Accumulating):  # Some keep every image that they have seen.
            function.reset()
        try:
            value = float(
                function(*(as_batch(p, torch.float32).to(device) for p in (image, truth)))
            )
        except Exception as error:
            raise RestoreError(
                f"The metric {self.name} failed: {first_line(error)} It must take two (1,3,H,W) "
                "tensors and return one number. Mend it and repeat the command."
            ) from error
        require(
            math.isfinite(value),
            f"The metric {self.name} gave {value}. Make it finite and repeat the command.",
        )
        return value


def own_metrics(settings: dict[str, Any]) -> dict[str, OwnMetric]:
    """Those that the `names` of a config's `metrics` ask for."""
    own = settings.get("own") or {}
    return {name: OwnMetric.of(name, own[name]) for name in settings["names"] if name in own}


def declared_in(folders: Folders) -> dict[str, Any]:
    """The `own` entries of all the metrics files in these config folders."""
    files = (read_option("metrics", name, folders) for name in options("metrics", folders))
    return {name: entry for file in files for name, entry in (file.get("own") or {}).items()}

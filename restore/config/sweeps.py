"""What a job can know of the sweep that it belongs to. Hydra tells it only its own values."""

import json
from collections.abc import Iterable
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

# Hydra hands the sweep's cache on to each job, under any launcher.
OmegaConf.register_new_resolver(
    "sweep_overrides", lambda overrides: json.dumps(list(overrides)), use_cache=True, replace=True
)


class RememberOverrides(Callback):
    def __init__(self, overrides: str) -> None:
        """The argument is in the config for `sweep_overrides` to read."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        sweep_overrides(config.hydra)  # Fills the cache.


def sweep_overrides(hydra: Any) -> list[str]:
    """The sweep's command line, from Hydra's own config: the sweep's, or that of any of its jobs."""
    return json.loads(hydra.callbacks.remember.overrides)


def swept_options(hydra: Any) -> list[str]:
    axes = [f"{key}={values}" for key, values in (hydra.sweeper.get("params") or {}).items()]
    return several_valued([*axes, *sweep_overrides(hydra)])


def several_valued(overrides: Iterable[str]) -> list[str]:
    """The options whose last override sweeps."""
    parsed = OverridesParser.create().parse_overrides(list(overrides))
    last = {override.key_or_group: override for override in parsed}
    return [key for key, override in last.items() if override.is_sweep_override()]

"""The command. Each of Hydra's jobs is one search."""

import logging
import sys

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from restore.config.cli import config_folders, run_hydra, short_errors
from restore.config.objects import plain
from restore.config.shared import drop_foreign, forced
from restore.config.sweeps import sweep_overrides
from restore.errors import UnsupportedError

log = logging.getLogger(__name__)


def job(config: DictConfig) -> None:
    hydra = HydraConfig.get()
    in_sweep = hydra.mode == RunMode.MULTIRUN
    with short_errors():
        settings = plain(config)
        from eval.tune.run import tune  # Late, so that help and config errors are quick.

        if in_sweep:
            drop_foreign(settings, sweep_overrides(hydra), config_folders())
        try:
            tune(settings, list(hydra.overrides.task), config_folders())
        except UnsupportedError as error:
            if not in_sweep:
                raise
            log.warning("Skipped on %s: %s", settings["task"]["name"], error)


def main() -> None:
    sys.argv[1:] = forced(sys.argv[1:])
    run_hydra("tune", job)

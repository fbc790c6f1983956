"""`python -m eval`: degrades test images, restores them and scores the results."""

import sys

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from eval.sweep import current_sweep, run_in_sweep
from restore.config.cli import config_folders, run_hydra, short_errors
from restore.config.objects import plain
from restore.config.shared import as_typed, drop_foreign, forced
from restore.config.sweeps import sweep_overrides


def job(config: DictConfig) -> float:
    """Returns the first metric's mean, for sweepers that optimise."""
    hydra = HydraConfig.get()
    sweep = current_sweep(hydra) if hydra.mode == RunMode.MULTIRUN else None

    def work() -> float:
        settings = plain(config)
        from eval.run import evaluate  # Late, so that help and config errors are quick.

        if sweep:
            drop_foreign(settings, sweep_overrides(hydra), config_folders())
        summary = evaluate(settings, sweep, config_folders(), list(hydra.overrides.task))
        return summary["metrics"][settings["metrics"]["names"][0]] if summary else float("nan")

    with short_errors():
        return (
            run_in_sweep(sweep, hydra.job.num, as_typed(hydra.overrides.task), work)
            if sweep
            else work()
        )


def main() -> None:
    sys.argv[1:] = forced(sys.argv[1:])
    run_hydra("eval", job)

"""`python -m eval`: degrades test images, restores them and scores the results."""

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from eval.sweep import current_sweep, run_in_sweep
from restore.config.cli import config_folders, run_hydra, short_errors
from restore.config.objects import plain


def job(config: DictConfig) -> float:
    """Returns the first metric's mean, for sweepers that optimise."""
    hydra = HydraConfig.get()
    sweep = current_sweep(hydra) if hydra.mode == RunMode.MULTIRUN else None

    def work() -> float:
        settings = plain(config)
        from eval.run import evaluate  # Late, so that help and config errors are quick.

        summary = evaluate(settings, sweep, config_folders())
        return summary["metrics"][settings["metrics"]["names"][0]] if summary else float("nan")

    with short_errors():
        return (
            run_in_sweep(sweep, hydra.job.num, list(hydra.overrides.task), work)
            if sweep
            else work()
        )


def main() -> None:
    run_hydra("eval", job)

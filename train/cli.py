"""`python -m train`: trains or fine-tunes a prior at several resolutions."""

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from restore.config.cli import config_folders, run_hydra, short_errors
from restore.config.objects import plain
from restore.config.sweeps import swept_options


def job(config: DictConfig) -> None:
    with short_errors():
        settings = plain(config)
        from train.run import train  # Late, so that help and config errors are quick.

        hydra = HydraConfig.get()
        swept = swept_options(hydra) if hydra.mode == RunMode.MULTIRUN else None
        train(settings, swept, config_folders())


def main() -> None:
    run_hydra("train", job)

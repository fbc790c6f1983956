"""`python -m train`: trains or fine-tunes a prior at several resolutions."""

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from restore.config.cli import plain, run_hydra, short_errors


def job(config: DictConfig) -> None:
    with short_errors():
        settings = plain(config)
        from train.run import train  # Late, so that help and config errors are quick.

        train(settings, in_sweep=HydraConfig.get().mode == RunMode.MULTIRUN)


def main() -> None:
    run_hydra("train", job)

"""What the commands share: logging, short errors, and starting Hydra. Importing this is quick."""

import io
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

import restore.config.sweeps  # noqa: F401  Registers a resolver that the configs use.
from restore.config.arguments import run_with_parser
from restore.config.objects import USER_ERRORS
from restore.config.options import HYDRA_VERSION
from restore.config.presets import usual
from restore.errors import RestoreError, first_line
from restore.files.packaged import CONF

OmegaConf.register_new_resolver("usual", usual, replace=True)


@contextmanager
def short_errors() -> Iterator[None]:
    """Turn a problem that the user can fix into one line and a non-zero exit."""
    show_messages()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name need not be valid text.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except BaseException as error:
        if _was_interrupted(error):
            print("Interrupted. What was finished is saved.", file=sys.stderr)
            sys.exit(130)
        if isinstance(error, USER_ERRORS):
            sys.exit(f"error: {describe(error)}")
        raise


def _was_interrupted(error: BaseException | None) -> bool:
    """Lightning answers Ctrl-C with a silent exit, and PyTorch's writer with an error of its own."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


@contextmanager
def option_errors(group: str) -> Iterator[None]:
    """Around the first use of a group's options: a value of the wrong kind is the user's to fix."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise RestoreError(f"Check the {group} options: {first_line(error)}") from error


def show_messages() -> None:
    """Print our own log, plainly, and leave other libraries' as they are."""
    for package in ("restore", "eval", "train"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [logging.StreamHandler()], False
        logger.setLevel(logging.INFO)


def describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return str(error) if isinstance(error, RestoreError) else first_line(error)


def run_hydra(config_name: str, job: Callable[[DictConfig], Any]) -> None:
    find_own_modules()
    run_with_parser(hydra.main(str(CONF), config_name, version_base=HYDRA_VERSION)(job))


def find_own_modules() -> None:
    """A console script, like `python -m`, looks for the user's modules in the current folder."""
    sys.path.append(str(Path.cwd()))


def config_folders() -> list[str]:
    """What the running command got as --config-dir or hydra.searchpath."""
    sources = HydraConfig.get().runtime.config_sources
    return [f"{s.schema}://{s.path}" for s in sources if "command-line" in s.provider]

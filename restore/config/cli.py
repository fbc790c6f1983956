"""What the commands share: logging, short errors, and starting Hydra. Importing this is quick."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from restore.config.presets import CONF, choose, read_option
from restore.errors import RestoreError, first_line

USER_ERRORS = (RestoreError, OSError, OmegaConfBaseException)

OmegaConf.register_new_resolver(
    "usual", lambda what, *keys: choose(read_option("common", "usual")[what], *keys), replace=True
)


@contextmanager
def short_errors() -> Iterator[None]:
    """Turn a problem that the user can fix into one line and a non-zero exit."""
    show_messages()
    try:
        yield
    except USER_ERRORS as error:
        sys.exit(f"error: {describe(error)}")
    except KeyboardInterrupt:
        print("Interrupted. What was finished is saved.", file=sys.stderr)
        sys.exit(130)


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
    sys.path.append(str(Path.cwd()))  # A console script, too, finds the user's own modules.
    hydra.main(str(CONF), config_name, version_base="1.3")(job)()


def plain(config: DictConfig) -> dict[str, Any]:
    """The resolved config as ordinary Python data."""
    values = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    assert isinstance(values, dict)
    return {str(key): value for key, value in values.items()}


def create(settings: dict[str, Any], **extra: Any) -> Any:
    """Call the `_target_` of a config group. Its `name` is a label, not an argument."""
    try:
        return instantiate(_unlabelled(settings), _convert_="all", **extra)
    except InstantiationException as error:
        cause = error.__cause__
        if isinstance(cause, USER_ERRORS):
            raise cause from None
        target = settings.get("_target_")
        raise RestoreError(f"Cannot create {target}: {first_line(cause or error)}") from error


def _unlabelled(settings: Any) -> Any:
    if not (isinstance(settings, dict) and "_target_" in settings):
        return settings
    return {key: _unlabelled(value) for key, value in settings.items() if key != "name"}

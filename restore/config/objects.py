"""From settings to the objects that they describe."""

import inspect
from collections.abc import Iterator
from typing import Any, get_type_hints

from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from restore.config.checks import require_flag
from restore.errors import RestoreError, first_line, require

USER_ERRORS = (RestoreError, OSError, OmegaConfBaseException)


def plain(config: DictConfig) -> dict[str, Any]:
    """The resolved config as ordinary Python data."""
    values = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    assert isinstance(values, dict)
    return {str(key): value for key, value in values.items()}


def create(settings: dict[str, Any], **extra: Any) -> Any:
    """Call the `_target_` of a config group. Its `name` is a label, not an argument."""
    for part in targets(settings):
        _check_flags(part)
    try:
        return instantiate(_unlabelled(settings), _convert_="all", **extra)
    except InstantiationException as error:
        cause = error.__cause__
        if isinstance(cause, USER_ERRORS):
            raise cause from None
        target = settings.get("_target_")
        raise RestoreError(f"Cannot create {target}: {first_line(cause or error)}") from error


def targets(settings: Any) -> Iterator[dict[str, Any]]:
    """Every part of `settings` that has a `_target_`."""
    if isinstance(settings, dict) and "_target_" in settings:
        yield settings
    if isinstance(settings, dict | list):
        for entry in settings.values() if isinstance(settings, dict) else settings:
            yield from targets(entry)


def _check_flags(settings: dict[str, Any]) -> None:
    """On a command line, `no` and `off` are words, and any word would count as true."""
    try:
        parameters = inspect.signature(target_of(settings)).parameters
    except TypeError, ValueError:  # A built-in function has no signature.
        return
    for key in parameters.keys() & settings.keys():
        if parameters[key].annotation in (bool, "bool") and isinstance(settings[key], str):
            require_flag(f"The option {key}", settings[key])


def _unlabelled(settings: Any) -> Any:
    if not (isinstance(settings, dict) and "_target_" in settings):
        return settings
    return {key: _unlabelled(value) for key, value in settings.items() if key != "name"}


def target_of(settings: dict[str, Any]) -> Any:
    """The class or function that `create` would call."""
    require("_target_" in settings, f"The YAML file of {settings.get('name')} needs a `_target_`.")
    try:
        return get_object(settings["_target_"])
    except ImportError as error:
        raise RestoreError(
            f"Cannot import {settings['_target_']}: {first_line(error.__cause__ or error)}. "
            "Modules are looked for in the current folder and on PYTHONPATH."
        ) from error


def made_by(settings: dict[str, Any], unknown: type) -> type:
    """The class that `create` would return, by the target's annotation, and else `unknown`."""
    target = target_of(settings)
    made = target if isinstance(target, type) else get_type_hints(target).get("return")
    return made if isinstance(made, type) else unknown

"""A sweep's settings that only some of its jobs have, as in `sampler=dps,dpir sampler.zeta=2`.

Hydra refuses a key that a config lacks. So it is told to add such keys, and each job then drops
those that it cannot take.
"""

import inspect
import logging
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from restore.config.arguments import argument_parser
from restore.config.objects import target_of
from restore.config.options import Folders, compose
from restore.errors import RestoreError

log = logging.getLogger(__name__)

FORCE = "++"
SWEPT_GROUPS = ("sampler", "prior", "task", "operator", "noise")
SECTIONS = ("sampler.", "prior.", "operator.", "noise.")


def forced(arguments: list[str]) -> list[str]:
    """The command line, with `++` before each setting of an option that it sweeps over."""
    if not any(argument.startswith(SECTIONS) for argument in arguments):
        return arguments
    try:
        with redirect_stderr(StringIO()), redirect_stdout(StringIO()):
            parsed = argument_parser().parse_args(arguments)
        folders = [parsed.config_dir] if parsed.config_dir else []
        known = set(_swept_settings(parsed.overrides, folders))
    except HydraException, RestoreError, SystemExit:  # Hydra will say what is wrong.
        return arguments
    return [FORCE + each if each.partition("=")[0] in known else each for each in arguments]


def as_typed(overrides: Sequence[str]) -> list[str]:
    return [override.removeprefix(FORCE) for override in overrides]


def drop_foreign(config: dict[str, Any], overrides: Sequence[str], folders: Folders) -> None:
    """Remove from a job's config the settings that are meant for other jobs of its sweep."""
    keys = {each.partition("=")[0][len(FORCE) :] for each in overrides if each.startswith(FORCE)}
    for setting in keys and keys.intersection(_swept_settings(overrides, folders)):
        section, key = setting.split(".")
        if key in config[section] and not _takes(config[section], key):
            log.info("%s has no setting %s, and runs without it.", config[section].get("name"), key)
            del config[section][key]


def _takes(settings: dict[str, Any], key: str) -> bool:
    parameters = inspect.signature(target_of(settings)).parameters
    return key in (*parameters, "name", "_target_", "_partial_") or any(
        parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()
    )


def _swept_settings(overrides: Sequence[str], folders: Folders) -> Iterator[str]:
    """Each `section.key` of each option that the overrides, or their experiment, sweep over."""
    parser = OverridesParser.create()
    last = {each.key_or_group: each for each in parser.parse_overrides(list(overrides))}
    plan = last.get("experiment") or last.get("search")
    if plan and isinstance(name := plan.value(), str):
        sweeper = compose(plan.key_or_group, name, folders).get("hydra", {}).get("sweeper", {})
        axes = (f"{key}={values}" for key, values in sweeper.get("params", {}).items())
        last = {each.key_or_group: each for each in parser.parse_overrides(list(axes))} | last
    for group in SWEPT_GROUPS:
        if group in last and last[group].is_choice_sweep():
            for option in last[group].sweep_string_iterator():
                for section, settings in compose(group, option, folders).items():
                    if f"{section}." in SECTIONS:
                        yield from (f"{section}.{key}" for key in settings)

"""The files of a config group, as Hydra composes them.

Hydra's public `compose` needs the one global Hydra, which a host program may be using, and spends
most of its time on Hydra's own settings. So this runs Hydra's loader on a private search path.
"""

import copy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.defaults_list import create_defaults_list
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigLoadError
from hydra.version import VersionBase, setbase
from omegaconf import OmegaConf
from yaml import YAMLError

from restore.errors import RestoreError, first_line, require
from restore.files.packaged import CONF

HYDRA_VERSION = "1.3"

Folders = Sequence[str | Path]
"""A user's config folders. They add names, and cannot replace ours."""


class _Files(ConfigRepository):
    """Our folder and the user's, without the schemas that a host program has stored."""

    def __init__(self, folders: Folders) -> None:
        Plugins.instance()  # Registers Hydra's readers.
        path = ConfigSearchPathImpl()
        for folder in (CONF, *folders):
            path.append("main", str(folder))
        super().__init__(path)
        self.loader = ConfigLoaderImpl(path)

    def get_schema_source(self) -> NoReturn:
        raise ConfigLoadError

    def names(self, group: str) -> Iterator[str]:
        yield from self.get_group_options(group)
        for inner in self.get_group_options(group, ObjectType.GROUP):
            yield from (f"{inner}/{name}" for name in self.names(f"{group}/{inner}"))


def options(group: str, folders: Folders = ()) -> list[str]:
    with _our_hydra_version():
        return list(_Files(folders).names(group))


def compose(group: str, name: str, folders: Folders = ()) -> dict[str, Any]:
    """All that `group=name` adds to a config, with its tables and interpolations still open."""
    return _compose(group, name, folders) if folders else copy.deepcopy(_packaged(group, name))


def read_option(group: str, name: str, folders: Folders = ()) -> dict[str, Any]:
    """The group's own part of what `compose` gives."""
    config = compose(group, name, folders)
    require(group in config, f"{group}/{name}.yaml needs the first line `# @package {group}`.")
    return config[group]


@cache
def _packaged(group: str, name: str) -> dict[str, Any]:
    """Only our files are cached: a user may edit theirs while a notebook runs."""
    return _compose(group, name, ())


def _compose(group: str, name: str, folders: Folders) -> dict[str, Any]:
    known = options(group, folders)
    require(name in known, f"There is no {group} named {name}. Choose from: {', '.join(known)}.")
    files = _Files(folders)
    try:
        with _our_hydra_version(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*missing `_self_`")  # Meant for a command's file.
            parts = create_defaults_list(
                files, f"{group}/{name}", [], prepend_hydra=False, skip_missing=False
            )
            config = files.loader._compose_config_from_defaults_list(parts.defaults, files)
    except (HydraException, YAMLError) as error:
        raise RestoreError(f"Cannot read {group}/{name}.yaml: {first_line(error)}") from error
    composed: Any = OmegaConf.to_container(config)
    return composed


@contextmanager
def _our_hydra_version() -> Iterator[None]:
    """Hydra keeps its compatibility level in a global, and a host program may have another."""
    level = VersionBase.instance()
    hosts = level.version_base
    setbase(HYDRA_VERSION)
    try:
        yield
    finally:
        level.version_base = hosts

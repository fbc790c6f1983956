"""Settings whose best value depends on the situation.

In a YAML file, such a setting is a table with a `default`. Its other keys name a sampler, a family
of priors, a task, a data set or a command, and an entry may be a table again:

    zeta: {default: 0.3, inpainting: 0.5, compact: {default: 1.0, hdr: 0.2}}

A plain value, from the command line for instance, replaces the whole table.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from restore.config.checks import suggestion
from restore.config.objects import create, made_by, plain
from restore.config.options import Folders, compose, options, read_option
from restore.errors import RestoreError, require
from restore.files.packaged import CONF

FAMILIES = ("adm", "compact", "diffusers", "latent", "ldm", "ncsnpp", "turbo", "other")
COMMANDS = ("eval", "train")
NAMED_GROUPS = ("sampler", "task", "dataset")


@dataclass(frozen=True)
class Situation:
    """What is known of a job. Every command resolves its settings through one of these."""

    sampler: str | None = None
    family: str | None = None
    """The prior's, once it is loaded."""
    task: str | None = None
    dataset: str | None = None
    command: str | None = None
    prior: str | None = None
    """Its name is no key of tables, but a setting may refer to it as ${prior.name}."""
    folders: Folders = ()

    @classmethod
    def of(cls, config: dict[str, Any], command: str, folders: Folders = ()) -> Situation:
        """That of a whole config, as a Hydra command composed it."""
        groups = [group for group in (*NAMED_GROUPS, "prior", "operator") if group in config]
        for group in groups:
            require(
                "name" in config[group],
                f"The {group}'s YAML file needs a line such as `name: mine`.",
            )
        names = {group: config[group]["name"] for group in groups if group != "operator"}
        return cls(**names, command=command, folders=folders)

    @property
    def keys(self) -> list[str]:
        """A table gives its entry for the first of these that it has."""
        keys = (self.sampler, self.family, self.task, self.dataset, self.command)
        return [key for key in keys if key is not None]

    def resolve(self, settings: Any) -> Any:
        """`settings` with each table replaced by its entry. A key that names nothing is refused."""
        unknown = {
            key: place
            for place, key in _table_keys(settings)
            if key not in ("default", *self.keys, *_packaged_keys())
        }
        known = {*self._users_keys(), *_packaged_keys()} if unknown else set()
        for key, place in unknown.items():
            if key not in known:
                raise RestoreError(
                    f"The table {place} has the key {key}, which is no sampler, family of priors, "
                    f"task or data set.{suggestion(key, ['default', *known])}"
                )
        return choose(settings, *self.keys)

    def settings(self, group: str, name: str) -> dict[str, Any]:
        """What `group=name` adds to a config, resolved. A task also adds its operator and noise."""
        own = self.resolve(compose(group, name, self.folders))
        names = {other: {"name": getattr(self, other)} for other in (*NAMED_GROUPS, "prior")}
        resolved = plain(DictConfig(names | own))
        return {key: resolved[key] for key in own}

    def make(self, group: str, name: str, **changes: Any) -> Any:
        """The object that `group=name` stands for."""
        return create(self.settings(group, name)[group] | changes)

    def _users_keys(self) -> Iterator[str]:
        """Their files may be named otherwise than what is in them, so each is read."""
        for group in (*NAMED_GROUPS, "prior"):
            for name in set(options(group, self.folders)) - set(options(group)):
                try:
                    settings = read_option(group, name, self.folders)
                    made: Any = made_by(settings, object) if group == "prior" else None
                    yield made.family if made else settings["name"]
                except RestoreError, KeyError, AttributeError:
                    continue  # A broken file matters only to a job that names it.


def choose(settings: Any, *keys: str) -> Any:
    """Replace each table in `settings` by its entry for the first of `keys` that it has."""
    if not isinstance(settings, dict):
        return settings
    if "default" not in settings:
        return {name: choose(value, *keys) for name, value in settings.items()}
    return choose(settings[next((key for key in keys if key in settings), "default")], *keys)


def usual(what: str, *keys: str) -> Any:
    """A default that follows from other choices, such as a sampler's usual prior."""
    tables: Any = OmegaConf.to_container(OmegaConf.load(CONF / "common" / "usual.yaml"))
    return choose(tables[what], *keys)


@cache
def _packaged_keys() -> frozenset[str]:
    names = (Path(name).name for group in NAMED_GROUPS for name in options(group))
    return frozenset((*FAMILIES, *COMMANDS, *names))


def _table_keys(settings: Any, place: str = "") -> Iterator[tuple[str, Any]]:
    """Each table's place with each of its keys. A table may have misspelt its `default`."""
    if not isinstance(settings, dict):
        return
    near = get_close_matches("default", [str(key) for key in settings], cutoff=0.85)
    is_table = "default" in settings or (near and "_target_" not in settings)
    for key, value in settings.items():
        if is_table:
            yield place, key
        yield from _table_keys(value, f"{place}.{key}".lstrip("."))

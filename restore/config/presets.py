"""Settings whose best value depends on the task or the prior.

In a YAML file, such a setting is a table with a `default`. Its other keys name a task, a data set or
a family of priors, and an entry may be a table again:

    zeta: {default: 0.3, inpainting: 0.5, compact: {default: 1.0, hdr: 0.2}}

A plain value, from the command line for instance, replaces the whole table.
"""

from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from restore.errors import require

CONF = Path(__file__).resolve().parents[2] / "conf"


def options(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


def read_option(group: str, name: str) -> dict[str, Any]:
    """One file of a config group, merged over the files that it builds on. Needs no Hydra."""
    require(
        name in options(group),
        f"There is no {group} named {name}. Choose from: {', '.join(options(group))}.",
    )
    own: Any = OmegaConf.to_container(OmegaConf.load(CONF / group / f"{name}.yaml"))
    parents = []
    for entry in own.pop("defaults", []):
        if isinstance(entry, dict):  # {"/group@key": name} puts that option under the key.
            [(place, option)] = entry.items()
            parents.append({place.split("@")[1]: read_option(group, option)})
        elif entry != "_self_":
            parents.append(read_option(group, entry))
    merged: Any = OmegaConf.to_container(OmegaConf.merge(*parents, own))
    return merged


def choose(settings: Any, *keys: str) -> Any:
    """Replace each table in `settings` by its entry for the first of `keys` that it has."""
    if not isinstance(settings, dict):
        return settings
    if "default" not in settings:
        return {name: choose(value, *keys) for name, value in settings.items()}
    return choose(settings[next((key for key in keys if key in settings), "default")], *keys)

"""Checks on settings. Hydra takes any key after a `+`, and any word for a value."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from restore.errors import RestoreError, require


def require_keys(settings: Mapping[str, Any], known: Collection[str], group: str = "") -> None:
    """Refuse a setting that nothing would read."""
    prefix = f"{group}." if group else ""
    for key in settings:
        if key not in known:
            hint = suggestion(key, known) or f" The options are: {', '.join(sorted(known))}."
            raise RestoreError(f"There is no option {prefix}{key}.{hint}")


def require_flag(name: str, value: object) -> None:
    require(value in (True, False), f"{name} must be true or false; it is {value}.")


def require_count(name: str, value: object, least: int = 1, most: int | None = None) -> None:
    span = f"from {least} up" if most is None else f"from {least} to {most}"
    require(
        isinstance(value, int) and least <= value and (most is None or value <= most),
        f"{name} must be a whole number {span}; it is {value}.",
    )


def suggestion(word: object, known: Iterable[str]) -> str:
    """A sentence to end the message about a misspelt word, if any known one is near."""
    near = get_close_matches(str(word), list(known), n=1)
    return f" Did you mean {near[0]}?" if near else ""

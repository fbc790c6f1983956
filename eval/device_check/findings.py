"""What a check found."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass

from restore.errors import first_line


@dataclass(frozen=True)
class Finding:
    title: str
    passed: bool
    result: str
    trace: str = ""

    def __str__(self) -> str:
        return f"{'ok' if self.passed else 'FAILED':6} {self.title}: {self.result}"


def attempt(title: str, check: Callable[[], tuple[bool, str]]) -> Finding:
    """An error fails its own check only."""
    try:
        return Finding(title, *check())
    except Exception as error:
        return Finding(title, False, first_line(error), traceback.format_exc())


def describe_dropped(dropped: dict[str, str]) -> str:
    return "".join(f"; ran without {name}, since {reason}" for name, reason in dropped.items())

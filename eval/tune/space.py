"""A sampler's search space, from its file in the config group `space`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

from optuna import Trial

from restore.config.checks import require_flag, require_keys
from restore.errors import RestoreError, require

EDGE = 0.05
"""A winner this near to an end, as a share of the range, might have gone further."""


@dataclass(frozen=True)
class Choices:
    choices: list[Any]

    def including(self, value: Any) -> Choices:
        return self if value in self.choices else Choices([*self.choices, value])

    def suggest(self, trial: Trial, name: str) -> Any:
        return trial.suggest_categorical(name, self.choices)


@dataclass(frozen=True)
class Range:
    """Of whole numbers if both ends are."""

    low: float
    high: float
    log: bool = False
    side_power: float = 0
    """The best value grows with the image's side to this power, which matters on crops."""

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def including(self, value: Any) -> Range:
        whole = self.whole and isinstance(value, int)
        low, high = min(self.low, value), max(self.high, value)
        return replace(self, low=low if whole else float(low), high=high if whole else float(high))

    def suggest(self, trial: Trial, name: str) -> float:
        if self.whole:
            return trial.suggest_int(name, int(self.low), int(self.high), log=self.log)
        return trial.suggest_float(name, self.low, self.high, log=self.log)

    def just_beyond(self, value: float) -> float | None:
        """A value outside the range, if `value` is at or near an end."""
        low, high, at = (math.log(x) if self.log else x for x in (self.low, self.high, value))
        if EDGE < (share := (at - low) / (high - low)) < 1 - EDGE:
            return None
        end, outward = (self.low, -1) if share < 0.5 else (self.high, 1)
        return end + outward * (1 if self.whole else 1e-3 * (abs(end) or self.high - self.low))


@dataclass(frozen=True)
class Space:
    axes: dict[str, Range | Choices]
    start: dict[str, Any]
    """The present settings, which are always inside it."""
    check: Callable[[dict[str, Any]], object]
    """Raises if the sampler refuses these settings."""

    @classmethod
    def of(
        cls,
        declared: dict[str, Any],
        present: dict[str, Any],
        check: Callable[[dict[str, Any]], object],
    ) -> Space:
        require_keys(declared, present, "sampler")
        axes = {key: _axis(f"space.{key}", entry, present[key]) for key, entry in declared.items()}
        for key, axis in axes.items():
            for value in axis.choices if isinstance(axis, Choices) else (axis.low, axis.high):
                try:
                    check({key: value})
                except RestoreError as error:
                    raise RestoreError(f"Narrow space.{key}: {error}") from error
        return cls(axes, {key: present[key] for key in axes}, check)

    def suggest(self, trial: Trial) -> dict[str, Any]:
        return {key: axis.suggest(trial, key) for key, axis in self.axes.items()}

    def on_crops(self, settings: dict[str, Any], share: float) -> dict[str, Any]:
        """What stands for `settings` on crops whose side is this share of the images'."""
        scaled = dict(settings)
        for key, axis in self.axes.items():
            if isinstance(axis, Range) and axis.side_power:
                value = settings[key] * share**axis.side_power
                scaled[key] = round(value) if axis.whole else value
        return scaled

    def edges(self, settings: dict[str, Any]) -> Iterator[str]:
        """The settings that lie at an end of their range, unless the sampler itself ends there."""
        for key, axis in self.axes.items():
            if isinstance(axis, Range) and (beyond := axis.just_beyond(settings[key])) is not None:
                try:
                    self.check(settings | {key: beyond})
                except RestoreError:
                    continue
                yield key


def _axis(place: str, entry: Any, present: Any) -> Range | Choices:
    forms = "{low: 0.1, high: 10.0, log: true} or {choices: [a, b]}"
    require(isinstance(entry, dict), f"{place} must be like {forms}.")
    if "choices" in entry:
        require_keys(entry, ["choices"], place)
        require(
            isinstance(entry["choices"], list)
            and not any(isinstance(choice, list | dict) for choice in (*entry["choices"], present)),
            f"{place}.choices must list numbers, words or switches.",
        )
        return Choices(entry["choices"]).including(present)
    require_keys(entry, [field.name for field in fields(Range)], place)
    require_flag(f"{place}.log", entry.get("log", False))
    numbers = entry.get("low"), entry.get("high"), entry.get("side_power", 0), present
    require(
        all(isinstance(n, int | float) and math.isfinite(n) for n in numbers)
        and entry["low"] < entry["high"],
        f"{place} must be like {forms}, and a range needs a setting that is a number.",
    )
    axis = Range(**entry).including(present)
    require(
        axis.low > 0 or not axis.log,
        f"{place} has a log scale, so its ends and the present setting must be above 0.",
    )
    return axis

"""A preset: the winners of `python -m eval.tune`, which `preset=NAME` gives to `python -m eval`."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from eval.identity import problem_name
from eval.likeness import first_copy
from restore.errors import RestoreError, require
from restore.files.atomic import write_text
from restore.files.digests import json_digest

FORMAT = 1
TERMS = ("metric", "crop", "images")
HEADING = "# Written by python -m eval.tune. Use it as preset={name}, with --config-dir.\n"


@dataclass(frozen=True)
class Case:
    """What a search was for."""

    sampler: str
    task: str
    prior: str
    measurement: str
    """A digest of the operator's and the noise's settings, and of the images' size."""
    given: dict[str, Any]
    """The sampler's settings that the command line gave."""

    @classmethod
    def of(cls, config: dict[str, Any], overrides: Sequence[str]) -> Case:
        keys = {override.lstrip("+").partition("=")[0] for override in overrides}
        return cls(
            config["sampler"]["name"],
            problem_name(config["task"]["name"], config["operator"]["name"]),
            config["prior"]["name"],
            json_digest([config["operator"], config["noise"], config["dataset"]["size"]])[:8],
            {key: value for key, value in config["sampler"].items() if f"sampler.{key}" in keys},
        )

    @property
    def names(self) -> tuple[str, str, str]:
        return self.sampler, self.task, self.prior


@dataclass(frozen=True)
class Winner:
    case: Case
    settings: dict[str, Any]
    trials: int
    score: float
    score_before: float | None
    """That of the settings which the search started from; None if they diverged."""
    on_edge: list[str]


@dataclass(frozen=True)
class Preset:
    name: str
    terms: dict[str, Any]
    """What all its searches share: the metric, the crop, and thumbnails of the `images`."""
    winners: list[Winner] = field(default_factory=list)

    @classmethod
    def of(cls, stored: Any, place: object = "The preset") -> Preset:
        try:
            require(stored["format"] <= FORMAT, f"{place} is from a later version. Upgrade.")
            winners = [Winner(**w | {"case": Case(**w["case"])}) for w in stored["winners"]]
            return cls(stored["name"], {key: stored["terms"][key] for key in TERMS}, winners)
        except (KeyError, TypeError) as error:
            raise RestoreError(
                f"{place} is not a file that `python -m eval.tune` wrote. Name such a file as "
                "preset=NAME with its --config-dir, or tune under another tuning.name."
            ) from error

    @classmethod
    def read(cls, path: Path) -> Preset:
        try:
            stored = yaml.safe_load(path.read_bytes())
        except yaml.YAMLError:
            stored = None
        return cls.of(stored, path)

    def write(self, path: Path) -> None:
        own = {"format": FORMAT, "name": self.name, "winners": list(map(asdict, self.winners))}
        text = yaml.safe_dump(own | {"terms": self.terms}, sort_keys=False, allow_unicode=True)
        write_text(path, HEADING.format(name=self.name) + text)

    def adding(self, winner: Winner) -> Preset:
        return replace(self, winners=[*(w for w in self.winners if w.case != winner.case), winner])

    def check_apart_from(self, test_images: Iterable[Path]) -> None:
        if copy := first_copy(test_images, self.terms["images"].values()):
            raise RestoreError(
                f"The test image {copy[0]} is the tuning image {[*self.terms['images']][copy[1]]} of "
                f"the preset {self.name}, so its scores would be too high. Tune on other images "
                "(tuning.root=FOLDER), or test on others."
            )

    def applied_to(self, case: Case) -> tuple[dict[str, Any], list[str]]:
        """The settings for a job, of which those that it was given stay, and caveats on fairness."""

        def fit(winner: Winner) -> tuple[bool, bool]:
            agrees = all(
                case.given.get(k, value) == value for k, value in winner.case.given.items()
            )
            return winner.case.measurement == case.measurement, agrees

        latest_first = [w for w in reversed(self.winners) if w.case.names == case.names]
        if not latest_first:
            return {}, ["not tuned"]
        winner, most = max(latest_first, key=fit), max(w.trials for w in self.winners)
        caveats = [] if fit(winner)[0] else ["tuned on other measurements"]
        caveats += [f"tuned with {winner.trials} of {most} trials"] * (winner.trials < most)
        return winner.case.given | winner.settings | case.given, caveats

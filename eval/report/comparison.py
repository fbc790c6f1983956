"""Sorting finished runs into comparisons: sets of runs that saw the very same measurements."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from eval.identity import MEASUREMENT_KEYS, METHOD_KEYS, problem_of
from eval.metrics import Metric, metrics_of
from eval.metrics.statistics import margin
from eval.report.published import published_scores
from eval.results import Record, ResultFolder
from restore.files.digests import json_digest
from restore.jobs.folder import flatten

BASELINE = "subdaps_pp"
DIGEST = re.compile(r"[0-9a-f]{16,}")


@dataclass
class Entry:
    """One finished run, or the mean of one method's runs with several seeds."""

    folder: ResultFolder
    settings: dict[str, Any]
    summary: dict[str, Any]
    records: list[Record]
    label: str = ""
    varied: dict[str, Any] = field(default_factory=dict)
    """The settings that tell it from other runs of the same sampler and prior."""
    pooled: list[Entry] = field(default_factory=list)
    """The runs that it is the mean of, if there are several."""

    @classmethod
    def read(cls, folder: ResultFolder) -> Entry:
        summary = folder.summary()
        records = sorted(folder.records(summary["names"]), key=lambda r: (r["image"], r["name"]))
        return cls(folder, folder.settings(), summary, records)

    @classmethod
    def mean_of(cls, runs: list[Entry]) -> Entry:
        """Each image counts once, so that intervals stay those over independent images."""
        runs = sorted(runs, key=lambda run: run.settings["seed"])
        first, seeds = runs[0], ",".join(str(run.settings["seed"]) for run in runs)
        images = zip(*(run.records for run in runs), strict=True)
        summary = _averaged([run.summary for run in runs])
        if own := summary.get("own_metrics"):
            summary["own_metrics"] = {name: first.summary["own_metrics"][name] for name in own}
        summary["device"] = ", ".join(sorted({run.summary["device"] for run in runs}))
        settings = first.settings | {"seed": seeds}
        return cls(first.folder, settings, summary, list(map(_averaged, images)), pooled=runs)

    @property
    def runs(self) -> list[Entry]:
        return self.pooled or [self]

    @property
    def measurement(self) -> dict[str, Any]:
        images = json_digest([record["image"] for record in self.records])[:6]
        settings = {key: self.settings[key] for key in MEASUREMENT_KEYS if key in self.settings}
        return flatten(settings) | {"images": images}

    @property
    def method(self) -> dict[str, Any]:
        settings = {key: self.settings[key] for key in METHOD_KEYS if key in self.settings}
        return flatten({"revision": 0} | settings)

    @property
    def sampler(self) -> str:
        return str(self.settings["sampler"]["name"])

    @property
    def caveats(self) -> list[str]:
        return [f"({label})" for label in self.summary["labels"]]

    @property
    def problem(self) -> str:
        return problem_of(self.settings)

    @property
    def published(self) -> dict[str, float]:
        return published_scores(self.settings)

    def values(self, metric: str) -> list[float]:
        """Each image's score, if the run has this metric and it is one for single images."""
        known = metric in self.summary["confidence_intervals"]
        return [record["metrics"][metric] for record in self.records] if known else []

    def rename_metric(self, old: str, new: str, label: str) -> None:
        own = self.summary["own_metrics"]
        own[new] = own.pop(old) | {"label": label}
        tables = self.summary["metrics"], self.summary["confidence_intervals"]
        for table in (*tables, *(record["metrics"] for record in self.records)):
            table[new] = table.pop(old)

    def mean(self, metric: str) -> float | None:
        return (
            fmean(values)
            if (values := self.values(metric))
            else self.summary["metrics"].get(metric)
        )


@dataclass
class Comparison:
    dataset: str
    problem: str
    details: list[str]
    """What tells it from others of the same data set and problem."""
    entries: list[Entry]

    @property
    def title(self) -> str:
        first = self.entries[0]
        seeds = f", mean of {len(first.pooled)} seeds" if first.pooled else ""
        counts = f"{self.problem}, {self.dataset}, {len(first.records)} images{seeds}"
        return " ".join([counts, *self.details])

    @property
    def metrics(self) -> dict[str, Metric]:
        known = {k: metric for e in self.entries for k, metric in metrics_of(e.summary).items()}
        return {k: m for k, m in known.items() if any(e.mean(k) is not None for e in self.entries)}

    def image_places(self, names: Sequence[str] = ()) -> list[int]:
        """Where these images are in each entry's records; by default all, in order of name."""
        places = {record["name"]: index for index, record in enumerate(self.entries[0].records)}
        return [places[name] for name in names or sorted(places) if name in places]

    @property
    def baseline(self) -> Entry:
        """What paired differences are taken from: the paper's method if it is there."""
        return min(self.entries, key=lambda entry: entry.sampler != BASELINE)

    def difference(self, entry: Entry, metric: str) -> tuple[float, float | None] | None:
        """The mean and 95% margin of the entry's lead over the baseline, image by image."""
        ours, theirs = entry.values(metric), self.baseline.values(metric)
        if entry is self.baseline or not (ours and theirs):
            return None
        leads = [a - b for a, b in zip(ours, theirs, strict=True)]
        return fmean(leads), margin(leads)


def compare(folders: list[ResultFolder]) -> list[Comparison]:
    """Methods that saw different measurements never share a comparison; its title says what differs."""
    entries = [Entry.read(folder) for folder in folders]
    _part_edited_metrics(entries)
    entries = list(_with_seeds_pooled(entries))
    comparisons = []
    for (dataset, problem), alike in sorted(
        grouped(entries, lambda e: (e.settings["dataset"], e.problem)).items()
    ):
        keys = _varying(entry.measurement for entry in alike)
        alike.sort(key=lambda entry: [_sortable(entry.measurement.get(key)) for key in keys])
        for members in grouped(alike, lambda entry: json_digest(entry.measurement)).values():
            details = {key: members[0].measurement.get(key) for key in keys}
            comparisons.append(
                Comparison(dataset, problem, assignments(details), _labelled(members))
            )
    return comparisons


def _part_edited_metrics(entries: list[Entry]) -> None:
    """Scores that different code gave under one name get a column each."""
    own = [
        (e, name, shown)
        for e in entries
        for name, shown in e.summary.get("own_metrics", {}).items()
    ]
    for entry, name, shown in own:
        if any(other == name and theirs["code"] != shown["code"] for _, other, theirs in own):
            code = shown["code"][:6]
            entry.rename_metric(name, f"{name}_{code}", f"{shown['label']} ({code})")


def _with_seeds_pooled(entries: list[Entry]) -> Iterator[Entry]:
    """Only where each method ran once with each seed, so that differences stay paired."""

    def but_for_seed(entry: Entry) -> str:
        return json_digest([entry.settings["dataset"], entry.measurement | {"seed": None}])

    for alike in grouped(entries, but_for_seed).values():
        methods = grouped(alike, lambda entry: json_digest(entry.method)).values()
        seeds = sorted({entry.settings["seed"] for entry in alike})
        whole = all(sorted(run.settings["seed"] for run in runs) == seeds for runs in methods)
        yield from map(Entry.mean_of, methods) if whole and len(seeds) > 1 else alike


def _averaged(values: Sequence[Any]) -> Any:
    """Numbers become their mean, dictionaries keep the keys that all have, and the rest the first."""
    if all(isinstance(value, dict) for value in values):
        keys = [key for key in values[0] if all(key in value for value in values)]
        return {key: _averaged([value[key] for value in values]) for key in keys}
    return fmean(values) if all(isinstance(v, int | float) for v in values) else values[0]


def _sortable(value: Any) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (math.inf, str(value))


def _labelled(entries: list[Entry]) -> list[Entry]:
    names = ("sampler.name", "prior.name", "engine.name")
    shown = [key for key in _varying(entry.method for entry in entries) if key in names[1:]]
    for family in grouped(
        entries, lambda entry: tuple(entry.method[key] for key in names)
    ).values():
        keys = _varying(entry.method for entry in family)
        plain = [key for key in keys if key != "code"]
        if len({str([entry.method.get(key) for key in plain]) for entry in family}) == len(family):
            keys = plain  # Within one revision, the library's code matters only to tell runs apart.
        for entry in family:
            entry.varied = {key: entry.method.get(key) for key in keys}
            details = assignments({key: entry.method[key] for key in shown} | entry.varied)
            entry.label = " ".join([entry.sampler, *details, *entry.caveats])

    def order(entry: Entry) -> tuple[Any, ...]:
        numbers = [v for v in entry.varied.values() if isinstance(v, int | float)]
        return entry.method["sampler.name"], numbers, entry.label

    return sorted(entries, key=order)


def assignments(values: dict[str, Any]) -> list[str]:
    def short(key: str) -> str:
        return key.removeprefix("sampler.").removeprefix("swept.").removesuffix(".name")

    def brief(value: Any) -> Any:
        return value[:8] if isinstance(value, str) and DIGEST.fullmatch(value) else value

    return [f"{short(key)}={brief(value)}" for key, value in values.items()]


def _varying(settings: Iterable[dict[str, Any]]) -> list[str]:
    first, *others = settings
    keys = dict.fromkeys(key for each in (first, *others) for key in each)
    return [key for key in keys if any(other.get(key) != first.get(key) for other in others)]


def grouped[T](items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Any, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups

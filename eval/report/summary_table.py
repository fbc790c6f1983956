"""The table for a paper: methods down, tasks across, and each task's metrics below its name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from eval.report.comparison import Comparison, grouped
from eval.report.names import Names, listed, place
from eval.report.tables import Cell, number, scores
from restore.errors import require

INPUT = "Input"


@dataclass(frozen=True)
class TaskColumns:
    title: str
    metrics: list[str]
    """Their headings."""
    cells: dict[str, list[Cell]]
    """By method."""

    def row(self, method: str) -> list[Cell]:
        return self.cells.get(method, [Cell()] * len(self.metrics))


@dataclass(frozen=True)
class SummaryTable:
    title: str
    methods: list[str]
    tasks: list[TaskColumns]
    note: str


def summary_tables(
    comparisons: list[Comparison], names: Names, metrics: Sequence[str] = ()
) -> Iterator[SummaryTable]:
    """One for each data set. `metrics` chooses and orders the columns; by default all are shown."""
    scored = [name for comparison in comparisons for name in comparison.metrics]
    require(
        set(metrics) <= set(scored),
        f"The runs have only the metrics {listed(scored)}. `python -m eval.rescore` adds others.",
    )
    for dataset, alike in grouped(comparisons, lambda comparison: comparison.dataset).items():
        alike.sort(key=lambda comparison: place(comparison.problem))
        rows = {name: e.sampler for c in alike for name, e in names.methods(c).items()}
        methods = [INPUT, *sorted(rows, key=lambda name: place(rows[name]))]
        tasks = [_columns(comparison, names, metrics) for comparison in alike]
        if scored_tasks := [task for task in tasks if task.metrics]:
            yield SummaryTable(names(dataset), methods, scored_tasks, _note(alike, names))


def _columns(comparison: Comparison, names: Names, chosen: Sequence[str]) -> TaskColumns:
    known = comparison.metrics
    shown = {name: known[name] for name in chosen or known if name in known}
    columns = [scores(comparison, name) for name in shown]
    by_entry = {
        id(entry): [Cell(column[index].text, column[index].rank) for column in columns]
        for index, entry in enumerate(comparison.entries)
    }
    before = {"psnr": fmean(record["input_psnr"] for record in comparison.baseline.records)}
    cells = {INPUT: [number(before.get(name), metric) for name, metric in shown.items()]}
    cells |= {name: by_entry[id(entry)] for name, entry in names.methods(comparison).items()}
    headings = [f"{m.label} {'↑' if m.higher_is_better else '↓'}" for m in shown.values()]
    return TaskColumns(names.task(comparison), headings, cells)


def _note(comparisons: list[Comparison], names: Names) -> str:
    entries = [entry for comparison in comparisons for entry in comparison.entries]
    images, seeds = (
        " or ".join(map(str, sorted(counts)))
        for counts in ({len(e.records) for e in entries}, {len(e.runs) for e in entries})
    )
    users = grouped(entries, lambda entry: entry.settings["prior"]["name"])
    usual, *others = sorted(users, key=lambda prior: -len(users[prior]))
    priors = [usual, *(f"{p} for {listed([names(e.sampler) for e in users[p]])}" for p in others)]
    return (
        f"Means over {images} image{'s' * (images != '1')}"
        f"{f' and {seeds} seeds' * (seeds != '1')}. Prior: {'; '.join(priors)}. "
        "The best of each column is bold, and the second is underlined."
    )

"""Comparisons as tables of text, before any format's markup."""

from collections.abc import Callable
from dataclasses import dataclass

from eval.metrics import METRICS, Metric
from eval.metrics.statistics import margin
from eval.report.comparison import Comparison, Entry

PSNR = METRICS["psnr"]
DRAW_COLUMNS = {"PSNR, one draw": "draw_metrics", "PSNR, least residual": "chosen_draw_metrics"}


@dataclass(frozen=True)
class Cell:
    text: str = ""
    rank: int | None = None
    """0 for the best of its column, and 1 for the second."""
    margin: str = ""

    def marked(self, escape: Callable[[str], str], ranks: tuple[str, str], margin: str) -> str:
        """In a markup language, given its templates for the two ranks and for the margin."""
        text = (
            escape(self.text) if self.rank is None else ranks[self.rank].format(escape(self.text))
        )
        return text + (margin.format(self.margin) if self.margin else "")


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""


def quality_table(comparison: Comparison) -> Table:
    entries, baseline = comparison.entries, comparison.baseline
    columns = {"Method": [Cell(entry.label) for entry in entries]}
    for metric, shown in comparison.metrics.items():
        name = f"FID (n={len(baseline.records)})" if metric == "fid" else shown.label
        name += f" ({metric})" * (name in columns)
        columns[name] = scores(comparison, metric)
        if any(metric in entry.published for entry in entries):
            columns[f"{shown.label}, paper"] = [
                number(e.published.get(metric), shown) for e in entries
            ]
    for name, key in DRAW_COLUMNS.items():
        if any(key in entry.summary for entry in entries):
            columns[name] = [number(e.summary.get(key, {}).get("psnr"), PSNR) for e in entries]
    if "kernel_similarity" in baseline.summary:
        columns["Kernel similarity"] = [
            Cell(f"{e.summary['kernel_similarity']:.3f}") for e in entries
        ]
    if len(entries) > 1:
        columns["PSNR lead"] = [_lead(comparison, entry) for entry in entries]
    columns["Seconds"] = [Cell(f"{entry.summary['seconds_per_image']:.3g}") for entry in entries]
    columns["Calls / backward"] = [
        Cell(f"{entry.summary['network_calls']:g} / {entry.summary['backward_passes']:g}")
        for entry in entries
    ]
    columns["Peak MB"] = [Cell(_memory(entry)) for entry in entries]

    priors = sorted({entry.settings["prior"]["name"] for entry in entries})
    devices = sorted({entry.summary["device"] for entry in entries})
    note = (
        f"Prior: {', '.join(priors)}. Device: {', '.join(devices)}. "
        f"Input PSNR {baseline.summary['input_psnr']:.2f}. "
        f"Margins are 95% intervals; the lead is paired, over {baseline.label}. "
        "Memory is listed from the smallest scale to full size."
    )
    return Table(
        comparison.title,
        list(columns),
        [list(row) for row in zip(*columns.values(), strict=True)],
        note,
    )


def overview_table(comparisons: list[Comparison], metric: str, label: str) -> Table:
    """Methods down, comparisons across."""
    columns = [
        dict(zip((entry.label for entry in c.entries), scores(c, metric), strict=True))
        if metric in c.metrics
        else {}
        for c in comparisons
    ]
    methods = dict.fromkeys(method for column in columns for method in column)
    rows = [[Cell(name), *(column.get(name, Cell()) for column in columns)] for name in methods]
    return Table(f"{label} overview", ["Method", *(c.title for c in comparisons)], rows)


def all_tables(comparisons: list[Comparison]) -> list[Table]:
    labels = {name: metric.label for c in comparisons for name, metric in c.metrics.items()}
    overviews = [overview_table(comparisons, *pair) for pair in labels.items() if comparisons[1:]]
    return [*overviews, *map(quality_table, comparisons)]


def scores(comparison: Comparison, metric: str) -> list[Cell]:
    """Ranked as printed, so that equal figures get equal marks. Random weights are never ranked."""
    shown, entries = comparison.metrics[metric], comparison.entries
    means = [
        None if (mean := entry.mean(metric)) is None else round(mean, shown.digits)
        for entry in entries
    ]
    ranked = [
        None if e.summary["weights_digest"] == "random" else m
        for e, m in zip(entries, means, strict=True)
    ]
    podium = sorted({m for m in ranked if m is not None}, reverse=shown.higher_is_better)[:2]
    return [
        Cell(
            number(mean, shown).text,
            podium.index(place)
            if len(entries) > 1 and place is not None and place in podium
            else None,
            number(margin(entry.values(metric)), shown).text,
        )
        for entry, mean, place in zip(entries, means, ranked, strict=True)
    ]


def number(value: float | None, metric: Metric) -> Cell:
    return Cell("" if value is None else f"{value:.{metric.digits}f}")


def _lead(comparison: Comparison, entry: Entry) -> Cell:
    lead = comparison.difference(entry, "psnr")
    return Cell() if lead is None else Cell(f"{lead[0]:+.2f}", margin=number(lead[1], PSNR).text)


def _memory(entry: Entry) -> str:
    peaks = entry.summary["peak_memory_mb_by_scale"]
    return " / ".join(f"{peaks[scale]:.0f}" for scale in sorted(peaks, key=int, reverse=True))

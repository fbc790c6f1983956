"""Comparisons as tables of text, before any format's markup."""

from dataclasses import dataclass

from eval.metrics import HIGHER_IS_BETTER, LABELS
from eval.metrics.statistics import margin
from eval.report.comparison import Comparison, Entry

DIGITS = {"psnr": 2, "ssim": 3, "lpips_vgg": 3, "lpips_alex": 3, "fid": 2}
DRAW_COLUMNS = {"PSNR, one draw": "draw_metrics", "PSNR, least residual": "chosen_draw_metrics"}


@dataclass(frozen=True)
class Cell:
    text: str = ""
    rank: int | None = None
    """0 for the best of its column, and 1 for the second."""
    margin: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""


def quality_table(comparison: Comparison) -> Table:
    entries, baseline = comparison.entries, comparison.baseline
    columns = {"Method": [Cell(entry.label) for entry in entries]}
    for metric in comparison.metrics:
        name = f"FID (n={len(baseline.records)})" if metric == "fid" else LABELS[metric]
        columns[name] = _scores(comparison, metric)
        if any(metric in entry.published for entry in entries):
            columns[f"{LABELS[metric]}, paper"] = [
                _number(e.published.get(metric), metric) for e in entries
            ]
    for name, key in DRAW_COLUMNS.items():
        if any(key in entry.summary for entry in entries):
            columns[name] = [_number(e.summary.get(key, {}).get("psnr"), "psnr") for e in entries]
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


def overview_table(comparisons: list[Comparison], metric: str) -> Table:
    """Methods down, comparisons across."""
    columns = [
        dict(zip((entry.label for entry in c.entries), _scores(c, metric), strict=True))
        for c in comparisons
    ]
    labels = dict.fromkeys(label for column in columns for label in column)
    rows = [[Cell(label), *(column.get(label, Cell()) for column in columns)] for label in labels]
    return Table(f"{LABELS[metric]} overview", ["Method", *(c.title for c in comparisons)], rows)


def all_tables(comparisons: list[Comparison]) -> list[Table]:
    metrics = (
        [m for m in LABELS if any(m in c.metrics for c in comparisons)]
        if len(comparisons) > 1
        else []
    )
    return [*(overview_table(comparisons, m) for m in metrics), *map(quality_table, comparisons)]


def _scores(comparison: Comparison, metric: str) -> list[Cell]:
    """Ranked as printed, so that equal figures get equal marks. Random weights are never ranked."""
    digits, entries = DIGITS[metric], comparison.entries
    means = [
        None if (mean := entry.mean(metric)) is None else round(mean, digits) for entry in entries
    ]
    ranked = [
        None if e.summary["weights_digest"] == "random" else m
        for e, m in zip(entries, means, strict=True)
    ]
    podium = sorted({m for m in ranked if m is not None}, reverse=metric in HIGHER_IS_BETTER)[:2]
    return [
        Cell(
            _number(mean, metric).text,
            podium.index(place)
            if len(entries) > 1 and place is not None and place in podium
            else None,
            _number(margin(entry.values(metric)), metric).text,
        )
        for entry, mean, place in zip(entries, means, ranked, strict=True)
    ]


def _number(value: float | None, metric: str) -> Cell:
    return Cell("" if value is None else f"{value:.{DIGITS[metric]}f}")


def _lead(comparison: Comparison, entry: Entry) -> Cell:
    lead = comparison.difference(entry, "psnr")
    return Cell() if lead is None else Cell(f"{lead[0]:+.2f}", margin=_number(lead[1], "psnr").text)


def _memory(entry: Entry) -> str:
    peaks = entry.summary["peak_memory_mb_by_scale"]
    return " / ".join(f"{peaks[scale]:.0f}" for scale in sorted(peaks, key=int, reverse=True))

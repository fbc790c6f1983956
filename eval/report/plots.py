"""Plots of quality against cost, and against a setting that a sweep varied."""

from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eval.report.comparison import Comparison, Entry, grouped
from eval.report.names import Names

MARKERS = "o^sDv"
PASSES = "full_size_passes"


def against_passes(comparison: Comparison, names: Names) -> Figure | None:
    """A cost that is the same on any machine. Runs of the first release did not record it."""
    counted = sum(entry.summary.get(PASSES, 0) > 0 for entry in comparison.entries)
    label = "Network passes at full size"
    return _against_cost(comparison, names, PASSES, label) if counted > 1 else None


def for_the_page(comparison: Comparison, names: Names) -> Iterator[tuple[str, Figure]]:
    if len(comparison.entries) > 1:
        figure = _against_cost(comparison, names, "seconds_per_image", "Seconds an image")
        yield "Quality against time", figure
    for entries in _series(comparison):
        if len(entries) > 1:
            [key] = entries[0].varied
            caption = f"{entries[0].sampler}: quality against {key}"
            yield caption, _against_setting(comparison, entries, key)


def _series(comparison: Comparison) -> list[list[Entry]]:
    """A method's runs that differ in one setting belong together. Any other stands alone."""

    def series(entry: Entry) -> tuple[str, ...]:
        method = entry.sampler, entry.method["prior.name"], entry.method["engine.name"]
        return (*method, *entry.varied) if len(entry.varied) == 1 else (entry.label,)

    return list(grouped(comparison.entries, series).values())


def _panels(comparison: Comparison, x_label: str) -> tuple[Figure, dict[str, Axes]]:
    metrics = comparison.metrics
    height = max(3.2, 0.2 * len(comparison.entries))
    figure = Figure(figsize=(3.2 * len(metrics) + 2, height), layout="constrained")
    panels = dict(zip(metrics, figure.subplots(1, len(metrics), squeeze=False)[0], strict=True))
    for name, panel in panels.items():
        better = "higher" if metrics[name].higher_is_better else "lower"
        panel.set(xlabel=x_label, ylabel=f"{metrics[name].label} ({better} is better)")
        panel.grid(alpha=0.3)
    return figure, panels


def _against_cost(comparison: Comparison, names: Names, cost: str, label: str) -> Figure:
    """Runs of one series are joined by a line."""
    figure, panels = _panels(comparison, label)
    methods = {name: e for name, e in names.methods(comparison).items() if e.summary.get(cost)}
    for metric, panel in panels.items():
        points = {id(e): (e.summary[cost], _mean(e, metric)) for e in methods.values()}
        for index, entry in enumerate(methods.values()):
            style: dict[str, Any] = {"marker": MARKERS[index // 10 % len(MARKERS)], "ls": ""}
            panel.plot(*points[id(entry)], color=f"C{index}", **style)
        for series in _series(comparison):
            joined = sorted(points[id(entry)] for entry in series if id(entry) in points)
            if len(joined) > 1:
                panel.plot(*zip(*joined, strict=True), color="0.6", lw=0.8, zorder=1)
        panel.set_xscale("log")
        panel.xaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_minor_formatter(_minor_label(panel))
    figure.legend(panel.lines[: len(methods)], list(methods), loc="outside right center")
    return figure


def _mean(entry: Entry, metric: str) -> float:
    return float("nan") if (mean := entry.mean(metric)) is None else mean


def _minor_label(panel: Axes) -> str:
    low, high = panel.get_xlim()
    return "{x:g}" if high < 8 * low else ""


def _against_setting(comparison: Comparison, entries: list[Entry], key: str) -> Figure:
    figure, panels = _panels(comparison, key)
    values = [str(entry.varied[key])[:12] for entry in entries]
    for metric, panel in panels.items():
        panel.plot(values, [_mean(entry, metric) for entry in entries], marker="o")
    return figure

"""The figure for a paper: each method's result on a few images, with a zoomed detail and scores."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image
from scipy.ndimage import gaussian_gradient_magnitude, uniform_filter

from eval.metrics.fidelity import Pixels
from eval.report.comparison import Comparison
from eval.report.names import Names
from eval.report.tables import number

WIDTH_INCHES = 7.0
MOST_COLUMNS = 7
LARGEST_SIDE = 1024
SCORES_SHOWN = 2
DETAIL, INSET = 0.18, 0.48
"""The sides of the zoomed part and of its enlargement, as shares of the image's."""
FRAME: dict[str, Any] = {"fill": False, "edgecolor": "#ffb000", "linewidth": 0.7}
GAP = 0.03
POINTS = 7.0

Point = tuple[float, float]
"""Across and down, as shares of the image's sides."""


@dataclass(frozen=True)
class Panel:
    pixels: Pixels
    caption: str = ""


def comparison_figure(
    comparison: Comparison, names: Names, images: Sequence[int], zoom: Point | None = None
) -> Figure:
    """Methods across and images down. Lengths are in widths of a picture."""
    columns = _columns(comparison, names, images)
    truths = [panel.pixels for panel in columns[-1][1]]
    centres = [zoom or busiest_place(truth) for truth in truths]
    across = math.ceil(len(columns) / math.ceil(len(columns) / MOST_COLUMNS))
    width = across * (1 + GAP) + GAP
    inches = WIDTH_INCHES / width
    line = 1.35 * POINTS / 72 / inches
    letters = int(inches * 72 / (0.58 * POINTS))

    figure = Figure()
    axes, top = figure.add_axes((0, 0, 1, 1)), GAP
    for start in range(0, len(columns), across):
        band = [
            (textwrap.wrap(title, letters), own) for title, own in columns[start : start + across]
        ]
        top += line * max(len(title) for title, _ in band)
        lefts = [GAP + index * (1 + GAP) for index in range(len(band))]
        for left, (title, _) in zip(lefts, band, strict=True):
            axes.text(left + 0.5, top, "\n".join(title), size=POINTS, ha="center", va="bottom")
        for row, truth in enumerate(truths):
            aspect = truth.shape[0] / truth.shape[1]
            size = min(1, 1.5 / aspect), min(aspect, 1.5)
            for left, (_, panels) in zip(lefts, band, strict=True):
                corner = left + (1 - size[0]) / 2, top + GAP
                _draw(axes, panels[row].pixels, corner, size, centres[row])
                below = corner[1] + size[1] + 0.15 * line
                axes.text(
                    left + 0.5, below, panels[row].caption, size=POINTS, ha="center", va="top"
                )
            top += GAP + size[1] + line
        top += line / 2
    axes.set(xlim=(0, width), ylim=(top, 0))
    axes.set_axis_off()
    figure.set_size_inches(WIDTH_INCHES, top * inches)
    return figure


def scores_shown(comparison: Comparison) -> list[str]:
    shared = (m for m in comparison.metrics if all(e.values(m) for e in comparison.entries))
    return list(shared)[:SCORES_SHOWN]


def busiest_place(truth: Pixels) -> Point:
    """The centre of the part with the most detail. It depends on no method's result."""
    grey = np.array(Image.fromarray(truth).convert("L").resize((128, 128)), dtype=float)
    detail = uniform_filter(
        gaussian_gradient_magnitude(grey, 1), round(128 * DETAIL), mode="constant"
    )
    row, column = np.unravel_index(detail.argmax(), detail.shape)
    return (float(column) + 0.5) / 128, (float(row) + 0.5) / 128


def _columns(
    comparison: Comparison, names: Names, images: Sequence[int]
) -> list[tuple[str, list[Panel]]]:
    """Of pooled seeds the lowest is shown, with its own scores."""
    first, metrics, shown = (
        comparison.entries[0].runs[0],
        comparison.metrics,
        scores_shown(comparison),
    )
    records = [first.records[index] for index in images]
    inputs = [
        Panel(
            first.folder.pixels("measured", r["name"]),
            number(r["input_psnr"], metrics["psnr"]).text,
        )
        for r in records
    ]
    columns = [("Input", inputs)]
    for title, entry in names.methods(comparison).items():
        run, panels = entry.runs[0], []
        for record in (run.records[index] for index in images):
            caption = " / ".join(number(record["metrics"][m], metrics[m]).text for m in shown)
            panels.append(Panel(run.folder.pixels("restored", record["name"]), caption))
        columns.append((title, panels))
    key = " / ".join(metrics[name].label for name in shown)
    return [
        *columns,
        ("Truth", [Panel(first.folder.pixels("truth", r["name"]), key) for r in records]),
    ]


def _draw(axes: Axes, pixels: Pixels, corner: Point, size: Point, centre: Point) -> None:
    """The picture, a frame round its detail, and the enlargement in the farthest corner."""
    whole, start = Image.fromarray(pixels), np.clip(np.subtract(centre, DETAIL / 2), 0, 1 - DETAIL)
    low = np.floor(start * whole.size).astype(int)
    high = low + np.ceil(np.multiply(DETAIL, whole.size)).astype(int).clip(max=whole.size - low)
    detail = whole.crop((*low.tolist(), *high.tolist()))
    inset = np.where(np.less(centre, 0.5), 1 - INSET, 0)

    def place(image: Image.Image | None, offset: np.ndarray, share: float, layer: int) -> None:
        (left, top), (wide, tall) = corner + offset * size, np.multiply(size, share)
        if image:
            image.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
            extent = left, left + wide, top + tall, top
            axes.imshow(image, extent=extent, interpolation="none", aspect="auto", zorder=layer)
        if share < 1:
            axes.add_patch(Rectangle((left, top), wide, tall, zorder=layer + 0.5, **FRAME))

    place(whole, np.zeros(2), 1, 0)
    place(None, start, DETAIL, 1)
    place(detail, inset, INSET, 2)

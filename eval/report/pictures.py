"""A report's figures and plots, as the content of files."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from eval.report import plots
from eval.report.comparison import Comparison
from eval.report.figure import Point, comparison_figure
from eval.report.names import Names, listed
from restore.errors import require

ROWS = 3
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "svg.hashsalt": "0",
    "pdf.fonttype": 42,
}
"""Users' text is never a formula, and publishers refuse the default Type 3 fonts."""
UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


@dataclass(frozen=True)
class Picture:
    comparison: str
    """Its title."""
    caption: str
    shown: bytes
    """For the page: a PNG or an SVG."""
    files: dict[str, bytes]


def pictures(
    comparisons: list[Comparison], names: Names, images: Sequence[str], zoom: Point | None
) -> list[Picture]:
    known = sorted(record["name"] for c in comparisons for record in c.entries[0].records)
    for name in images:
        require(
            name in known, f"No run has the image {name}. Some that they have: {listed(known[:9])}."
        )
    with matplotlib.rc_context(STYLE):
        return [
            picture
            for comparison, stem in zip(comparisons, _stems(comparisons), strict=True)
            for picture in _of_one(comparison, stem, names, images, zoom)
        ]


def _of_one(
    comparison: Comparison, stem: str, names: Names, images: Sequence[str], zoom: Point | None
) -> Iterator[Picture]:
    def saved(caption: str, name: str, figure: Figure, dpi: int) -> Picture:
        files = {f"figures/{name}.{kind}": _encoded(figure, kind, dpi) for kind in ("png", "pdf")}
        return Picture(comparison.title, caption, files[f"figures/{name}.png"], files)

    rows = (images and comparison.image_places(images)) or comparison.image_places()[:ROWS]
    caption = listed([comparison.entries[0].records[row]["name"] for row in rows])
    yield saved(
        f"Results on {caption}", stem, comparison_figure(comparison, names, rows, zoom), 250
    )
    if cost := plots.against_passes(comparison, names):
        yield saved("Quality against network passes", f"{stem}.cost", cost, 120)
    for caption, figure in plots.for_the_page(comparison, names):
        yield Picture(comparison.title, caption, _encoded(figure, "svg", 100), {})


def _stems(comparisons: list[Comparison]) -> Iterator[str]:
    seen: list[str] = []
    for comparison in comparisons:
        words = "-".join(map(str, [comparison.problem, comparison.dataset, *comparison.details]))
        stem = re.sub(r"[^a-z0-9_-]+", "_", words.lower())[:100]
        seen.append(stem)
        yield stem if seen.count(stem) == 1 else f"{stem}+{seen.count(stem)}"


def _encoded(figure: Figure, kind: str, dpi: int) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=dpi, metadata=UNDATED[kind])
    return buffer.getvalue()

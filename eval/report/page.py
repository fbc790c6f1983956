"""The HTML report: one file, with its pictures inside it."""

import base64
import io
from pathlib import Path
from typing import Any

from jinja2 import Environment
from PIL import Image

from eval.report.comparison import Comparison
from eval.report.pictures import Picture
from eval.report.summary_table import SummaryTable
from eval.report.tables import Table
from eval.results import ResultFolder

IMAGES_SHOWN = 4
LARGEST_SIDE = 1024


def page(
    comparisons: list[Comparison],
    summaries: list[SummaryTable],
    tables: list[Table],
    pictures: list[Picture],
    remarks: list[str],
) -> str:
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    figures = {
        c.title: [(p.caption, _source(p)) for p in pictures if p.comparison == c.title]
        for c in comparisons
    }
    return (
        Environment(autoescape=True, trim_blocks=True)
        .from_string(template)
        .render(
            summaries=summaries,
            tables=tables,
            remarks=remarks,
            figures=figures,
            gallery=[_gallery(c) for c in comparisons],
        )
    )


def _gallery(comparison: Comparison) -> dict[str, Any]:
    first, images = comparison.entries[0], []
    for index in comparison.image_places()[:IMAGES_SHOWN]:
        name = first.records[index]["name"]
        views = [
            {"label": kind, "source": _picture(first.folder, kind, name)}
            for kind in ("measured", "truth")
        ]
        for entry in comparison.entries:
            record = entry.runs[0].records[index]
            label = f"{entry.label}: {record['metrics']['psnr']:.2f} dB"
            views.append(
                {"label": label, "source": _picture(entry.folder, "restored", record["name"])}
            )
        images.append({"label": name, "views": views})
    return {"label": comparison.title, "images": images}


def _picture(folder: ResultFolder, kind: str, name: str) -> str:
    image = Image.fromarray(folder.pixels(kind, name))
    image.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
    return _jpeg(image)


def _source(picture: Picture) -> str:
    if picture.files:
        return _jpeg(Image.open(io.BytesIO(picture.shown)).convert("RGB"))
    return _address("svg+xml", picture.shown)


def _jpeg(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=97, subsampling=0)
    return _address("jpeg", buffer.getvalue())


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"

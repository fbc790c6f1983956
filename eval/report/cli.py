"""`python -m eval.report`: tables, figures and a comparison page for a run or a sweep."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

from eval.statuses import unfinished_jobs
from restore.config.cli import short_errors
from restore.errors import require
from restore.files.atomic import atomic_path, remove_partials, write_text


def report(
    places: list[Path],
    output: Path | None = None,
    only: set[str] | None = None,
    *,
    renamed: Mapping[str, str] | None = None,
    metrics: Sequence[str] = (),
    images: Sequence[str] = (),
    zoom: tuple[float, float] | None = None,
) -> Path:
    """Write every format into `output`, by default the first place's `report` folder.

    If `only` names some runs' folders, the others are listed but not compared.
    """
    # Late, so that help is quick.
    from eval.report import latex, text_formats
    from eval.report.comparison import compare
    from eval.report.names import Names
    from eval.report.page import page
    from eval.report.pictures import pictures
    from eval.report.summary_table import summary_tables
    from eval.report.tables import all_tables
    from eval.results import finished_runs

    require(all(0 <= share <= 1 for share in zoom or ()), "--zoom takes two numbers from 0 to 1.")
    runs = finished_runs(places)
    earlier = [run for run in runs if only is not None and run.path.name not in only]
    comparisons, names = compare([run for run in runs if run not in earlier]), Names(renamed or {})
    summaries, tables = list(summary_tables(comparisons, names, metrics)), all_tables(comparisons)
    drawn = pictures(comparisons, names, images, zoom)
    remarks = [str(job) for place in places for job in unfinished_jobs(place)]
    remarks += [f"from earlier code or commands: {run.path.name}" for run in earlier]
    output = output or places[0] / "report"
    files = {
        "table.md": text_formats.summary_markdown(summaries),
        "table.tex": latex.summary_latex(summaries),
        "report.md": text_formats.markdown(tables, remarks),
        "report.tex": latex.latex(tables, remarks),
        # The mark at the start tells spreadsheets that the text is UTF-8.
        "report.csv": "\ufeff" + text_formats.runs_csv(comparisons),
        "images.csv": "\ufeff" + text_formats.images_csv(comparisons),
        "report.html": page(comparisons, summaries, tables, drawn, remarks),
    }
    remove_partials(output, recursive=True, shared=True)
    for name, text in files.items():
        write_text(output / name, text)
    for name, content in (file for picture in drawn for file in picture.files.items()):
        with atomic_path(output / name) as partial:
            partial.write_bytes(content)
    print(f"Report: {output / 'report.html'}, with table.tex, figures/ and more beside it")
    return output


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m eval.report", description="Write tables, figures and a comparison page."
    )
    add = parser.add_argument
    add("folders", nargs="+", type=Path, help="output folders of runs or sweeps")
    add("-o", "--output", type=Path, help="where to write (default: FOLDER/report)")
    add(
        "--rename",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "SHOWN"),
        help="show a sampler, task or data set under another name; may be repeated",
    )
    add("--metrics", nargs="+", default=(), help="the table's columns (default: all)")
    add("--images", nargs="+", default=(), metavar="NAME", help="the figures' rows (default: 3)")
    add(
        "--zoom",
        nargs=2,
        type=float,
        metavar=("ACROSS", "DOWN"),
        help="the centre of the zoomed detail, from 0 to 1 (default: the busiest part)",
    )
    given = parser.parse_args()
    with short_errors():
        report(
            given.folders,
            given.output,
            renamed=dict(given.rename),
            metrics=given.metrics,
            images=given.images,
            zoom=given.zoom and tuple(given.zoom),
        )

"""`python -m eval.report`: tables and a comparison page for a run or a sweep."""

import argparse
from pathlib import Path

from eval.statuses import unfinished_jobs
from restore.config.cli import short_errors
from restore.files.atomic import remove_partials, write_text


def report(places: list[Path], output: Path | None = None, only: set[str] | None = None) -> Path:
    """Write every format into `output`, by default the first place's `report` folder.

    If `only` names some runs' folders, the others are listed but not compared.
    """
    # Late, so that help is quick.
    from eval.report import text_formats
    from eval.report.comparison import compare
    from eval.report.page import page
    from eval.report.tables import all_tables
    from eval.results import finished_runs

    runs = finished_runs(places)
    earlier = [run for run in runs if only is not None and run.path.name not in only]
    comparisons = compare([run for run in runs if run not in earlier])
    tables = all_tables(comparisons)
    remarks = [str(job) for place in places for job in unfinished_jobs(place)]
    remarks += [f"from earlier code or commands: {run.path.name}" for run in earlier]
    output = output or places[0] / "report"
    files = {
        "report.md": text_formats.markdown(tables, remarks),
        "report.tex": text_formats.latex(tables, remarks),
        # The mark at the start tells spreadsheets that the text is UTF-8.
        "report.csv": "\ufeff" + text_formats.runs_csv(comparisons),
        "images.csv": "\ufeff" + text_formats.images_csv(comparisons),
        "report.html": page(comparisons, tables, remarks),
    }
    remove_partials(output, shared=True)
    for name, text in files.items():
        write_text(output / name, text)
    print(f"Report: {output / 'report.html'}, with .md, .csv and .tex beside it")
    return output


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m eval.report", description="Write tables and a comparison page."
    )
    parser.add_argument("folders", nargs="+", type=Path, help="output folders of runs or sweeps")
    parser.add_argument("-o", "--output", type=Path, help="where to write (default: FOLDER/report)")
    arguments = parser.parse_args()
    with short_errors():
        report(arguments.folders, arguments.output)

"""Markdown and CSV. Whatever a user named stays plain text in each."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from eval.metrics.statistics import margin
from eval.report.comparison import Comparison
from eval.report.summary_table import SummaryTable
from eval.report.tables import Cell, Table


def markdown(tables: list[Table], remarks: list[str]) -> str:
    lines = ["# Results", "", "The best of each column is bold, and the second is underlined."]
    for table in tables:
        lines += ["", *_section(table.title, table.header, [map(_cell, r) for r in table.rows])]
        lines += ["", _text(table.note)] if table.note else []
    if remarks:
        lines += ["", "## Not in the tables", "", *(f"- {_text(remark)}" for remark in remarks)]
    return "\n".join(lines) + "\n"


def summary_markdown(tables: list[SummaryTable]) -> str:
    """Markdown has no heading over several columns, so a task's metrics share a cell."""
    lines = []
    for table in tables:
        header = ["Method", *(f"{t.title}: {' / '.join(t.metrics)}" for t in table.tasks)]
        rows = [
            [_text(method), *(_joined(task.row(method)) for task in table.tasks)]
            for method in table.methods
        ]
        lines += [*_section(table.title, header, rows), "", _text(table.note), ""]
    return "\n".join(lines)


def _section(title: str, header: list[str], rows: Iterable[Iterable[str]]) -> list[str]:
    table = [map(_text, header), ["---", *["--:"] * (len(header) - 1)], *rows]
    return [f"## {_text(title)}", "", *(f"| {' | '.join(row)} |" for row in table)]


def _joined(cells: list[Cell]) -> str:
    return " / ".join(_cell(cell) or "-" for cell in cells) if any(c.text for c in cells) else ""


def runs_csv(comparisons: list[Comparison]) -> str:
    rows = []
    for comparison in comparisons:
        for entry in comparison.entries:
            row: dict[str, Any] = {"comparison": comparison.title, "method": entry.label}
            row |= {"prior": entry.settings["prior"]["name"], "images": len(entry.records)}
            for metric in comparison.metrics:
                lead, lead_margin = comparison.difference(entry, metric) or (None, None)
                row |= {
                    metric: entry.mean(metric),
                    f"{metric}_margin": margin(entry.values(metric)),
                    f"{metric}_lead": lead,
                    f"{metric}_lead_margin": lead_margin,
                    f"{metric}_paper": entry.published.get(metric),
                }
                row |= {
                    f"{metric}_{kind}": scores.get(metric)
                    for kind in ("draw", "chosen_draw")
                    if (scores := entry.summary.get(f"{kind}_metrics"))
                }
            costs = (
                "seconds_per_image",
                "network_calls",
                "backward_passes",
                "peak_memory_mb",
                "device",
                "full_size_passes",
            )
            rows.append(
                row
                | {"lead_over": comparison.baseline.label}
                | {k: entry.summary.get(k) for k in costs}
            )
    return _csv(rows)


def images_csv(comparisons: list[Comparison]) -> str:
    return _csv(
        {"comparison": comparison.title, "method": entry.label, "image": record["name"]}
        | {metric: record["metrics"].get(metric) for metric in comparison.metrics}
        | {"seconds": record["seconds"], "seed": run.settings["seed"]}
        | {key: record[key] for key in ("residual", "kernel_similarity") if key in record}
        for comparison in comparisons
        for entry in comparison.entries
        for run in entry.runs
        for record in sorted(run.records, key=lambda record: record["name"])
    )


def _csv(rows: Iterable[dict[str, Any]]) -> str:
    """A spreadsheet would run text that starts like a formula, so it gets a leading apostrophe."""

    def inert(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value

    rows = list(rows)
    text = io.StringIO()
    keys = {key: inert(key) for row in rows for key in row}
    writer = csv.DictWriter(text, list(keys), lineterminator="\n")
    writer.writerow(keys)
    writer.writerows({key: inert(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _cell(cell: Cell) -> str:
    return cell.marked(_text, ("**{}**", "<u>{}</u>"), " ± {}")


def _text(text: str) -> str:
    # An underscore inside a word is no markup, and escaping it would make task names hard to read.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))

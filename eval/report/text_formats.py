"""Markdown, LaTeX and CSV. Whatever a user named stays plain text in each."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from typing import Any

from eval.metrics import LABELS
from eval.metrics.statistics import margin
from eval.report.comparison import Comparison
from eval.report.tables import Cell, Table

LATEX_NAMES = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}


def markdown(tables: list[Table], remarks: list[str]) -> str:
    lines = ["# Results", "", "The best of each column is bold, and the second is underlined."]
    for table in tables:
        rows = [
            [_markdown_text(name) for name in table.header],
            ["---", *["--:"] * (len(table.header) - 1)],
            *(
                [_cell(c, _markdown_text, ("**{}**", "<u>{}</u>"), " ± {}") for c in row]
                for row in table.rows
            ),
        ]
        lines += [
            "",
            f"## {_markdown_text(table.title)}",
            "",
            *(f"| {' | '.join(row)} |" for row in rows),
        ]
        lines += ["", _markdown_text(table.note)] if table.note else []
    if remarks:
        lines += [
            "",
            "## Not in the tables",
            "",
            *(f"- {_markdown_text(remark)}" for remark in remarks),
        ]
    return "\n".join(lines) + "\n"


def latex(tables: list[Table], remarks: list[str]) -> str:
    lines = [r"% Needs \usepackage{booktabs,adjustbox}."]
    for table in tables:
        marks = (r"\textbf{{{}}}", r"\underline{{{}}}")
        rows = [
            [_cell(c, _latex_text, marks, r"\,{{\scriptsize$\pm${}}}") for c in row]
            for row in table.rows
        ]
        lines += [
            r"\begin{table}[ht]\centering",
            rf"\caption{{{_latex_text(f'{table.title}. {table.note}'.strip())}}}",
            r"\begin{adjustbox}{max width=\linewidth}",
            rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}\toprule",
            " & ".join(map(_latex_text, table.header)) + r" \\ \midrule",
            *(" & ".join(row) + r" \\" for row in rows),
            r"\bottomrule\end{tabular}\end{adjustbox}\end{table}",
            "",
        ]
    if remarks:
        lines += [
            r"\begin{itemize}",
            *(rf"\item {_latex_text(remark)}" for remark in remarks),
            r"\end{itemize}",
        ]
    return "\n".join(lines) + "\n"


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
            costs = (
                "seconds_per_image",
                "network_calls",
                "backward_passes",
                "peak_memory_mb",
                "device",
            )
            rows.append(
                row
                | {"lead_over": comparison.baseline.label}
                | {k: entry.summary[k] for k in costs}
            )
    return _csv(rows)


def images_csv(comparisons: list[Comparison]) -> str:
    return _csv(
        {"comparison": comparison.title, "method": entry.label, "image": record["name"]}
        | {metric: record["metrics"][metric] for metric in LABELS if metric in record["metrics"]}
        | {"seconds": record["seconds"], "seed": run.settings["seed"]}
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
    writer = csv.DictWriter(
        text, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows({key: inert(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _cell(cell: Cell, escape: Callable[[str], str], marks: tuple[str, str], spread: str) -> str:
    text = escape(cell.text) if cell.rank is None else marks[cell.rank].format(escape(cell.text))
    return text + (spread.format(cell.margin) if cell.margin else "")


def _markdown_text(text: str) -> str:
    # An underscore inside a word is no markup, and escaping it would make task names hard to read.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _latex_text(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        mark = match[0]
        return (
            f"\\{LATEX_NAMES[mark]}{{}}"
            if mark in LATEX_NAMES
            else "{[}"
            if mark == "["
            else f"\\{mark}"
        )

    return re.sub(r"[\\~^<>|&%$#_{}\[]", escape, " ".join(text.split()))

"""Tables in LaTeX. Whatever a user named stays plain text."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate

from eval.report.summary_table import SummaryTable, TaskColumns
from eval.report.tables import Cell, Table

NEEDS = r"% Needs \usepackage{booktabs,graphicx}."
MOST_COLUMNS = 12
"""Of figures, side by side. Further tasks go below."""
ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},  # After a row's end, they would be its options.
}
LIGATURE = re.compile(r"(?<=-)(?=-)|(?<=')(?=')|(?<=[`!?])(?=`)")


def latex(tables: list[Table], remarks: list[str]) -> str:
    lines = [NEEDS]
    for table in tables:
        body = [
            rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}\toprule",
            _row(map(_text, table.header)) + r" \midrule",
            *(_row(map(_cell, row)) for row in table.rows),
            r"\bottomrule\end{tabular}",
        ]
        lines += [*_float("table", table.title, table.note, body), ""]
    if remarks:
        lines += [r"\begin{itemize}", *(rf"\item {_text(r)}" for r in remarks), r"\end{itemize}"]
    return "\n".join(lines) + "\n"


def summary_latex(tables: list[SummaryTable]) -> str:
    """As `table*`, which spans both columns of a paper that has two."""
    lines = [NEEDS]
    for table in tables:
        bands = list(_bands(table.tasks))
        width = max(sum(len(task.metrics) for task in band) for band in bands)
        body = [rf"\setlength{{\tabcolsep}}{{4pt}}\small\begin{{tabular}}{{l{'c' * width}}}"]
        for index, band in enumerate(bands):
            body += [r"\midrule" if index else r"\toprule", *_band(band, table.methods)]
        lines += [
            *_float("table*", table.title, table.note, [*body, r"\bottomrule\end{tabular}"]),
            "",
        ]
    return "\n".join(lines) + "\n"


def _bands(tasks: list[TaskColumns]) -> Iterator[list[TaskColumns]]:
    most = max(1, MOST_COLUMNS // max(len(task.metrics) for task in tasks))
    each = math.ceil(len(tasks) / math.ceil(len(tasks) / most))
    return (tasks[start : start + each] for start in range(0, len(tasks), each))


def _band(tasks: list[TaskColumns], methods: list[str]) -> Iterator[str]:
    spans = [len(task.metrics) for task in tasks]
    titles = (rf"\multicolumn{{{len(t.metrics)}}}{{c}}{{{_text(t.title)}}}" for t in tasks)
    yield _row(["", *titles])
    ends = zip(spans, accumulate(spans), strict=True)
    yield "".join(rf"\cmidrule(lr){{{end - span + 2}-{end + 1}}}" for span, end in ends)
    yield _row(["Method", *(_text(name) for task in tasks for name in task.metrics)]) + r" \midrule"
    for method in methods:
        if any(method in task.cells for task in tasks):
            yield _row([_text(method), *(_cell(c) or "--" for t in tasks for c in t.row(method))])


def _float(kind: str, title: str, note: str, body: list[str]) -> list[str]:
    """The body shrinks, if it must, to the line's width and to the page's height."""
    return [
        rf"\begin{{{kind}}}[tp]\centering",
        rf"\caption{{{_text(f'{title}. {note}')}}}\smallskip",
        r"\sbox0{%",
        *body[:-1],
        body[-1] + "}",
        r"\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi",
        r"\ifdim\dimexpr\ht0+\dp0\relax>0.85\textheight"
        r"\sbox0{\resizebox*{!}{0.85\textheight}{\usebox0}}\fi",
        r"\usebox0",
        rf"\end{{{kind}}}",
    ]


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _cell(cell: Cell) -> str:
    return cell.marked(_text, (r"\textbf{{{}}}", r"\underline{{{}}}"), r"\,{{\scriptsize$\pm${}}}")


def _text(text: str) -> str:
    spelt = " ".join(text.encode(errors="backslashreplace").decode().split())
    return LIGATURE.sub("{}", spelt.translate(str.maketrans(ESCAPES)))

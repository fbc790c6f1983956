"""The table and the figures that go into a paper."""

import shutil
import subprocess

import numpy as np
import pytest
from commands import eval_line, read
from helpers import config, write_photos
from matplotlib.text import Text
from PIL import Image

from eval.report.cli import report
from eval.report.comparison import compare
from eval.report.figure import busiest_place, comparison_figure
from eval.report.latex import summary_latex
from eval.report.names import Names
from eval.report.pictures import pictures
from eval.report.plots import against_passes
from eval.report.summary_table import SummaryTable, TaskColumns, summary_tables
from eval.report.tables import Cell
from eval.results import finished_runs
from eval.run import evaluate
from eval.statuses import Sweep
from restore import RestoreError

HOSTILE = "*[$x^$ <b>&\\y_%--~{#"


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Two samplers with two seeds on inpainting, and one of them on HDR."""
    folder = tmp_path_factory.mktemp("paper")
    photos = write_photos(folder / "photos", 2)
    for job in ("sampler=subdaps_pp", "sampler=ddrm", "sampler=subdaps_pp task=hdr"):
        for seed in (0, 1):
            line = eval_line(photos, folder, *job.split(), "sampler.steps=7", f"seed={seed}")
            evaluate(config("eval", *line), Sweep(folder))
    return folder


def summaries(sweep, pattern):
    paths = sweep.glob(f"{pattern}-*/summary.json")
    return sorted(map(read, paths), key=lambda summary: summary["config"]["seed"])


def test_the_table_has_methods_by_tasks_with_seeds_pooled(sweep):
    [table] = summary_tables(compare(finished_runs([sweep])), Names())
    assert table.methods == ["Input", "DDRM", "SubDAPS++"]
    assert [(t.title, t.metrics) for t in table.tasks] == [
        (title, ["PSNR ↑", "SSIM ↑"]) for title in ("Inpainting", "HDR")
    ]
    assert table.note.startswith("Means over 2 images and 2 seeds. Prior: compact.")
    inpainting, hdr = table.tasks
    means = {
        name: np.mean([run["metrics"]["psnr"] for run in summaries(sweep, f"{key}-inpainting")])
        for name, key in (("DDRM", "ddrm"), ("SubDAPS++", "subdaps_pp"))
    }
    for name, mean in means.items():
        assert inpainting.row(name)[0] == Cell(f"{mean:.2f}", int(mean < max(means.values())))
    assert hdr.row("DDRM") == [Cell(), Cell()]


def test_a_data_set_without_the_chosen_metric_gets_no_table(sweep):
    lacking, having = compare(finished_runs([sweep]))
    lacking.dataset = "other"
    for entry in lacking.entries:
        del entry.summary["metrics"]["ssim"], entry.summary["confidence_intervals"]["ssim"]
    tables = list(summary_tables([lacking, having], Names(), ["ssim"]))
    assert summary_latex(tables).count("caption") == 1


def test_the_figure_shows_each_methods_own_pixels_and_scores(sweep):
    comparison = compare(finished_runs([sweep]))[1]
    figure = comparison_figure(comparison, Names(), comparison.image_places(["photo1"]), (0.2, 0.9))
    [run] = (
        r for r in finished_runs([sweep]) if r.settings()["seed"] == 0 and "ddrm" in r.path.name
    )
    whole, detail = (image.get_array()[..., :3] for image in figure.axes[0].images[2:4])
    restored, scores = run.pixels("restored", "photo1"), run.record("photo1")["metrics"]
    assert (whole == restored).all()
    assert (detail == restored[12:15, 1:4]).all()
    texts = [text.get_text() for text in figure.findobj(Text)]
    assert texts[:4] == ["Input", "DDRM", "SubDAPS++", "Truth"]
    assert texts[5] == f"{scores['psnr']:.2f} / {scores['ssim']:.3f}"


def test_the_zoom_goes_to_the_detail():
    picture = np.zeros((100, 200, 3), np.uint8)
    picture[20:35, 140:170] = np.random.default_rng(0).integers(255, size=(15, 30, 1))
    assert busiest_place(picture) == pytest.approx((0.775, 0.275), abs=0.03)


def test_the_cost_counts_small_passes_by_their_pixels(sweep):
    figure = against_passes(compare(finished_runs([sweep]))[1], Names())
    costs = [line.get_xdata()[0] for line in figure.axes[0].lines]
    assert costs == [7, 3 / 16 + 2 / 4 + 2]


def test_the_files_and_the_options(sweep, tmp_path):
    report([sweep], tmp_path, renamed={"ddrm": HOSTILE}, metrics=["ssim"], images=["photo1"])
    stems = ("hdr-folder", "inpainting-folder", "inpainting-folder.cost")
    assert {path.name for path in (tmp_path / "figures").iterdir()} == {
        f"{stem}.{kind}" for stem in stems for kind in ("pdf", "png")
    }
    assert Image.open(tmp_path / "figures" / "hdr-folder.png").width == 1750
    assert b"Type3" not in (tmp_path / "figures" / "inpainting-folder.pdf").read_bytes()
    table, page = ((tmp_path / name).read_text() for name in ("table.tex", "report.html"))
    assert "PSNR" not in table
    assert (
        r"{*}{[}\$x\textasciicircum{}\$ \textless{}b\textgreater{}\&\textbackslash{}y\_\%-{}-"
        r"\textasciitilde{}\{\# &"
    ) in table
    assert "&lt;b&gt;&amp;" in page and HOSTILE not in page
    assert 'alt="Results on photo1"' in page


def test_a_figure_has_a_few_rows_by_default(sweep, monkeypatch):
    monkeypatch.setattr("eval.report.pictures.ROWS", 1)
    [picture] = pictures(compare(finished_runs([sweep]))[:1], Names(), (), None)
    assert picture.caption == "Results on photo0"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"metrics": ["fid"]}, "eval.rescore"),
        ({"images": ["x"]}, "photo0"),
        ({"zoom": (2, 0)}, "0 to 1"),
    ],
)
def test_bad_options_are_refused(sweep, tmp_path, option, message):
    with pytest.raises(RestoreError, match=message):
        report([sweep], tmp_path / "out", **option)
    assert not (tmp_path / "out").exists()


def large_table():
    methods = [HOSTILE + "\udce9", *(f"Method {number}" for number in range(30))]
    cells = {name: [Cell("29.17", 0)] * 4 for name in methods}
    tasks = [TaskColumns(f"Task {number}", ["LPIPS-Alex ↓"] * 4, cells) for number in range(7)]
    return summary_latex([SummaryTable(HOSTILE, methods, tasks, "A note.")])


def test_many_tasks_go_into_bands():
    headings = [line for line in large_table().splitlines() if "multicolumn" in line]
    assert [line.count("multicolumn") for line in headings] == [3, 3, 1]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_a_large_table_compiles_and_fits_a_page(tmp_path):
    start = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{large_table()}\\end{{document}}")
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "paper"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    assert "(1 page" in done.stdout
    assert "Overfull" not in done.stdout and "too large" not in done.stdout

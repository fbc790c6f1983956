"""Sweeps, their W&B runs, and the report."""

import csv
import io
import json
import shutil
from html.parser import HTMLParser
from unittest.mock import Mock

import numpy as np
import pytest
from commands import eval_line, main
from helpers import command, config, logged_keys, read_records, wandb_records, write_photos
from omegaconf import OmegaConf

from eval.identity import SCORING_FILES
from eval.report.cli import report
from eval.report.comparison import compare
from eval.report.latex import latex
from eval.report.published import published_scores
from eval.report.tables import Cell, Table, quality_table
from eval.report.text_formats import markdown
from eval.rescore import rescore
from eval.results import finished_runs
from eval.run import evaluate
from eval.statuses import Sweep, unfinished_jobs
from eval.sweep import run_in_sweep
from restore.config.cli import short_errors
from restore.config.objects import create
from restore.config.options import options
from restore.config.presets import Situation, choose
from restore.config.shared import forced
from restore.files.packaged import CONF
from restore.jobs.datasets import Dataset
from restore.jobs.tracking import tracked

HOSTILE = "=1+<b>&_x_%"


def small(photos, output):
    return ["dataset=folder", f"dataset.root={photos}", "dataset.size=16", f"output_dir={output}"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Three values of tau and DiffPIR on one measurement, and a run at another noise level."""
    folder = tmp_path_factory.mktemp("sweep")
    photos = write_photos(folder / "photos", 3)
    (photos / "photo0.png").rename(photos / f"{HOSTILE}.png")
    for own in (
        "sampler.tau=0",
        "sampler.tau=1e-3",
        "sampler.tau=1",
        "sampler=diffpir",
        "noise.sigma=0.2",
    ):
        evaluate(
            config("eval", *small(photos, folder), "task=inpainting", "sampler.steps=12", own),
            Sweep(folder),
        )
    return folder


def test_a_failed_job_costs_no_other_and_shows_in_wandb(photos, tmp_path):
    out = tmp_path / "sweep"
    status, output = command(
        "eval", "-m", *small(photos, out), "task=denoising", "sampler.steps=3,1,4"
    )
    assert status == 1
    assert "Traceback" not in output
    assert [len(read_records(run.path)) for run in finished_runs([out])] == [3, 3]
    assert (
        "failed: sampler.steps=1: sampler.steps must be"
        in (out / "report" / "report.md").read_text()
    )
    logs = wandb_records(out)
    assert [log["run"][0].run_group for log in logs] == ["sweep"] * 3
    assert [log["exit"][0].exit_code for log in logs] == [0, 1, 0]
    assert {"psnr", "per_image", "grid"} <= logged_keys(logs[0])


def test_an_experiment_runs_through_submitit_and_skips_what_cannot_work(photos, tmp_path):
    more = ["sampler=pigdm,subdaps_pp", "sampler.steps=3", "wandb.mode=disabled", "dataset.limit=1"]
    launch = ["-m", "experiment=table2", "hydra/launcher=submitit_local"]
    status, output = command("eval", *launch, *small(photos, "null"), *more, cwd=tmp_path)
    assert status == 0, output
    [sweep] = (tmp_path / "outputs").iterdir()
    assert sweep.name.startswith("table2-")
    assert [run.settings()["sampler"]["name"] for run in finished_runs([sweep])] == ["subdaps_pp"]
    assert "skipped: sampler=pigdm: PiGDM" in (sweep / "report" / "report.md").read_text()


def test_a_job_that_is_stopped_for_requeueing_has_not_failed(tmp_path, monkeypatch):
    """submitit requeues a job and then exits, by when SLURM has killed W&B's helper."""
    monkeypatch.setattr(
        "wandb.init", lambda **_: Mock(finish=Mock(side_effect=ConnectionResetError))
    )

    def work():
        with tracked({"mode": "offline"}, tmp_path):
            raise SystemExit(-1)

    with pytest.raises(SystemExit):
        run_in_sweep(Sweep(tmp_path), 0, [], work)
    assert unfinished_jobs(tmp_path) == []


@pytest.mark.parametrize("experiment", options("experiment"))
def test_every_value_of_an_experiment_composes(experiment):
    axes = OmegaConf.load(CONF / "experiment" / f"{experiment}.yaml").hydra.sweeper.params
    for key, values in axes.items():
        for value in values.split(","):
            settings = config("eval", f"experiment={experiment}", f"{key}={value}")
            settings = Situation.of(settings, "eval").resolve(settings)
            assert all(callable(create(settings[group])) for group in ("sampler", "operator"))


def test_different_measurements_never_share_a_column(runs):
    usual, noisy = sorted(compare(finished_runs([runs])), key=lambda c: -len(c.entries))
    assert [e.label for e in usual.entries] == [
        "diffpir",
        *(f"subdaps_pp tau={t}" for t in (0, 0.001, 1)),
    ]
    assert usual.title.endswith("noise.sigma=0.05")
    assert noisy.title.endswith("noise.sigma=0.2")


def test_ranks_and_paired_differences(runs):
    comparison = max(compare(finished_runs([runs])), key=lambda c: len(c.entries))
    scores = [[r["metrics"]["psnr"] for r in entry.records] for entry in comparison.entries]
    cells = [row[1] for row in quality_table(comparison).rows]
    best, second = sorted({float(cell.text) for cell in cells}, reverse=True)[:2]
    assert [cell.rank for cell in cells] == [{best: 0, second: 1}.get(float(c.text)) for c in cells]
    leads = [a - b for a, b in zip(scores[0], scores[1], strict=True)]
    mean = sum(leads) / 3
    error = (sum((lead - mean) ** 2 for lead in leads) / 6) ** 0.5
    assert comparison.difference(comparison.entries[0], "psnr") == pytest.approx(
        (mean, 4.3027 * error), rel=1e-4
    )


def test_names_stay_text_in_csv_and_html(runs, tmp_path):
    report([runs], tmp_path)
    with (tmp_path / "images.csv").open(encoding="utf-8-sig") as file:
        assert {row["image"] for row in csv.DictReader(file)} == {f"'{HOSTILE}", "photo1", "photo2"}
    page, sources = (tmp_path / "report.html").read_text(), []
    assert HOSTILE not in page
    assert (
        json.loads(page.split("const gallery = ")[1].split(";\n")[0])[0]["images"][0]["label"]
        == HOSTILE
    )
    parser = HTMLParser()
    parser.handle_starttag = lambda _, attributes: sources.extend(
        v for k, v in attributes if k in ("src", "href")
    )
    parser.feed(page)
    assert len(sources) == 6  # The icon, two figures, and quality against passes, time and tau.
    assert all(source.startswith("data:") for source in sources)


def test_names_stay_text_in_markdown_and_latex():
    tables = [Table("t", ["a", "b"], [[Cell(HOSTILE + "|"), Cell("1.5", 0, "0.1")]])]
    assert r"| =1+\<b\>\&\_x\_%\| | **1.5** ± 0.1 |" in markdown(tables, [])
    assert r"=1+\textless{}b\textgreater{}\&\_x\_\%\textbar{} & \textbf{1.5}" in latex(tables, [])


def test_published_figures_need_the_papers_setting():
    def scores(*overrides):
        c = config("eval", "dataset=ffhq", "task=gaussian_blur", *overrides)
        sampler = choose(c["sampler"], "gaussian_blur")
        return published_scores(
            c | {"dataset": "ffhq", "task": "gaussian_blur", "size": 256, "sampler": sampler}
        )

    assert scores() == {"psnr": 29.17, "ssim": 0.828, "lpips_alex": 0.162, "fid": 60.38}
    assert scores("sampler.tau=0")["psnr"] == 29.42
    assert scores("sampler=daps")["psnr"] == 28.91
    for change in ("prior=compact", "noise.sigma=0.1", "operator.cutoff=0", "sampler.steps=50"):
        assert scores(change) == {}


def test_rescoring_needs_only_the_saved_images(photos, tmp_path):
    out = tmp_path / "out"
    evaluate(
        config(
            "eval", *small(photos, out), "task=denoising", "sampler.steps=3", "metrics.names=[psnr]"
        )
    )
    shutil.rmtree(photos)
    rescore([out], ["ssim"])
    metrics = json.loads((out / "summary.json").read_text())["metrics"]
    assert list(metrics) == ["psnr", "ssim"]
    assert metrics["ssim"] == pytest.approx(
        sum(r["metrics"]["ssim"] for r in read_records(out).values()) / 3
    )


def test_a_setting_goes_to_the_swept_samplers_that_have_it_and_seeds_are_pooled(photos, tmp_path):
    out = tmp_path / "out"
    line = eval_line(photos, out, "dataset.limit=2", "sampler=diffpir,dpir", "sampler.zeta=0.25")
    assert main("eval", "-m", *line, "seed=10,9") == 0
    folders = finished_runs([out])
    samplers = [run.settings()["sampler"] for run in folders]
    assert [(s["name"], s["steps"], s.get("zeta")) for s in samplers[::2]] == [
        ("diffpir", 2, 0.25),
        ("dpir", 2, None),
    ]

    [pooled] = compare(folders)
    assert pooled.title.endswith("2 images, mean of 2 seeds")
    seeds = [compare([run])[0].entries[0].values("psnr") for run in folders[:2]]
    assert seeds[0] != seeds[1]
    assert pooled.entries[0].values("psnr") == pytest.approx(np.mean(seeds, axis=0))
    with (out / "report" / "images.csv").open(encoding="utf-8-sig") as file:
        assert [row["seed"] for row in csv.DictReader(file)] == ["9", "9", "10", "10"] * 2
    for uneven in (folders[:3], folders[2::-1]):
        assert [c.title.split()[-1] for c in compare(uneven)] == ["seed=9", "seed=10"]


@pytest.mark.parametrize(
    ("line", "added"),
    [
        ("-m sampler=dps,dpir sampler.zeta=1,2 sampler.zetta=1", ["sampler.zeta=1,2"]),
        ("-m task=mri,ct operator.views=9 sampler.steps=3", ["operator.views=9"]),
        ("experiment=table1 sampler.zeta=1", ["sampler.zeta=1"]),
        ("experiment=table1 sampler=dpir sampler.zeta=1", []),
        ("-m sampler=dps,unknown sampler.zeta=1", []),
    ],
)
def test_only_a_swept_options_settings_are_forced(line, added):
    assert forced(line.split()) == ["++" * (each in added) + each for each in line.split()]


def test_a_repeated_sweep_ranks_no_run_of_earlier_code(photos, tmp_path, monkeypatch):
    out = tmp_path / "out"
    line = eval_line(photos, out, "dataset.limit=1", "sampler=dpir")
    assert main("eval", "-m", *line) == 0
    [old] = finished_runs([out])
    [edited] = [path for path in SCORING_FILES if path.name == "samples.py"]
    monkeypatch.setitem(SCORING_FILES, edited, "edited")
    assert main("eval", "-m", *line) == 0

    def rows():
        return len((out / "report" / "report.csv").read_bytes().splitlines()) - 1

    assert rows() == 1
    assert f"or commands: {old.path.name}" in (out / "report" / "report.md").read_text()
    report([out])
    assert rows() == 2


def test_commands_print_names_that_are_not_text(monkeypatch):
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), "utf-8"))
    monkeypatch.setattr("restore.config.cli.show_messages", lambda: None)
    with short_errors():
        print("caf\udce9", end="", flush=True)
    assert stream.buffer.getvalue() == rb"caf\udce9"


def test_an_unpacked_data_set_needs_no_writable_cache(empty_cache, monkeypatch):
    photo = empty_cache / "DIV2K_valid_HR" / "0801.png"
    photo.parent.mkdir(parents=True)
    photo.touch()
    monkeypatch.setattr("restore.jobs.datasets.turn_to_write", Mock(side_effect=PermissionError))
    assert Dataset("div2k").files("test") == [photo]

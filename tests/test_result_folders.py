"""No result of `eval` is stale, mislabelled or lost, and a damaged folder is no dead end."""

import os
import shutil
import sys
from importlib import invalidate_caches
from unittest.mock import Mock

import pytest
import torch
from commands import contents, cut, eval_line, main, read, run_eval
from helpers import write_photos

import eval.run
from eval.report.cli import report
from eval.rescore import rescore
from restore.errors import RestoreError
from restore.priors import load_compact, save_prior
from restore.samplers import SubDAPSPlusPlus

OWN = """
import time, torch
from dataclasses import dataclass
from restore.operators import Operator
from restore.priors import Prediction, Prior
from restore.samplers import Sampler

@dataclass
class Scaled(Sampler):
    steps: int
    def __call__(self, run):
        from own_helper import GAIN
        return GAIN * run.operator.descent(run.y, run.y)[1]

class Shrinking(Prior):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.load("gain.pt"))
    def predict(self, noisy, rho):
        return Prediction(self.gain * noisy)

class SlowAtFirst(Operator):
    delay = 0.4
    def __init__(self, draw):
        super().__init__(draw.size)
    def __call__(self, x):
        return x / 2
    def linearize(self, x):
        time.sleep(SlowAtFirst.delay)
        SlowAtFirst.delay = 0
        return x / 2, self, self
"""


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("two"), 2, 16)


@pytest.fixture
def own(tmp_path, monkeypatch):
    """Runs with a user's modules and config folder, as a new process would find them."""
    files = {
        "own_methods.py": OWN,
        "own_helper.py": "GAIN = 1",
        "sampler/scaled.yaml": "{name: scaled, _target_: own_methods.Scaled, steps: 1}",
        "prior/shrinking.yaml": "{name: shrinking, _target_: own_methods.Shrinking}",
        "operator/slow.yaml": "{name: slow, _target_: own_methods.SlowAtFirst, _partial_: true}",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def run(photos, *more):
        for name in ("own_methods", "own_helper"):
            sys.modules.pop(name, None)
        invalidate_caches()
        return main("eval", "--config-dir", tmp_path, *eval_line(photos, "out", *more))

    return run


def methods(folder):
    """The first column of the report's last table."""
    table = (folder / "report" / "report.md").read_text().split("| --- |")[-1]
    return [row.split("|")[1].strip() for row in table.splitlines() if row.startswith("|")]


def test_a_second_run_into_a_busy_folder_is_refused(two, tmp_path, monkeypatch):
    restore_items = eval.run.restore_items

    def interrupted(*arguments, **options):
        monkeypatch.undo()
        with pytest.raises(RestoreError, match="in use by a command that is still running"):
            run_eval(two, tmp_path, "sampler=diffpir")
        return restore_items(*arguments, **options)

    monkeypatch.setattr(eval.run, "restore_items", interrupted)
    run_eval(two, tmp_path)
    assert read(tmp_path / "settings.json")["settings"]["sampler"]["name"] == "subdaps_pp"


def test_two_sweeps_in_one_folder_keep_their_statuses(two, tmp_path):
    assert "1 of the sweep's" in main("eval", "-m", *eval_line(two, tmp_path, "sampler.steps=1,2"))
    assert main("eval", "-m", *eval_line(two, tmp_path, "sampler.steps=2")) == 0
    assert "failed: sampler.steps=1" in (tmp_path / "report" / "report.md").read_text()


@pytest.mark.parametrize("change", ["revision", "code"])
def test_other_code_never_continues_a_folder(two, tmp_path, monkeypatch, change):
    run_eval(two, tmp_path)
    if change == "revision":
        monkeypatch.setattr(SubDAPSPlusPlus, "revision", 1000, raising=False)
    else:  # As if the sampler's file had been edited before it was imported.
        module = sys.modules[SubDAPSPlusPlus.__module__]
        (tmp_path / "edited.py").write_text("STEP = 2")
        edited = Mock(origin=tmp_path / "edited.py", parent="restore.samplers")
        monkeypatch.setattr(module, "__spec__", edited)
    with pytest.raises(RestoreError, match=f"{change} was"):
        run_eval(two, tmp_path)


def test_a_module_that_a_users_sampler_imports_counts(two, own, tmp_path):
    assert own(two, "sampler=scaled") == own(two, "sampler=scaled") == 0
    (tmp_path / "own_helper.py").write_text("GAIN = 0.5")
    assert "sampler.code was" in str(own(two, "sampler=scaled"))


def test_the_weights_of_a_users_prior_count(two, own, tmp_path):
    torch.save(torch.tensor(0.5), tmp_path / "gain.pt")
    assert own(two, "prior=shrinking") == own(two, "prior=shrinking") == 0
    torch.save(torch.tensor(0.6), tmp_path / "gain.pt")
    assert "prior.weights was" in str(own(two, "prior=shrinking"))


def test_an_operators_first_use_is_not_timed(two, own, tmp_path):
    assert own(two, "sampler=scaled", "operator=slow") == 0
    summary = read(tmp_path / "out" / "summary.json")
    assert summary["seconds_per_image"] < 0.2 < summary["warmup_seconds"]


@pytest.mark.parametrize("axis", ["engine.batch_size=1,2", "trajectory=false,true"])
def test_each_value_of_a_swept_option_is_measured_and_shown(two, tmp_path, axis):
    assert main("eval", "-m", *eval_line(two, tmp_path, axis)) == 0
    key, values = axis.split("=")
    assert [m.lower() for m in methods(tmp_path)] == [
        f"subdaps_pp {key}={value}" for value in values.split(",")
    ]


def test_each_swept_limit_is_shown(two, tmp_path):
    assert main("eval", "-m", *eval_line(two, tmp_path, "dataset.limit=1,2")) == 0
    text = (tmp_path / "report" / "report.md").read_text()
    assert "## inpainting, folder, 1 images" in text
    assert "## inpainting, folder, 2 images" in text


def test_other_weights_do_not_pass_for_a_named_priors(two, tmp_path):
    weights = tmp_path / "mine.safetensors"
    save_prior(load_compact("random", architecture={"widths": [8], "blocks": [1]}), weights)
    run_eval(two, tmp_path / "a", "prior=compact", f"prior.weights={weights}")
    assert read(tmp_path / "a" / "settings.json")["settings"]["prior"]["name"] == "checkpoint"
    latent = ("sampler=flowdps", "prior=compact_latent", f"prior.weights={weights}")
    assert run_eval(two, tmp_path / "b", *latent)["labels"] == ["weights from mine.safetensors"]


def test_results_are_titled_by_the_operator_that_ran(two, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_eval(two, "null", "operator=blur_then_shrink")
    assert "subdaps_pp on blur_then_shrink" in capsys.readouterr().out
    [folder] = (tmp_path / "outputs").iterdir()
    assert folder.name.startswith("subdaps_pp-blur_then_shrink-")
    assert "## blur_then_shrink, folder" in (report([folder]) / "report.md").read_text()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("+sead=3", r"no option sead\. Did you mean seed"),
        ("+task.sigma=0.5", r"no option task\.sigma"),
        ("+batch_size=2", "no option batch_size"),
        ("+dataset.limt=1", r"no option dataset\.limt\. Did you mean limit"),
        ("+metrics.name=fid", r"no option metrics\.name"),
        ("+sampler.tau.inpaintng=0", "Did you mean inpainting"),
        ("trajectory=no", "trajectory must be true or false"),
        ("sampler.corrector=no", "corrector must be true or false"),
    ],
)
def test_no_setting_is_passed_over(two, tmp_path, override, message):
    with pytest.raises(RestoreError, match=message):
        run_eval(two, tmp_path / "out", override)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["dataset.size=20000", "dataset.root=nowhere"], "from 1 to 8000"),
        (["task=gaussian_blur", "operator.side=50001", "operator.std=0"], "from 1 to 1025"),
    ],
)
def test_huge_sizes_are_refused_first(two, tmp_path, overrides, message):
    """The second fault in each line keeps a missing check from using up the memory."""
    with pytest.raises(RestoreError, match=message):
        run_eval(two, tmp_path, *overrides)


def test_a_repeat_keeps_the_metrics_that_were_added(two, tmp_path, monkeypatch):
    distance = Mock(return_value=7.0)
    monkeypatch.setattr("eval.metrics.fid.load_inception", Mock())
    monkeypatch.setattr("eval.metrics.fid.features", Mock())
    monkeypatch.setattr("eval.metrics.fid.frechet_distance", distance)
    run_eval(two, tmp_path, "metrics.names=[psnr]")
    rescore([tmp_path], ["ssim", "fid"])
    rescored = read(tmp_path / "summary.json")["metrics"]
    assert list(rescored) == ["psnr", "ssim", "fid"]
    assert run_eval(two, tmp_path, "metrics.names=[psnr]")["metrics"] == rescored
    assert distance.call_count == 1


def test_a_repeat_adds_the_filmstrips(two, tmp_path):
    run_eval(two, tmp_path)
    run_eval(two, tmp_path, "trajectory=true")
    assert len(list(tmp_path.glob("trajectory/*.png"))) == 2


@pytest.fixture(scope="module")
def finished(two, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    return folder, run_eval(two, folder, "engine.batch_size=1")["metrics"]


@pytest.mark.parametrize(
    ("name", "share"),
    [
        ("restored/photo0.png", 0.5),
        ("truth/photo1.png", 0),
        ("records/photo0.json", 0.5),
        ("summary.json", 0),
        ("settings.json", 0.5),
    ],
)
def test_a_damaged_file_is_named_and_then_made_again(two, finished, tmp_path, name, share):
    out = shutil.copytree(finished[0], tmp_path / "out")
    cut(out / name, share)
    with pytest.raises(RestoreError, match=f"{name} is damaged. Repeat the command"):
        report([out])
    assert run_eval(two, out, "engine.batch_size=1")["metrics"] == finished[1]
    assert (report([out]) / "report.html").exists()


def test_lost_settings_let_no_other_run_in(two, finished, tmp_path):
    out = shutil.copytree(finished[0], tmp_path / "out")
    (out / "settings.json").unlink()
    before = contents(out)
    with pytest.raises(RestoreError, match="Choose another output_dir"):
        run_eval(two, out, "seed=1")
    assert contents(out) == before
    assert run_eval(two, out)["metrics"] == finished[1]


def test_a_damaged_status_is_listed(finished, tmp_path):
    out = shutil.copytree(finished[0], tmp_path / "out")
    (out / "jobs").mkdir()
    (out / "jobs" / "0000.status.json").write_text('{"stat')
    assert "0000.status.json: damaged" in (report([out]) / "report.md").read_text()


def test_a_repeat_clears_what_a_kill_left(two, finished, tmp_path):
    out = shutil.copytree(finished[0], tmp_path / "out")
    for folder in (out, out / "restored"):
        (folder / f".{'a0' * 16}.partial").write_text("half")
    (out / ".notes.partial").write_text("not ours")
    run_eval(two, out)
    assert [path.name for path in out.rglob("*.partial")] == [".notes.partial"]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such a name.")
def test_a_name_that_is_not_utf8_reaches_the_report(two, tmp_path):
    photos = shutil.copytree(two, tmp_path / "photos")
    (photos / "photo0.png").rename(photos / os.fsdecode(b"caf\xe9.png"))
    run_eval(photos, tmp_path / "out")
    assert r"caf\udce9" in (report([tmp_path / "out"]) / "images.csv").read_text()


def test_a_killed_job_leaves_the_sweep_its_report(two, tmp_path, monkeypatch):
    """The cluster is a mock, which kills the first job and runs the second in this process."""
    from submitit import Job
    from submitit.core.utils import UncompletedJobError

    class Queued(Job):
        def __init__(self, work, arguments):
            self.work, self.arguments, self._cancel_at_deletion = work, arguments, False

        paths = Mock(stderr="job.err")

        def submission(self):
            return Mock(args=self.arguments)

    def results(job):
        if job.arguments[2] == 0:
            raise UncompletedJobError("Job 7 has not produced any output (state: OUT_OF_MEMORY)")
        return [job.work(*job.arguments)]

    def submit(work, *columns):
        return [Queued(work, arguments) for arguments in zip(*columns, strict=True)]

    monkeypatch.setattr(Job, "results", results)
    monkeypatch.setattr("submitit.AutoExecutor", lambda **_: Mock(map_array=submit))
    monkeypatch.setattr("submitit.JobEnvironment", lambda: Mock(job_id="7"))
    line = eval_line(two, tmp_path, "seed=0,1", "hydra/launcher=submitit_local")
    assert "1 of the sweep's jobs failed" in str(main("eval", "-m", *line))
    assert methods(tmp_path) == ["subdaps_pp"]
    assert "failed: seed=0: It was killed" in (tmp_path / "report" / "report.md").read_text()

"""`python -m eval`: its files, its repeats, and its refusals."""

import errno
import json
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import command, config, read_records, slurm_task, start, write_photos
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from eval.report.comparison import compare
from eval.report.tables import quality_table
from eval.results import finished_runs
from eval.run import evaluate
from restore.errors import RestoreError
from restore.files.digests import file_digest
from restore.jobs.processes import srun_tasks
from restore.priors import load_compact, save_prior

EXAMPLE = Path(__file__).parents[1] / "examples" / "own"


def arguments(photos, output, *more):
    common = ["dataset=folder", f"dataset.root={photos}", "dataset.size=32", "task=inpainting"]
    return [*common, "sampler.steps=8", "engine.device=cpu", f"output_dir={output}", *more]


def run(photos, output, *more):
    return evaluate(config("eval", *arguments(photos, output, *more)))


def pixels(folder, kind, name="photo1"):
    return np.array(Image.open(folder / kind / f"{name}.png"))


def results(folder):
    return {
        n: (r["metrics"], file_digest(folder / "restored" / f"{n}.png"))
        for n, r in read_records(folder).items()
    }


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("restored/*.png")}


def test_the_result_files(photos, tmp_path):
    out = tmp_path / "out"
    run(photos, out, "sampler.steps=30", "sampler.tau=1e-3", "trajectory=true")
    summary, records = json.loads((out / "summary.json").read_text()), read_records(out)
    truth, restored = pixels(out, "truth"), pixels(out, "restored")
    assert (truth == np.array(Image.open(photos / "photo1.png"))).all()
    assert records["photo1"]["metrics"] == pytest.approx(
        {
            "psnr": peak_signal_noise_ratio(truth, restored),
            "ssim": structural_similarity(
                truth / 255, restored / 255, channel_axis=2, data_range=1
            ),
        }
    )
    assert 21 <= records["photo1"]["first_deterministic_step"] < 29
    assert (summary["format"], summary["images"], summary["network_calls"]) == (1, 3, 30)
    low, high = summary["confidence_intervals"]["psnr"]
    assert low < summary["metrics"]["psnr"] < high
    assert summary["metrics"]["psnr"] > summary["input_psnr"] + 4
    assert summary["weights_digest"] == load_compact().digest
    assert summary["peak_memory_mb_by_scale"].keys() == {"1", "2", "4"}
    assert Image.open(out / "trajectory" / "photo1.png").width > Image.open(out / "grid.png").width


def test_measurements_depend_on_the_seed_the_task_and_the_image_alone(photos, tmp_path):
    alone = tmp_path / "alone"
    alone.mkdir()
    shutil.copy(photos / "photo1.png", alone / "renamed.png")
    exact = ("task=motion_blur", "operator.side=9", "engine.precision=float32")
    run(photos, tmp_path / "a", *exact)
    run(alone, tmp_path / "b", *exact)
    run(photos, tmp_path / "c", *exact, "sampler=diffpir", "engine.batch_size=2")
    run(photos, tmp_path / "d", *exact, "seed=1")
    measured = pixels(tmp_path / "a", "measured").astype(int)
    assert abs(measured - pixels(tmp_path / "c", "measured")).max() <= 1
    assert abs(measured - pixels(tmp_path / "d", "measured")).mean() > 3
    for kind in ("measured", "restored"):
        assert (
            abs(
                pixels(tmp_path / "a", kind).astype(int) - pixels(tmp_path / "b", kind, "renamed")
            ).max()
            <= 1
        )


def test_a_repeat_finishes_only_what_is_missing(photos, tmp_path):
    out = tmp_path / "out"
    run(photos, out, "dataset.limit=2", "metrics.names=[psnr]")
    before = stamps(out)
    summary = run(photos, out, "engine.batch_size=1")
    assert before.items() < stamps(out).items()
    assert (summary["images"], list(summary["metrics"])) == (3, ["psnr", "ssim"])


def test_other_settings_images_or_weights_are_never_mixed_in(photos, tmp_path):
    out, weights, prior = tmp_path / "out", tmp_path / "prior.safetensors", load_compact()
    save_prior(prior, weights)
    own = ("prior=checkpoint", f"prior.weights={weights}")
    run(photos, out, *own)
    before = results(out)
    with pytest.raises(RestoreError, match=r"sampler\.tau was 1e-05, is now 0"):
        run(photos, out, *own, "sampler.tau=0")
    Image.open(photos / "photo0.png").rotate(90).save(photos / "photo0.png")
    with pytest.raises(RestoreError, match=r"photo0\.png is not the image"):
        run(photos, out, *own)
    (photos / "photo0.png").unlink()
    prior.network.head.bias += 0.1
    save_prior(prior, weights)
    with pytest.raises(RestoreError, match=r"prior\.weights was"):
        run(photos, out, *own)
    assert results(out) == before


def test_default_folders_follow_the_settings(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for more in ((), ("dataset.limit=1", "engine.batch_size=1"), ("noise.sigma=0",)):
        run(photos, "null", *more)
    names = [path.name for path in (tmp_path / "outputs").iterdir()]
    assert len(names) == 2
    assert all(name.startswith("subdaps_pp-inpainting-folder-compact-") for name in names)


def test_several_samples_give_their_mean_and_spread(photos, tmp_path):
    out = tmp_path / "out"
    summary = run(photos, out, "samples=3", "task=box_inpainting", "sampler.steps=20")
    draws = np.stack([pixels(out, f"samples/{index}") for index in range(3)]).astype(float)
    assert abs(draws.mean(axis=0) - pixels(out, "restored")).max() <= 1
    spread = pixels(out, "uncertainty")[..., 0]
    expected = (8 * np.sqrt(draws.var(axis=0, ddof=1).mean(axis=2))).clip(max=255)
    assert abs(spread - expected).mean() < 3
    assert spread[10:22, 10:22].mean() > 2 * spread[:6].mean()
    assert summary["network_calls"] == 60

    records = read_records(out)
    record, truth = records["photo1"], pixels(out, "truth")
    assert [draw["metrics"]["psnr"] for draw in record["draws"]] == pytest.approx(
        [peak_signal_noise_ratio(truth, draw.astype(np.uint8)) for draw in draws]
    )
    chosen = [min(r["draws"], key=lambda draw: draw["residual"]) for r in records.values()]
    best = np.mean([draw["metrics"]["psnr"] for draw in chosen])
    assert summary["chosen_draw_metrics"]["psnr"] == pytest.approx(best)
    assert summary["draw_metrics"]["psnr"] < summary["metrics"]["psnr"]
    table = quality_table(compare(finished_runs([out]))[0])
    assert table.rows[0][table.header.index("PSNR, least residual")].text == f"{best:.2f}"


def test_the_residual_is_the_results_distance_from_the_measurement(photos, tmp_path):
    out = tmp_path / "out"
    run(photos, out, "task=denoising", "sampler=dpir", "sampler.steps=1", "noise.sigma=0")
    distance = (pixels(out, "restored") / 127.5 - pixels(out, "measured") / 127.5) ** 2
    assert read_records(out)["photo1"]["residual"] == pytest.approx(
        distance.mean() ** 0.5, rel=0.01
    )


def test_caveats_are_labelled(photos, tmp_path):
    summary = run(
        photos, tmp_path / "out", "prior.scales=[1]", "prior.weights=random", "noise=poisson"
    )
    assert summary["labels"] == ["random weights: timing only", "full size only"]


def test_images_keep_their_own_sizes_and_names_on_request(tmp_path):
    folder = write_photos(tmp_path / "in", 1)
    Image.open(folder / "photo0.png").resize((21, 13)).convert("L").save(folder / "photo0.JPG")
    (folder / "notes.txt").write_text("not an image")
    run(folder, tmp_path / "out", "dataset.size=null", "task=super_resolution")
    assert pixels(tmp_path / "out", "restored", "photo0.JPG").shape == (13, 21, 3)
    assert pixels(tmp_path / "out", "restored", "photo0.png").shape == (32, 32, 3)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("dataset.root={tmp}/empty", "holds no images"),
        ("dataset.root={tmp}/nowhere", "There is no folder"),
        ("dataset.root={tmp}/broken", r"Cannot read .*cut\.png.*truncated"),
        ("dataset=ffhq", "holds no test images of ffhq.*github.com/NVlabs"),
        ("prior=ffhq prior.weights={tmp}/none.pt", "no weights file"),
        ("prior=ffhq prior.weights={tmp}/broken/cut.png", "cut short"),
        ("prior=checkpoint", r"prior\.weights=PATH"),
        ("prior=checkpoint prior.weights={tmp}/broken/cut.png", "not a whole prior.safetensors"),
        ("sampler=pigdm task=hdr prior.weights={tmp}/none.pt", "not linear"),
        ("sampler=adaps task=nonlinear_blur operator.weights={tmp}/none.pt", "not linear"),
        ("operator.hidden=most", "Check the operator options"),
        ("sampler.steps=1", r"sampler\.steps must be"),
        ("+sampler.stpes=1", "stpes"),
        ("noise.sigma=-1", r"noise\.sigma must be"),
        ("engine.device=cuda:99", "no device cuda:99"),
        ("metrics.names=[fid] dataset.limit=1", "at least two images"),
        ("output_dir={tmp}/broken/cut.png/out", "is a file"),
        ("wandb.mode=sometimes", r"wandb\.mode must be"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(photos, tmp_path, overrides, message):
    (tmp_path / "empty").mkdir()
    (write_photos(tmp_path / "broken", 1) / "cut.png").write_bytes(
        (photos / "photo0.png").read_bytes()[:900]
    )
    with pytest.raises(RestoreError, match=message):
        run(photos, tmp_path / "out", *overrides.format(tmp=tmp_path).split())
    assert not (tmp_path / "out").exists()


def test_inputs_are_never_overwritten(tmp_path):
    photos = write_photos(tmp_path / "truth", 1, size=40)
    with pytest.raises(RestoreError, match="could be overwritten"):
        run(photos, tmp_path)
    assert Image.open(photos / "photo0.png").size == (40, 40)


def test_a_diverging_sampler_names_the_image_and_the_step(photos, tmp_path):
    with pytest.raises(RestoreError, match="photo0 diverged at step 1 of 8"):
        run(photos, tmp_path / "out", "sampler=daps", "sampler.rate=0.1")
    assert not (tmp_path / "out" / "restored").exists()


def test_a_full_disk_loses_no_finished_result(photos, tmp_path, monkeypatch):
    out, save = tmp_path / "out", Image.Image.save
    run(photos, out, "dataset.limit=2")
    before = results(out)

    def fill_up(image, path, *args, **kwargs):
        Path(path).write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Image.Image, "save", fill_up)
    with pytest.raises(OSError, match="No space"):
        run(photos, out)
    assert results(out) == before
    assert not list(out.rglob("*.partial"))
    monkeypatch.setattr(Image.Image, "save", save)
    assert run(photos, out)["images"] == 3


def test_the_command_fails_in_one_line(tmp_path):
    status, output = command("eval", "dataset=folder", "dataset.root=nowhere", cwd=tmp_path)
    assert status == 1
    assert output.startswith("error: There is no folder nowhere")
    assert len(output.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_a_killed_run_and_a_shared_run_end_as_a_plain_one(tmp_path):
    photos = write_photos(tmp_path / "photos", 5)

    def line(name):
        return arguments(
            photos, tmp_path / name, "engine=reference", "sampler.steps=40", "wandb.mode=disabled"
        )

    plain, killed = start("eval", *line("plain")), start("eval", *line("killed"))
    while killed.poll() is None and not read_records(tmp_path / "killed"):
        time.sleep(0.01)
    killed.kill()
    assert killed.wait() == -signal.SIGKILL
    finished = {
        p: t
        for p, t in stamps(tmp_path / "killed").items()
        if p.stem in read_records(tmp_path / "killed")
    }
    assert 0 < len(finished) < 5
    assert command("eval", *line("killed"))[0] == plain.wait() == 0
    assert finished.items() <= stamps(tmp_path / "killed").items()

    launcher = (
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
        "-m",
    )
    status, output = command(*launcher, "eval", *line("shared"))
    assert status == 0, output
    assert "3 of 3 images" in output
    assert "2 of 2 images" in output
    assert (
        results(tmp_path / "killed") == results(tmp_path / "shared") == results(tmp_path / "plain")
    )
    assert json.loads((tmp_path / "shared" / "summary.json").read_text())["images"] == 5


def test_srun_tasks_share_a_job(photos, tmp_path):
    line = arguments(photos, tmp_path / "out", "wandb.mode=disabled")
    tasks = [start("eval", *line, **slurm_task(rank, 2)) for rank in range(2)]
    first, second = (task.communicate(timeout=120)[0] for task in tasks)
    assert [task.returncode for task in tasks] == [0, 0], first + second
    assert "2 of 2 images" in first
    assert "1 of 1 images" in second
    assert len(read_records(tmp_path / "out")) == 3


@pytest.mark.parametrize(("terminal", "expected"), [(False, 4), (True, 1)])
def test_a_command_typed_in_an_srun_shell_runs_alone(monkeypatch, terminal, expected):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    monkeypatch.setattr(os, "isatty", lambda descriptor: terminal)
    assert srun_tasks() == expected


def test_the_worked_example_of_own_methods(photos, tmp_path):
    own = ("operator=lost_rows", "sampler=plug_and_play", "wandb.mode=disabled")
    status, output = command(
        "eval", "--config-dir", ".", *arguments(photos, tmp_path / "out", *own), cwd=EXAMPLE
    )
    assert status == 0, output
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["metrics"]["psnr"] > summary["input_psnr"] + 5
    settings = json.loads((tmp_path / "out" / "settings.json").read_text())["settings"]
    assert file_digest(EXAMPLE / "my_methods.py").startswith(settings["sampler"]["code"])

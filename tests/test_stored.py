"""What the first release wrote still opens whole."""

import shutil
from pathlib import Path

import pytest
import torch
from commands import QUIET_CPU, contents, images, read, run_eval, run_train
from helpers import FIXTURES, config
from safetensors.torch import load_file

from eval.report.cli import report
from eval.rescore import rescore
from restore.errors import RestoreError
from restore.operators.latent import LatentOperatorFile
from restore.priors import load_checkpoint
from train.run import train

AS_TRAINED = ["optimizer.name=adamw", "batch_size=2", "crop=16"]


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / "format1", tmp_path / "stored"))


def test_results_report_and_rescore_and_are_never_continued():
    [run] = Path("sweep").glob("subdaps_pp-*")
    before, psnr = contents(run), read(run / "summary.json")["metrics"]["psnr"]
    with pytest.raises(RestoreError, match="other settings or code"):
        run_eval("photos", run, "sampler.steps=4")
    assert contents(run) == before

    rescore([run], ["ssim"])
    metrics = read(run / "summary.json")["metrics"]
    assert (list(metrics), metrics["psnr"]) == (["psnr", "ssim"], psnr)
    run_eval("photos", "sweep/new", "sampler.steps=4")
    text = (report([Path("sweep")]) / "report.md").read_text()
    [old_row] = [row for row in text.splitlines() if row.startswith("| subdaps_pp revision=0 |")]
    assert f"{psnr:.2f}" in old_row
    assert text.count("| subdaps_pp revision=") == 2
    assert "failed: sampler.steps=1" in text


def test_a_prior_opens_with_all_its_weights():
    stored = load_file("six_steps.safetensors")
    loaded = load_checkpoint("six_steps.safetensors").trainable_network().state_dict()
    torch.testing.assert_close(dict(loaded), stored, rtol=0, atol=0)


def test_a_checkpoint_goes_on_as_it_would_have():
    [folder] = Path("outputs").glob("train-*")
    rates = ["optimizer.lr=0.01", "optimizer.warmup=0", "optimizer.decay=0"]
    steps = ["trainer.accumulate_grad_batches=2", "trainer.max_steps=6"]
    export = run_train("photos", "null", *AS_TRAINED, *rates, *steps)
    assert export.parent == folder
    expected = load_file("six_steps.safetensors")
    torch.testing.assert_close(load_file(export), expected, rtol=0, atol=2e-4)  # A step is 1e-2.


def test_silos_operator_opens_and_its_checkpoint_resumes():
    [path] = Path("outputs").glob("*/silo.safetensors")
    before = load_file(path)["conv.weight"]
    assert LatentOperatorFile(path).load().conv.weight.equal(before.float())
    line = ["operator.side=5", *images("photos")]
    assert run_eval("photos", "out", "sampler=silo", "task=gaussian_blur", line[0])["images"] == 2
    path.unlink()
    more = ["trainer.max_steps=2", "export_dtype=float16", "optimizer.lr=1"]
    assert train(config("silo", *line, *AS_TRAINED, *QUIET_CPU, *more)) == path
    assert load_file(path)["conv.weight"].equal(before)

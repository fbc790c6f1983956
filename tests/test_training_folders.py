"""`train` loses nothing, ignores no setting, and finds its way out of a damaged folder."""

import os
import shutil
import signal
from unittest.mock import Mock

import pytest
import torch
from commands import QUIET_CPU, contents, cut, images, main, read, run_train, train_line
from helpers import slurm_task, write_photos
from lightning import Trainer
from safetensors.torch import load_file

from restore.errors import RestoreError
from restore.priors.checkpoint import read_header
from train.data import Framing, ImageData
from train.module import PriorTraining


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("two"), 2, 16)


@pytest.fixture(scope="module")
def original(two, tmp_path_factory):
    return run_train(two, tmp_path_factory.mktemp("original")).parent


@pytest.fixture
def out(original, tmp_path):
    """A finished run of two steps."""
    return shutil.copytree(original, tmp_path / "out")


def test_a_second_run_into_a_busy_folder_is_refused(two, tmp_path, monkeypatch):
    fit = Trainer.fit

    def interrupted(*arguments, **options):
        monkeypatch.undo()
        with pytest.raises(RestoreError, match="in use by a command that is still running"):
            run_train(two, tmp_path, "seed=1")
        fit(*arguments, **options)

    monkeypatch.setattr(Trainer, "fit", interrupted)
    run_train(two, tmp_path)
    assert read(tmp_path / "settings.json")["settings"]["seed"] == 0


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("+lr=0.1", "no option lr"),
        ("+dataset.limt=1", "Did you mean limit"),
        ("+ema.compct=0.5", "Did you mean compact"),
        ("previews=no", "previews must be true or false"),
        ("workers=-1", "workers must be a whole number from 0 up"),
    ],
)
def test_no_setting_is_passed_over(two, tmp_path, override, message):
    with pytest.raises(RestoreError, match=message):
        run_train(two, tmp_path / "out", override)
    assert not (tmp_path / "out").exists()


def test_a_finished_run_exports_again_in_another_type(two, out):
    before, after = (
        load_file(out / "prior.safetensors"),
        load_file(run_train(two, out, "export_dtype=float16")),
    )
    assert {tensor.dtype for tensor in after.values()} == {torch.float16}
    assert all(after[name].equal(tensor.half()) for name, tensor in before.items())


@pytest.mark.parametrize("damage", [os.remove, cut], ids=["deleted", "cut"])
def test_an_export_outlives_its_checkpoint(two, out, damage):
    damage(out / "last.ckpt")
    before = contents(out)
    with pytest.raises(RestoreError, match=r"last\.ckpt is .*move that file away"):
        run_train(two, out, "trainer.max_steps=3")
    run_train(two, out, "optimizer.lr=0.5")
    assert contents(out) == before
    (out / "prior.safetensors").unlink()
    assert read_header(run_train(two, out, "trainer.max_steps=3"))["notes"]["steps"] == 3


@pytest.mark.parametrize("name", ["prior.safetensors", "settings.json", "wandb.json"])
def test_a_damaged_file_is_made_again(two, out, name):
    export, settings = ((out / n).read_bytes() for n in ("prior.safetensors", "settings.json"))
    cut(out / name)
    (out / f".{'0' * 32}.partial").touch()
    assert run_train(two, out).read_bytes() == export
    assert (out / "settings.json").read_bytes() == settings
    assert not list(out.glob("*.partial"))


@pytest.mark.parametrize(("root", "output"), [("out/images", "out"), (".", "images")])
def test_only_a_runs_own_pictures_are_left_out(two, original, tmp_path, root, output):
    shutil.copytree(two, tmp_path / root / ("images" if root == "." else ""))
    (tmp_path / output / "previews").mkdir()
    (tmp_path / output / "wandb.json").touch()
    shutil.copy(two / "photo0.png", tmp_path / output / "previews" / "step-0000002.png")
    export = run_train(tmp_path / root, tmp_path / output)
    assert export.read_bytes() == (original / "prior.safetensors").read_bytes()


def test_another_rate_continues_the_default_folder(two, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_train(two, "null") == run_train(two, "null", "optimizer.lr=1e-5")


def test_a_silo_sweep_writes_where_the_sampler_looks(two, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    line = ["-m", "--config-name", "silo", *images(two), *QUIET_CPU, "crop=16"]
    assert main("train", *line, "trainer.max_steps=1", "task=gaussian_blur,denoising") == 0
    assert main("eval", *images(two), "sampler=silo", "task=denoising", "sampler.steps=1") == 0
    assert main("train", *line, "trainer.max_steps=1", "optimizer.lr=0.1,0.2") == 0
    assert len(list(tmp_path.rglob("silo.safetensors"))) == 4


def test_ctrl_c_during_a_save_says_so(two, out, monkeypatch, capsys):
    before, handler = contents(out), signal.getsignal(signal.SIGINT)
    monkeypatch.setattr(Trainer, "save_checkpoint", Mock(side_effect=KeyboardInterrupt))
    status = main("train", *train_line(two, out, "trainer.max_steps=3"))
    signal.signal(signal.SIGINT, handler)
    assert status == 130
    assert "Interrupted" in capsys.readouterr().err
    assert contents(out) == before


def test_the_export_is_the_moving_average_also_after_a_stop(two, tmp_path, monkeypatch):
    weights = []

    def watch(module, *_):
        network = module.prior.trainable_network()
        weights.append({name: w.double() for name, w in network.state_dict().items()})
        module.trainer.should_stop = len(weights) == 3  # As when trainer.max_time runs out.

    monkeypatch.setattr(PriorTraining, "on_train_batch_end", watch)
    line = two, tmp_path, "ema=0.2", "trainer.max_steps=5", "optimizer.lr=1", "optimizer.decay=0"
    assert read_header(run_train(*line))["notes"]["steps"] == 3
    export = load_file(run_train(*line))
    for name, tensor in export.items():
        average = weights[0][name]
        for decay, step in zip((1 / 10, 2 / 11, 0.2, 0.2), weights[1:], strict=True):
            average = decay * average + (1 - decay) * step[name]
        torch.testing.assert_close(tensor, average.float())
    monkeypatch.undo()
    whole = load_file(run_train(two, tmp_path / "whole", *line[2:]))
    assert all(whole[name].equal(tensor) for name, tensor in export.items())


@pytest.mark.filterwarnings("ignore:.*worker processes")
@pytest.mark.parametrize(
    ("slurm", "workers"),
    [
        ({}, 8),
        (slurm_task(0, 1) | {"SLURM_CPUS_ON_NODE": "12"}, 3),
        (slurm_task(0, 4) | {"SLURM_CPUS_ON_NODE": "8", "SLURM_CPUS_PER_TASK": "2"}, 2),
    ],
)
def test_loaders_keep_to_the_allocation_and_share_one_cache(two, monkeypatch, slurm, workers):
    monkeypatch.setattr(os, "environ", slurm)
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "isatty", lambda _: False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(128), raising=False)
    data = ImageData(sorted(two.iterdir()), Framing(16, None), (1,), 4, None, 0)
    data.trainer = Mock(
        world_size=4, num_devices=4, accumulate_grad_batches=1, global_step=0, global_rank=0
    )
    data.trainer.strategy.root_device.type = "cuda"
    assert data.train_dataloader().num_workers == workers
    assert 4 * workers * data.training.cache_room == pytest.approx(2**30)

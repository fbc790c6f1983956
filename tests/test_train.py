import json
import math
import os
import signal
import time
from itertools import islice
from unittest.mock import Mock, patch

import pytest
import torch
from commands import read, run_train
from helpers import (
    TINY_COMPACT,
    command,
    config,
    face,
    logged_keys,
    randn,
    rms,
    slurm_task,
    start,
    wandb_records,
    write_photos,
)
from safetensors.torch import load_file
from scipy.stats import norm
from test_networks import save_seeded_checkpoint

from eval.run import evaluate
from restore.config.presets import Situation
from restore.errors import RestoreError
from restore.learning.loss import DenoisingLoss, variational_bits
from restore.learning.muon import MUON_RATE_RATIO, Muon
from restore.priors import Prediction, Prior, load_checkpoint, load_compact
from restore.priors.checkpoint import read_header
from restore.schedule import rho_at
from train.data import Example, Examples, Framing, ImageData
from train.module import PriorTraining
from train.run import train

TINY = ["prior.weights=scratch", f"prior.architecture={str(TINY_COMPACT).replace(chr(39), '')}"]


@pytest.fixture(scope="module")
def eight(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("eight"), 8)


def arguments(photos, output, *more):
    data = ["dataset=folder", f"dataset.root={photos}", "dataset.size=32", "crop=16", "min_crop=1"]
    trainer = [
        "trainer.accelerator=cpu",
        "trainer.precision=32-true",
        "trainer.enable_progress_bar=false",
    ]
    return [*data, *trainer, "batch_size=4", "previews=false", f"output_dir={output}", *more]


def fit(photos, output, *more):
    return train(config("train", *arguments(photos, output, *more)))


def distance(first, second):
    a, b = load_file(first), load_file(second)
    return max(rms(a[key], b[key]) for key in a)


class Halving(Prior):
    def predict(self, noisy, rho):
        return Prediction(noisy / 2)


@pytest.mark.parametrize("weighting", ["adm", "printed"])
def test_the_loss_against_a_hand_computation(weighting):
    images = {s: torch.full((1, 3, 8 // s, 8 // s), 0.6) for s in (1, 2, 4)}
    noises = {s: torch.full_like(image, 0.1 * s) for s, image in images.items()}
    terms = DenoisingLoss(weighting)(Halving(), Example(images, noises, torch.tensor([0.5])))
    rho = rho_at(501)
    for scale in (1, 2, 4):
        error = ((0.6 + rho * 0.1 * scale) / 2 - 0.6) ** 2
        expected = error / rho**2 if weighting == "adm" else error / scale**2
        assert float(terms[scale]) == pytest.approx(expected, rel=1e-4)


def test_the_balanced_loss_is_near_one_for_a_good_prior_at_any_level():
    prior, photo, noise = (
        load_compact(),
        face(192)[..., 50:114, 60:124],
        randn(1, 3, 64, 64).float(),
    )
    for quantile in (0.05, 0.3, 0.7, 0.95):
        example = Example({1: photo}, {1: noise}, torch.tensor([quantile]))
        assert 1 < DenoisingLoss("balanced")(prior, example)[1] < 1.5


@pytest.mark.parametrize(
    ("weighting", "median", "doubling"), [("balanced", 0.33, torch.div), ("psnr", 0.17, torch.sub)]
)
def test_the_relative_losses_levels_and_growth(weighting, median, doubling):
    """Twice the error costs four times as much, or under `psnr` the logarithm of four more."""
    levels = []

    class Blank(Prior):
        def predict(self, noisy, rho):
            levels.append(float(rho))
            return Prediction(0 * noisy)

    def terms(error, quantile=0.5):
        images = {s: torch.full((1, 3, 4 // s, 4 // s), error) for s in (1, 2)}
        return DenoisingLoss(weighting)(Blank(), Example(images, images, torch.tensor([quantile])))

    small, large = terms(1.0), terms(2.0)
    expected = 4 if weighting == "balanced" else math.log(4)
    assert float(doubling(large[1], small[1])) == pytest.approx(expected, rel=1e-3)
    assert float(small[1] / small[2]) == pytest.approx(4)
    terms(1.0, 0.0), terms(1.0, 1.0)
    assert sorted(set(levels)) == pytest.approx([0.005, median, 160], rel=0.03)


def test_muon_steps_along_the_gradients_singular_vectors_and_adam_takes_the_rest():
    kernel, bias = torch.ones(16, 16, 3, 3), torch.zeros(16)
    kernel.grad = (randn(16, 16, 3, 3) * torch.logspace(0, -1.5, 16)[:, None, None, None]).float()
    bias.grad = randn(16).float()
    Muon([kernel, bias], lr=0.01, weight_decay=0.5).step()
    left, _, right = torch.linalg.svd(kernel.grad.flatten(1), full_matrices=False)
    rate = 0.01 * MUON_RATE_RATIO
    step = left.T @ (1 - 0.5 * rate - kernel.flatten(1)) @ right.T / rate
    assert ((step.diag() > 0.65) & (step.diag() < 1.25)).all()
    assert rms(step, step.diag().diag()) < 0.02
    assert rms(bias, -0.01 * bias.grad.sign()) < 1e-6


def test_the_variational_term_against_ddpms_formulas():
    betas = torch.linspace(1e-4, 0.02, 1000, dtype=torch.float64)
    bars = (1 - betas).cumprod(0)
    image, estimate, h = torch.tensor([0.2, 0.21, 0.4], dtype=torch.float64)

    def found(t, neighbour):
        levels = torch.tensor([rho_at(t + 1), rho_at(neighbour + 1)], dtype=torch.float64)
        return float(variational_bits(image, estimate, h, *levels))

    def small(t):
        return betas[t] * (1 - bars[t - 1]) / (1 - bars[t])

    weight = bars[9].sqrt() * betas[10] / (1 - bars[10])
    true = torch.distributions.Normal(weight * image, small(10).sqrt())
    model = torch.distributions.Normal(
        weight * estimate, (betas[10] ** 0.7 * small(10) ** 0.3).sqrt()
    )
    assert found(10, 9) == pytest.approx(
        float(torch.distributions.kl_divergence(true, model)) / math.log(2)
    )
    decoder = norm(0.21, float(betas[0] ** 0.7 * small(1) ** 0.3) ** 0.5)
    assert found(0, 1) == pytest.approx(
        -math.log2(decoder.cdf(0.2 + 1 / 255) - decoder.cdf(0.2 - 1 / 255))
    )


def test_an_example_is_one_image_at_three_scales_with_its_own_noises(eight):
    examples = Examples(sorted(eight.iterdir()), Framing(32, None), (1, 2, 4), seed=0)
    example = examples[11]
    assert rms(example.images[4], torch.nn.functional.avg_pool2d(example.images[1], 4)) < 1e-6
    assert abs(float((example.noises[2] * example.noises[1][:, :16, :16]).mean())) < 0.15
    assert example.noises[1].equal(examples[11].noises[1])
    assert len({float(examples[number].images[1].sum().round()) for number in range(8)}) == 8


def test_training_lowers_the_error_and_the_export_describes_itself(eight, tmp_path):
    path = fit(
        eight,
        tmp_path / "out",
        *TINY,
        "trainer.max_steps=60",
        "optimizer.lr=3e-3",
        "optimizer.warmup=0",
        "prior.scales=[1,2]",
    )
    trained, fresh = load_checkpoint(path), load_compact("scratch", architecture=TINY_COMPACT)
    assert (trained.scales, read_header(path)["format"]) == ((1, 2), 1)
    clean = Examples(sorted(eight.iterdir()), Framing(32, None), (1,), 0)[0].images[1][None]
    noisy, rho = clean + 0.4 * randn(*clean.shape).float(), torch.tensor([0.4])
    assert rms(trained(noisy, rho).image, clean) < 0.9 * rms(fresh(noisy, rho).image, clean)


def test_accumulation_checkpointing_and_two_processes_keep_the_result(eight, tmp_path):
    common = ["optimizer.name=adamw", "optimizer.warmup=0", "trainer.max_steps=4"]
    two = ["trainer.devices=2", "trainer.strategy=ddp", "wandb.mode=disabled"]
    (tmp_path / "eval.py").write_text("raise ImportError")  # A user's script of that name.
    processes = start(
        "train",
        *arguments(eight, tmp_path / "ddp", *common, *two),
        cwd=tmp_path,
        **slurm_task(0, 1),
    )
    plain = fit(eight, tmp_path / "plain", *common)
    lean = fit(
        eight,
        tmp_path / "lean",
        *common,
        "trainer.accumulate_grad_batches=2",
        "checkpoint_activations=true",
    )
    other = fit(eight, tmp_path / "other", *common, "seed=1")
    output = processes.communicate(timeout=250)[0]
    assert processes.returncode == 0, output
    assert "processes: 2" in output
    assert distance(plain, lean) < 0.02 * distance(plain, other)
    assert distance(plain, tmp_path / "ddp" / "prior.safetensors") < 0.02 * distance(plain, other)


def test_each_device_gets_a_run_of_examples_as_one_device_would_group_them(eight):
    data = ImageData(sorted(eight.iterdir()), Framing(32, 16), [1], 6, workers=0, seed=0)

    def numbers(rank):
        data.trainer = Mock(world_size=2, accumulate_grad_batches=1, global_step=1, num_devices=2)
        data.trainer.global_rank = rank
        return [list(map(int, batch.number)) for batch in islice(data.train_dataloader(), 2)]

    assert numbers(0) == [[6, 7, 8], [12, 13, 14]]
    assert numbers(1) == [[9, 10, 11], [15, 16, 17]]


def test_more_tasks_than_devices_are_refused(eight, tmp_path):
    with (
        patch.dict(os.environ, slurm_task(0, 2)),
        pytest.raises(RestoreError, match="started 2 processes"),
    ):
        fit(eight, tmp_path / "out", *TINY)
    assert not (tmp_path / "out").exists()


def test_a_killed_run_resumes_exactly_and_in_the_same_wandb_run(eight, tmp_path):
    def line(name):
        more = [
            "trainer.max_steps=60",
            "save_every=5",
            "trainer.accumulate_grad_batches=2",
            "previews=true",
        ]
        return arguments(eight, tmp_path / name, *TINY, *more)

    whole, killed = (
        start("train", *line("whole"), "wandb.mode=disabled"),
        start("train", *line("killed")),
    )
    while killed.poll() is None and not (tmp_path / "killed" / "last.ckpt").exists():
        time.sleep(0.01)
    killed.kill()
    assert killed.wait() == -signal.SIGKILL
    assert read_header(tmp_path / "killed" / "prior.safetensors")["notes"]["steps"] < 60
    status, output = command("train", *line("killed"))
    assert status == whole.wait() == 0, output
    assert "Resuming" in output
    assert distance(*(tmp_path / name / "prior.safetensors" for name in ("killed", "whole"))) == 0

    run_id = json.loads((tmp_path / "killed" / "wandb.json").read_text())["id"]
    assert {path.name for path in (tmp_path / "killed").rglob("*.wandb")} == {f"run-{run_id}.wandb"}
    logged = logged_keys(wandb_records(tmp_path / "killed")[-1])
    assert {
        "train/loss",
        "val/loss_scale_1",
        "val/loss_scale_4",
        "samples",
        "restoration",
    } <= logged


def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_checkpoint(eight, tmp_path, monkeypatch):
    step, line = (
        PriorTraining.training_step,
        (eight, tmp_path, *TINY, "trainer.max_steps=9", "save_every=3"),
    )

    def spoil(self, batch, index):
        return step(self, batch, index) * (math.nan if self.global_step == 4 else 1)

    monkeypatch.setattr(PriorTraining, "training_step", spoil)
    with pytest.raises(RestoreError, match=r"NaN.*checkpoint of step 3 is kept"):
        fit(*line)
    assert all(
        tensor.isfinite().all() for tensor in load_file(tmp_path / "prior.safetensors").values()
    )
    assert torch.load(tmp_path / "last.ckpt", weights_only=True)["global_step"] == 3

    monkeypatch.undo()
    assert read_header(fit(*line, "optimizer.lr=1e-6"))["notes"]["steps"] == 9
    state = torch.load(tmp_path / "last.ckpt", weights_only=True)
    assert state["lr_schedulers"][0]["base_lrs"] == [1e-6]
    with pytest.raises(RestoreError, match="batch_size was 4, is now 2"):
        fit(*line, "batch_size=2")
    with pytest.raises(RestoreError, match="images was"):
        fit(write_photos(tmp_path / "others", 8, size=40), *line[1:])
    with pytest.raises(RestoreError, match="cannot share"):
        evaluate(config("eval", "dataset.size=16", f"output_dir={tmp_path}"))


def test_the_papers_presets():
    for dataset, expected in {"ffhq": (4, 1e-4, 10**6), "imagenet": (16, 1e-5, 200_000)}.items():
        c = Situation(family="adm", dataset=dataset, command="train").resolve(
            config("train", f"dataset={dataset}")
        )
        assert (c["batch_size"], c["optimizer"]["lr"], c["trainer"]["max_steps"]) == expected
        assert (c["prior"]["name"], c["prior"]["scales"], c["dataset"]["limit"]) == (
            dataset,
            [1, 2, 4],
            None,
        )


@pytest.mark.slow
def test_the_ffhq_network_fine_tunes_from_an_original_file(eight, tmp_path):
    weights = save_seeded_checkpoint("adm_ffhq256", tmp_path / "ffhq_10m.pt")
    more = [
        "dataset.size=128",
        "crop=null",
        "batch_size=1",
        "trainer.max_steps=2",
        "trainer.precision=null",
    ]
    path = fit(
        eight,
        tmp_path / "out",
        "prior=ffhq",
        f"prior.weights={weights}",
        *more,
        "trainer.limit_val_batches=1",
    )
    original = torch.load(weights, weights_only=True)
    assert 1e-5 < rms(load_file(path)["out.2.weight"], original["out.2.weight"]) < 3e-4
    line = [
        "prior=checkpoint",
        f"prior.weights={path}",
        "dataset.limit=1",
        "dataset.size=64",
        "sampler.steps=4",
    ]
    assert evaluate(config("eval", *line, f"output_dir={tmp_path / 'eval'}"))["labels"] == []


def test_it_ends_with_held_out_scores_before_and_after(photos, tmp_path, capsys):
    line = ["trainer.limit_val_batches=1", "optimizer.lr=0.01", "optimizer.warmup=0"]
    run_train(photos, tmp_path / "out", *line)
    first = read(tmp_path / "out" / "scores.json")
    run_train(photos, tmp_path / "out", *line, "trainer.max_steps=12")
    scores, name = read(tmp_path / "out" / "scores.json"), "denoising PSNR at full size"
    before, after = scores["before"], scores["after"]
    assert (before, scores["steps"]) == (first["before"], 12)
    assert after["loss"] < before["loss"]
    assert f"{name}: {before[name]:.4g} -> {after[name]:.4g}" in capsys.readouterr().out

    data = ImageData(sorted(photos.iterdir()), Framing(16, 16), (1, 2, 4), 2, 0, 0)
    prior, ratios = load_checkpoint(tmp_path / "out" / "prior.safetensors"), []
    for example in map(data.validation.__getitem__, range(16)):
        image = example.images[1][None]
        estimate = prior(image + 0.2 * example.noises[1], torch.tensor([0.2])).image.clamp(-1, 1)
        ratios.append(10 * float(torch.log10(4 / (estimate - image).square().mean())))
    assert after[name] == pytest.approx(sum(ratios) / 16, abs=1e-3)

"""`python -m train recipe=turbo`, its simulated damage, and the recipes for a GPU."""

import itertools

import numpy as np
import pytest
import torch
from helpers import TINY_COMPACT, config, face, make_draw, rms, write_photos
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from eval.run import evaluate
from restore import Restorer
from restore.files.images import to_pil
from restore.networks.relay import Relay
from restore.priors import build, load_compact, load_turbo
from restore.priors.checkpoint import read_header
from restore.priors.loading import unroll
from train.module import PriorTraining
from train.run import train
from train.turbo.degradations import SHARES, family_at
from train.turbo.measuring import measure

SMALL = ["turbo.architecture={calls:[2,1],finish_width:16,texture_width:16}", "turbo.textured=0"]
TINY = ["prior.weights=scratch", f"prior.architecture={str(TINY_COMPACT).replace(chr(39), '')}"]
TINY_ADM = {"width": 32, "multipliers": [1, 1], "blocks": 1, "attention": [], "head_width": 32}


@pytest.fixture(scope="module")
def eight(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("eight"), 8, 64)


def fit(photos, output, *more):
    data = ["dataset=folder", f"dataset.root={photos}", "crop=32", "batch_size=2"]
    quiet = ["trainer.enable_progress_bar=false", "trainer.limit_val_batches=1"]
    cpu = ["trainer.accelerator=cpu", "trainer.precision=32-true"]
    return train(config("train", *data, *quiet, *cpu, f"output_dir={output}", *more))


def evaluated(photos, output, weights):
    data = ["dataset=folder", f"dataset.root={photos}", "dataset.limit=1", "dataset.size=32"]
    method = ["sampler=subdaps_turbo", f"prior.weights={weights}", "task=inpainting"]
    return evaluate(config("eval", *data, *method, f"output_dir={output}"))


@pytest.mark.parametrize("family", SHARES)
@given(seed=st.integers(0, 999), grey=st.booleans())
def test_the_sampler_is_told_about_the_damage_that_was_done(family, seed, grey):
    rng, draw = np.random.default_rng(seed), make_draw((48, 48), (seed,), torch.float32)
    truth = 0.8 * (face(48).mean(dim=1, keepdim=True).expand(-1, 3, -1, -1) if grey else face(48))
    operator, y, sigma = measure(truth, family(draw, rng), grey, draw, rng)
    assert operator.lift(y).shape == truth.shape
    assert rms(operator(truth), y) < 2 * (sigma + operator.own_noise) + 0.02


def test_each_family_gets_its_share():
    drawn = [family_at(quantile) for quantile in np.linspace(0, 1, 1000, endpoint=False)]
    assert {f: drawn.count(f) / 1000 for f in SHARES} == pytest.approx(SHARES, abs=0.002)


@pytest.mark.parametrize(
    "description",
    [
        {"kind": "compact", "architecture": TINY_COMPACT, "schedule": "continuous"},
        {"kind": "adm", "architecture": TINY_ADM, "schedule": "linear"},
    ],
)
def test_the_additions_change_no_call_until_they_are_trained(description):
    torch.manual_seed(0)
    base = build(description).requires_grad_(False)
    for parameter in base.parameters():
        parameter.normal_(std=0.05)
    turbo = unroll(base, {"calls": [1, 1], "finish_width": 16, "texture_width": 16})
    x, rho, hints, context = face(16), torch.ones(1), torch.ones(1, 7, 16, 16), torch.ones(1, 64)
    _, *carried = turbo.step(0, x, rho, hints, context)
    assert turbo.step(1, x, rho, hints, context, *carried)[0].equal(base(x, rho).image)
    assert rms(base.predict(x, rho, Relay(incoming=carried)).image, base(x, rho).image) > 1e-4


def test_training_moves_every_part_and_resumes_exactly(eight, tmp_path, monkeypatch):
    class Distance(torch.nn.Module):
        def forward(self, a, b):
            return (a - b).abs().mean()

    monkeypatch.setattr("train.turbo.loss.load_lpips", lambda backbone: Distance())
    options = ["recipe=turbo", *TINY, *SMALL, "turbo.textured=0.5", "optimizer.decay=0"]
    options += ["export_dtype=float32", "optimizer.warmup=0"]
    early = load_file(fit(eight, tmp_path / "a", *options, "trainer.max_steps=2"))
    options += ["trainer.max_steps=5"]
    resumed, straight = (load_file(fit(eight, tmp_path / name, *options)) for name in "ab")
    assert max(rms(resumed[key], straight[key]) for key in straight) < 1e-6
    assert not [key for key in early if early[key].equal(resumed[key])]

    options = ["recipe=turbo_texture", f"prior.weights={tmp_path}/b/turbo.safetensors"]
    later = load_file(
        fit(eight, tmp_path / "c", *options, "export_dtype=float32", "trainer.max_steps=2")
    )
    moved = {key.split(".")[0] for key in later if not later[key].equal(straight[key])}
    assert moved == {"texturer"}


def test_the_gpu_recipes_keep_to_their_time_and_make_a_sampler(eight, tmp_path, monkeypatch):
    rates, clock = [], itertools.count(step=300)  # Each check finds five minutes gone.
    monkeypatch.setattr("train.budget.monotonic", lambda: next(clock))
    monkeypatch.setattr("train.budget.CHECK_EVERY", 2)
    monkeypatch.setattr(
        PriorTraining,
        "on_before_optimizer_step",
        lambda module, optimizer: rates.append(optimizer.param_groups[0]["lr"]),
    )
    prior = fit(eight, tmp_path / "a", "recipe=gpu_compact", *TINY, "optimizer.warmup=0")
    assert read_header(prior)["notes"]["steps"] == len(rates) == 4
    assert rates[-1] == pytest.approx(rates[0] * 0.25 / 0.8)
    fit(eight, tmp_path / "a", "recipe=gpu_compact", *TINY, "optimizer.warmup=0")
    assert len(rates) == 4

    turbo = fit(eight, tmp_path / "b", "recipe=gpu_turbo", f"prior.weights={prior}", *SMALL)
    assert read_header(turbo)["notes"]["steps"] == 6
    assert load_turbo(str(turbo)).description["base"] == load_compact(str(prior)).description
    summary = evaluated(eight, tmp_path / "c", turbo)
    assert "trained through its operators" in summary["labels"]
    assert summary["metrics"]["psnr"] > summary["input_psnr"] + 3
    assert Restorer(prior=turbo)(to_pil(face(16)[0]), scale=2).size == (32, 32)


def test_a_plain_prior_for_photos_gets_the_zero_shot_sampler():
    kinds = [Restorer(prior=prior).method.kind.__name__ for prior in (None, "turbo", "compact")]
    assert kinds == ["SubDAPSTurbo", "SubDAPSTurbo", "SubDAPSFast"]


@pytest.mark.slow
def test_the_ffhq_network_trains_through_the_sampler(eight, tmp_path):
    options = ["recipe=turbo", "prior=ffhq", "prior.weights=scratch", "turbo.textured=0"]
    weights = fit(eight, tmp_path / "a", *options, "batch_size=1", "trainer.max_steps=3")
    assert load_file(weights)["inlets.1.carry.0.weight"].any()
    summary = evaluated(eight, tmp_path / "b", weights)
    assert summary["metrics"]["psnr"] > summary["input_psnr"] + 3

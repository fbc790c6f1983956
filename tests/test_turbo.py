"""`subdaps_turbo` with the packaged weights."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import face, make_draw, preset, randn, rms
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.flop_counter import FlopCounterMode

from restore import operators as ops
from restore.engine import REFERENCE, Engine
from restore.errors import RestoreError, UnsupportedError
from restore.priors import load_compact, load_turbo
from restore.priors.loading import COMPACT_WEIGHTS, TURBO_WEIGHTS
from restore.samplers import SubDAPSFast, SubDAPSTurbo

TRUTH = face(192)[..., 50:114, 60:124]
SMOOTH = SubDAPSTurbo(texture=0)


@pytest.fixture(scope="module")
def engine():
    return Engine(load_turbo(), replace(REFERENCE, device="cpu"))


@pytest.fixture(scope="module")
def plain_engine():
    return Engine(load_compact(), replace(REFERENCE, device="cpu"))


def measured(operator, truth=TRUTH, sigma=0.05):
    clean = operator(truth)
    return operator, clean + sigma * randn(*clean.shape).float(), sigma


def problem(task, truth=TRUTH, sigma=0.05, seeds=(0,)):
    draw = make_draw(truth.shape[-2:], seeds, torch.float32)
    return measured(preset("operator", task)(draw), truth, sigma)


def test_it_costs_no_more_than_four_compact_calls_and_its_weights_are_small(engine):
    with FlopCounterMode(display=False) as four:
        load_compact()(TRUTH.expand(4, -1, -1, -1), torch.ones(1))
    with FlopCounterMode(display=False) as turbo:
        engine.restore(SubDAPSTurbo(), *problem("inpainting"), [0])
    assert 0.9 < turbo.get_total_flops() / four.get_total_flops() <= 1
    assert TURBO_WEIGHTS.stat().st_size < 12e6


@pytest.mark.parametrize(
    "task", ["inpainting", "super_resolution", "gaussian_blur", "motion_blur", "hdr", "denoising"]
)
def test_it_beats_subdaps_fast(engine, plain_engine, task):
    turbo = engine.restore(SMOOTH, *problem(task), [0]).images
    fast = plain_engine.restore(SubDAPSFast(), *problem(task), [0]).images
    assert rms(turbo, TRUTH) < rms(fast, TRUTH)


def test_an_operators_gain_changes_nothing(engine, plain_engine):
    def restore(gain, engine=engine, sampler=SMOOTH):
        draw = make_draw((64, 64), dtype=torch.float32)
        operator = ops.from_function(draw, lambda x: gain * x[..., ::2, :], linear=True)
        return engine.restore(sampler, *measured(operator, sigma=0.05 * gain), [0]).images

    assert rms(restore(1), restore(30)) < 1e-4
    assert rms(restore(1), TRUTH) < 1.035 * rms(
        restore(1, plain_engine, SubDAPSFast()), TRUTH
    )  # 0.3 dB.


@pytest.mark.parametrize("task", ["inpainting", "motion_blur", "hdr", "gamma_blur"])
def test_an_image_is_the_same_alone_and_in_a_batch(engine, task):
    truth = torch.cat([face(24), -0.5 * face(24).mT])[..., :19]
    operator, y, sigma = problem(task, truth, seeds=(0, 1))
    together = engine.restore(SubDAPSTurbo(), operator, y, sigma, [0, 1]).images
    alone = problem(task, truth[1:], seeds=(1,))[0]
    assert rms(together[1:], engine.restore(SubDAPSTurbo(), alone, y[1:], sigma, [1]).images) < 1e-4


@settings(max_examples=12)
@given(
    height=st.integers(1, 40),
    width=st.integers(1, 40),
    sigma=st.sampled_from([0, 0.01, 0.39]),
    task=st.sampled_from(["denoising", "super_resolution", "gaussian_blur", "hdr"]),
)
def test_any_size_and_noise_give_a_picture_near_the_truth(engine, height, width, sigma, task):
    truth = 0.3 * TRUTH[..., :height, :width]
    result = engine.restore(SubDAPSTurbo(), *problem(task, truth, sigma), [0])
    assert result.failures == [None]
    assert rms(result.images, truth) < 0.2 + sigma


def test_without_noise_an_undamaged_picture_stays(engine):
    result = engine.restore(SubDAPSTurbo(), *problem("denoising", sigma=0), [0]).images
    assert rms(result, TRUTH) < 1 / 255  # Half a level.


def test_texture_trades_fidelity_for_detail(engine):
    results = [
        engine.restore(SubDAPSTurbo(texture), *problem("super_resolution"), [0]).images
        for texture in (0, 1, 2)
    ]
    errors, details = [rms(x, TRUTH) for x in results], [rms(x.diff()) for x in results]
    assert errors[0] < errors[2] < 1.15 * errors[0]
    assert details[0] < details[1] < details[2]


def test_draws_differ_where_the_measurement_leaves_room(engine):
    operator, y, sigma = problem("box_inpainting", sigma=0.01)
    first, second = (engine.restore(SubDAPSTurbo(), operator, y, sigma, [s]).images for s in (0, 1))
    hidden = (operator.kept == 0).expand_as(first)
    assert rms((first - second)[hidden]) > 5 * rms((first - second)[~hidden]) > 0
    assert rms((first - second)[hidden]) > 1 / 255


def test_a_hole_wider_than_a_tile_keeps_the_colour_around_it(restorer):
    photo, mask = np.full((8, 2200, 3), (30, 60, 220), np.uint8), np.zeros((8, 2200), bool)
    mask[:, 500:1700] = True
    filled = restorer(photo * ~mask[..., None], mask=mask, noise=0.01)
    assert np.abs(filled[:, 1000:1200].mean(axis=(0, 1)) - photo[0, 0]).max() < 15


def test_its_weights_and_plain_priors_cannot_be_mixed_up(engine, plain_engine):
    with pytest.raises(UnsupportedError, match="trained together"):
        plain_engine.restore(SMOOTH, *problem("denoising"), [0])
    with pytest.raises(UnsupportedError, match="trained together"):
        engine.restore(SubDAPSFast(), *problem("denoising"), [0])
    with pytest.raises(RestoreError, match="recipe=turbo"):
        load_turbo(str(COMPACT_WEIGHTS))

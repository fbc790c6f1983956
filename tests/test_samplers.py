"""What holds for every sampler, with the packaged prior on the real engine."""

from dataclasses import replace

import pytest
import torch
from helpers import GREY_TASKS, SpectralDenoiser, face, make_draw, make_run, preset, randn, rms

from restore import operators as ops
from restore.config.objects import target_of
from restore.config.options import options, read_option
from restore.engine import REFERENCE, Engine, EngineSettings
from restore.errors import RestoreError, UnsupportedError
from restore.priors import load_compact
from restore.samplers import DAPS, SubDAPSPlusPlus
from restore.schedule import staged

KINDS = {name: target_of(read_option("sampler", name)) for name in options("sampler")}
PIXEL_SAMPLERS = [n for n, kind in KINDS.items() if not ("/" in n or kind.latent or kind.unrolled)]
TASKS = [
    task for task in options("task") if task in options("operator") and task != "nonlinear_blur"
]


@pytest.fixture(scope="module")
def engine():
    return Engine(load_compact(), replace(REFERENCE, device="cpu"))


def short(name, task, steps=6):
    changes = {"langevin_steps": 5, "version": 2025} if name in ("daps", "subdaps") else {}
    changes |= {"first": 2} if name == "mgps" else {}
    changes |= {"iterations": 4} if name in ("ddnm", "ddrm") else {}
    return preset("sampler", name, "compact", task, steps=steps, **changes)


def problem(task, truth, seeds=(0,), sigma=0.05):
    operator = preset("operator", task)(make_draw(truth.shape[-2:], seeds, truth.dtype))
    clean = operator(truth)
    return operator, clean + sigma * torch.cat(
        [randn(1, *clean.shape[1:], seed=s) for s in seeds]
    ).to(clean)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", PIXEL_SAMPLERS)
def test_an_image_is_the_same_alone_and_in_a_batch(name, task):
    truth = torch.cat([face(14), -face(14), 0.3 * face(14).mT]).double()[..., :11]
    truth, sampler = truth[:, : 1 if task in GREY_TASKS else 3], short(name, task)

    def restore(images, seeds):
        operator, y = problem(task, images, seeds)
        sampler.check(type(operator))
        return sampler(make_run(operator, y, denoiser=SpectralDenoiser(), seeds=seeds))

    if sampler.linear_only and task in ("hdr", "gamma_blur", "jpeg", "phase_retrieval"):
        with pytest.raises(UnsupportedError, match="not linear"):
            restore(truth, (0, 1, 2))
    else:
        together = restore(truth, (0, 1, 2))
        assert together.shape == truth.shape
        assert rms(together[1:2], restore(truth[1:2], (1,))) < 2e-4 * rms(together)


@pytest.mark.parametrize("steps", [1, 2, 20])
@pytest.mark.parametrize("name", PIXEL_SAMPLERS)
def test_few_steps_give_an_image_or_a_clear_error(engine, name, steps):
    operator, y = problem("inpainting", face(16))
    if steps < {"subdaps_pp": 2, "subdaps_f_pp": 2, "diffpir": 2, "mgps": 3, "subdaps_fast": 3}.get(
        name, 1
    ):
        with pytest.raises(RestoreError, match=r"sampler\.steps must be"):
            short(name, "inpainting", steps)
    else:
        result = engine.restore(short(name, "inpainting", steps), operator, y, 0.05, [0])
        assert result.failures == [None]
        assert result.images.isfinite().all()


@pytest.mark.parametrize("case", ["no noise", "flat", "all hidden"])
@pytest.mark.parametrize("name", PIXEL_SAMPLERS)
def test_degenerate_problems_stay_finite(engine, name, case):
    draw = make_draw((8, 8), dtype=torch.float32)
    operator = (
        ops.random_mask(draw, 1.0) if case == "all hidden" else ops.gaussian_blur(draw, 5, 1.0)
    )
    y = operator(face(8) * (case != "flat"))
    result = engine.restore(short(name, "gaussian_blur"), operator, y, 0.0, [0])
    assert result.failures == [None]
    assert result.images.isfinite().all()


@pytest.mark.parametrize("jump", [False, True])
def test_divergence_names_the_step_and_spares_the_other_images(engine, jump):
    gains = torch.tensor([0.1, 2.0])[:, None, None, None]
    operator = ops.from_function(
        make_draw((8, 8), (0, 1), torch.float32), lambda x: gains * x, True
    )
    result = engine.restore(DAPS(steps=3, jump=jump), operator, operator(face(8)), 0.05, [0, 1])
    assert result.failures == [None, "diverged at step 1 of 3"]


@pytest.mark.parametrize("task", ["inpainting", "gaussian_blur"])
def test_the_fast_engine_keeps_the_result(engine, task):
    truth = face(64)
    operator, y = problem(task, truth)
    fast = Engine(load_compact(), EngineSettings("cpu", precision="bfloat16"))
    errors = [
        rms(e.restore(SubDAPSPlusPlus(30), operator, y, 0.05, [0]).images, truth)
        for e in (engine, fast)
    ]
    assert (engine.dtype, fast.dtype) == (torch.float32, torch.bfloat16)
    assert errors[0] < 0.8 * rms(y, truth)
    assert errors[1] == pytest.approx(errors[0], rel=0.006)  # 0.05 dB.


@pytest.mark.parametrize("available", [(1,), (1, 2), (1, 2, 4)])
@pytest.mark.parametrize("steps", [3, 12, 43])
def test_subdaps_fast_keeps_its_budget(available, steps):
    run = make_run(ops.identity(make_draw((32, 32))), face(32))
    run.scales = available
    levels = preset("sampler", "subdaps_fast", steps=steps).levels(run)
    assert steps - 0.4 < sum(level.scale**-2 for level in levels) <= steps
    assert {level.scale for level in levels} == set(available)


@pytest.mark.parametrize("sigma", [0.01, 0.05])
@pytest.mark.parametrize(
    "task", ["inpainting", "super_resolution", "gaussian_blur", "hdr", "gamma_blur"]
)
def test_subdaps_fast_against_subdaps_pp(engine, task, sigma):
    truth = face(192)[..., 50:114, 60:124]
    operator, y = problem(task, truth, sigma=sigma)
    fast, paper = (
        rms(engine.restore(preset("sampler", name, task), operator, y, sigma, [0]).images, truth)
        for name in ("subdaps_fast", "subdaps_pp")
    )
    claimed = (
        operator.linear and sigma == 0.05
    )  # There it must win, and elsewhere be within 0.5 dB.
    assert fast < (1 if claimed else 1.06) * paper


def test_subdaps_fast_fills_holes_without_small_sizes(engine):
    truth = face(192)[..., 50:114, 60:124]
    operator, y = problem("inpainting", truth)
    samplers = (preset("sampler", "subdaps_fast", scales=scales) for scales in ([1], [4, 2, 1]))
    full, usual = (rms(engine.restore(s, operator, y, 0.05, [0]).images, truth) for s in samplers)
    assert full < 1.25 * usual


def test_texture_trades_fidelity_for_detail(engine):
    truth = face(192)[..., 50:114, 60:124]
    operator, y = problem("super_resolution", truth)
    results = [
        engine.restore(preset("sampler", "subdaps_fast", texture=t), operator, y, 0.05, [0]).images
        for t in (0, 1, 2)
    ]
    errors, details = [rms(x, truth) for x in results], [rms(x.diff()) for x in results]
    assert errors[0] < errors[2]
    assert details[0] < details[1] < details[2]


def test_stages_fall_back_to_the_nearest_finer_scale():
    def scales(available):
        return [level.scale for level in staged(range(100), (4, 2, 1), available)]

    assert scales((1, 2, 4)) == [4] * 34 + [2] * 33 + [1] * 33
    assert scales((1, 2)) == [2] * 67 + [1] * 33
    assert scales((1, 4)) == [4] * 34 + [1] * 66

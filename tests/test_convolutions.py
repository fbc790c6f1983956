"""Winograd's method and int8: their answers, and when the engine uses them."""

import math
import threading
from dataclasses import replace
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from helpers import face, make_draw, preset, randn, rms
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd.functional import vjp

from eval.bench import costs
from restore import RestoreError
from restore.engine import REFERENCE, Engine, EngineSettings, fast_denoiser
from restore.engine.convolutions import INT8, WINOGRAD, choice, int8, routed, routing, winograd
from restore.engine.devices import CPU
from restore.engine.threads import in_parts
from restore.operators import random_mask
from restore.priors import load_adm, load_compact
from restore.samplers import DPS, SubDAPSPlusPlus

pytestmark = pytest.mark.skipif(
    not choice._has_vectorised_int8(),
    reason="This CPU has no int8 kernel.",
)
WIDE_ADM = {"width": 64, "multipliers": [1, 2], "blocks": 1, "attention": [2]}


@pytest.fixture
def winner(monkeypatch):
    """Makes small images count as large, and fixes the race's seconds. Plain takes 1."""

    def fix(winograd=math.inf, int8=math.inf):
        times = {None: 1, WINOGRAD: winograd, INT8: int8}
        monkeypatch.setattr(
            choice, "race", lambda rivals, *_: {k: times[k] for k in (None, *rivals)}
        )

    monkeypatch.setattr(routing, "LEAST_WORK", 0)
    monkeypatch.setattr(choice, "LEAST_CALL", 0)
    monkeypatch.setattr(choice, "LEAST_IMAGE", 0)
    monkeypatch.setattr(fast_denoiser, "has_native_bfloat16", lambda device: False)
    return fix


def restore(engine, sampler, truth):
    operator = random_mask(make_draw(truth.shape[2:], dtype=torch.float32), seed=0)
    y = operator(truth + 0.05 * randn(*truth.shape[1:]).float())
    return engine.restore(sampler, operator, y, 0.05, [0] * len(truth)).images


def convolved(kernel, x, *arguments, **named):
    return routed(lambda x: (F.conv2d(x, *arguments, **named),), kernel, any_size=True)(x)[0]


@pytest.mark.parametrize(("kernel", "most"), [(WINOGRAD, 1e-4), (INT8, 0.03)])
@given(height=st.integers(4, 14), width=st.integers(4, 14), seed=st.integers(0, 99))
def test_a_kernel_convolves_each_image_alone(kernel, most, height, width, seed):
    spreads = randn(50, 1, 1, seed=seed).exp()
    x = (spreads * (randn(2, 50, height, width, seed=seed) + randn(50, 1, 1, seed=1))).float()
    x[0, 3], x[1] = 0, 100 * x[1]
    weight, bias = (randn(49, 50, 3, 3) / spreads).float(), randn(49).float() if seed % 2 else None
    found, expected = convolved(kernel, x, weight, bias, padding=1), F.conv2d(x, weight, bias, 1, 1)
    assert all(0 < rms(a, b) < most * rms(b) for a, b in zip(found, expected, strict=True))
    assert found[:1].equal(convolved(kernel, x[:1], weight, bias, padding=1))


@pytest.mark.parametrize(
    "options",
    [{}, {"padding": "same"}, {"padding": 1, "stride": 2}, {"padding": 1, "groups": 2}],
)
def test_other_convolutions_are_left_alone(options):
    x, weight = randn(1, 48 * options.get("groups", 1), 6, 6).float(), randn(48, 48, 3, 3).float()
    assert convolved(INT8, x, weight, **options).equal(F.conv2d(x, weight, **options))


@pytest.mark.parametrize("sign", [1, -1, 0])
def test_the_largest_products_do_not_overflow(sign):
    x, weight = torch.ones(1, 64, 5, 5), torch.full((64, 64, 3, 3), float(sign))
    assert rms(int8.convolve(x, weight, None), F.conv2d(x, weight, padding=1)) < 3


def test_int8_does_not_hide_a_divergence():
    x = torch.ones(1, 64, 5, 5).index_fill(2, torch.tensor(2), math.nan)
    assert int8.convolve(x, torch.ones(64, 64, 3, 3), None).isnan().any()


@given(
    size=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    inputs=st.integers(16, 40),
    outputs=st.integers(16, 40),
    threads=st.integers(1, 5),
)
def test_winograd_and_its_gradient_are_exact_on_any_threads(size, inputs, outputs, threads):
    shapes = (1, inputs, *size), (outputs, inputs, 3, 3), (outputs,), (1, outputs, *size)
    x, weight, bias, outer = (randn(*shape, seed=n).float() for n, shape in enumerate(shapes))
    alone = vjp(lambda x: WINOGRAD.convolve(x, weight, bias), x, outer)
    with mock.patch("torch.get_num_threads", lambda: threads):
        shared = vjp(lambda x: WINOGRAD.convolve(x, weight, bias), x, outer)
    assert all(map(torch.equal, alone, shared, strict=True))
    expected = vjp(lambda x: F.conv2d(x, weight, bias, 1, 1), x, outer)
    torch.testing.assert_close(alone, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("channels", "biases"), [(17, 16), (16, 15)])
def test_winograd_refuses_operands_that_do_not_fit(channels, biases):
    x, weight = torch.ones(1, channels, 4, 4), torch.ones(16, 16, 3, 3)
    with pytest.raises(RuntimeError, match="Cannot convolve"):
        convolved(WINOGRAD, x, weight, torch.ones(biases), padding=1)


def test_parts_run_side_by_side_and_their_errors_are_raised(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    meeting = threading.Barrier(3, timeout=20)

    def work(part, parts):
        meeting.wait()
        if part == parts - 1:
            raise MemoryError

    with pytest.raises(MemoryError):
        in_parts(work)


def test_weights_that_need_a_gradient_get_it():
    x, weight = randn(1, 48, 6, 6).float(), randn(48, 48, 3, 3).float().requires_grad_()
    found, expected = convolved(WINOGRAD, x, weight, padding=1), F.conv2d(x, weight, padding=1)
    assert torch.equal(*(torch.autograd.grad(y.sum(), weight)[0] for y in (found, expected)))


@pytest.mark.parametrize(
    ("prior", "sampler"),
    [
        (load_compact, lambda: SubDAPSPlusPlus(6, scales=[1])),
        (lambda: preset("prior", "turbo"), lambda: preset("sampler", "subdaps_turbo")),
    ],
)
def test_trained_priors_keep_their_quality(prior, sampler, winner):
    truth, prior, sampler = face(64), prior(), sampler()
    exact = restore(Engine(prior, replace(REFERENCE, device="cpu")), sampler, truth)
    for name, most in (("winograd", 0.001), ("int8", 0.05)):
        winner(**{name: 0.1})
        engine = Engine(prior, EngineSettings("cpu"))
        found = restore(engine, sampler, truth)
        assert (engine.precision, engine.dropped) == (f"float32+{name}", {})
        assert not found.equal(exact)
        assert 20 * math.log10(rms(found, truth) / rms(exact, truth)) < most


@pytest.mark.parametrize("native_bfloat16", [False, True])
def test_int8_can_be_asked_for(native_bfloat16, monkeypatch):
    monkeypatch.setattr(routing, "LEAST_WORK", 0)
    monkeypatch.setattr(fast_denoiser, "has_native_bfloat16", lambda device: native_bfloat16)
    engine = Engine(load_adm(WIDE_ADM, "random"), EngineSettings("cpu", "int8"))
    engine.denoiser(randn(1, 3, 24, 24).float(), 2.0, 1)
    rest = "bfloat16" if native_bfloat16 else "float32"
    assert (engine.precision, engine.dropped) == (f"{rest}+int8", {})
    with pytest.raises(RestoreError, match="cannot be compiled"):
        EngineSettings("cpu", "int8", compile=True)


@pytest.mark.parametrize(
    ("settings", "times", "expected"),
    [
        ({}, (0.95, 0.8), "float32"),
        ({}, (0.6, 0.55), "float32+winograd"),
        ({}, (0.6, 0.3), "float32+int8"),
        ({"precision": "float32"}, (0.6, 0.3), "float32+winograd"),
        ({"precision": "float32", "winograd": False}, (0.1, 0.1), "float32"),
        ({"precision": "bfloat16"}, (0.1, 0.1), "bfloat16"),
    ],
)
def test_a_kernel_must_be_allowed_and_clearly_faster(settings, times, expected, winner):
    winner(*times)
    engine = Engine(load_compact(), EngineSettings("cpu", **settings))
    engine.denoiser(randn(1, 3, 8, 8).float(), 1.0, 1)
    assert engine.precision == expected


def test_gradients_never_meet_int8(winner):
    winner(int8=0.1)
    engine = Engine(load_compact(), EngineSettings("cpu"))
    restore(engine, DPS(2), face(16))
    assert engine.precision == "float32"


@pytest.mark.parametrize("prior", [load_compact, lambda: load_adm(WIDE_ADM, "random")])
def test_a_guided_sampler_gets_the_same_result_by_winograd(prior, winner):
    winner(0.6, 0.1)
    prior = prior()
    engine, exact = (
        Engine(prior, s) for s in (EngineSettings("cpu"), replace(REFERENCE, device="cpu"))
    )
    found, expected = (restore(each, DPS(2), face(64)) for each in (engine, exact))
    assert (engine.precision, engine.dropped) == ("float32+winograd", {})
    assert rms(found, expected) < 1e-3


def test_a_failure_in_the_backward_pass_leaves_other_calls_their_kernel(winner, monkeypatch):
    winner(0.1)
    monkeypatch.setattr(winograd._Convolution, "backward", None)
    engine = Engine(load_compact(), EngineSettings("cpu"))
    for sampler, precision in ((DPS(2), "float32"), (SubDAPSPlusPlus(2), "float32+winograd")):
        restore(engine, sampler, face(16))
        assert (engine.precision, [*engine.dropped]) == (precision, ["winograd_gradients"])


def test_a_networks_own_rounding_is_left_alone():
    x, weight = randn(1, 16, 6, 6).float(), randn(16, 16, 3, 3).float()
    rounded = F.conv2d(x.bfloat16(), weight.bfloat16(), padding=1)
    assert convolved(WINOGRAD, x.bfloat16(), weight.bfloat16(), padding=1).equal(rounded)
    with torch.autocast("cpu"):
        assert convolved(WINOGRAD, x, weight, padding=1).equal(rounded)


def test_small_images_are_not_raced_for_however_many_there_are(monkeypatch):
    monkeypatch.setattr(choice, "race", None)
    engine = Engine(load_compact(), EngineSettings("cpu", "float32"))
    engine.denoiser(randn(40, 3, 32, 32).float(), 1.0, 1)
    assert engine.precision == "float32"


def test_a_long_run_repays_a_kernel_on_a_small_image(winner, monkeypatch):
    winner(0.1)
    monkeypatch.setattr(choice, "LEAST_IMAGE", 1.5 * 16**2 * 64**2)
    engine = Engine(load_compact(), EngineSettings("cpu"))
    for steps, precision in ((12, "float32+winograd"), (11, "float32")):
        restore(engine, SubDAPSPlusPlus(steps, scales=[1]), face(16))
        assert engine.precision == precision


def test_int8_gives_way_where_it_would_cost_quality(winner):
    winner(0.6, 0.1)
    engine = Engine(load_compact(), EngineSettings("cpu"))
    engine.denoiser(face(32), 0.002, 1)
    assert engine.precision == "float32+winograd"
    assert "change to the image" in engine.dropped["int8"]


def test_the_benchmark_has_a_limit_for_each_kernel(monkeypatch):
    monkeypatch.setattr(costs, "seconds_each", lambda work, device: work().shape[-1] / 256)
    for precision in ("float32+winograd", "float32+int8"):
        assert costs.convolution_rate.__wrapped__(CPU, precision) == 18 * (128 * 256) ** 2


def test_a_kernel_that_cannot_run_loses_the_race(caplog):
    def refuse(*operands):
        raise OSError("disk full")

    broken = replace(INT8, convolve=refuse)
    seconds = choice.race((WINOGRAD, broken), 64, torch.float32, 1)
    assert 0 < seconds[WINOGRAD] < seconds[broken] == math.inf
    assert "without int8, since it failed: disk full" in caplog.text


def test_a_slow_start_does_not_decide_the_race(monkeypatch):
    """The process's first seven layers take four times as long, whichever kernel runs them."""
    spent = []

    def costing(seconds):
        def convolve(image, *_):
            spent.append(seconds * (4 if len(spent) < 7 else 1))
            return image

        return replace(WINOGRAD, convolve=convolve)

    monkeypatch.setattr(choice.time, "thread_time", lambda: sum(spent))
    quick, slow = costing(1), costing(2)
    seconds = choice.race((quick, slow), 64, torch.float32, 1)
    assert (seconds[quick], seconds[slow]) == (1, 2)

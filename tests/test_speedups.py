"""bfloat16, compiled code and CUDA graphs: each is checked before it is trusted."""

import gc

import fake_cuda
import pytest
import torch
from helpers import TINY_COMPACT, config, face, make_draw, preset, randn, rms
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from eval.run import evaluate
from restore.engine import Engine, EngineSettings, fast_denoiser, graphs
from restore.engine.trust import excerpt
from restore.operators import identity
from restore.priors import Prediction, Prior, load_adm, load_compact
from restore.samplers import DPS, SubDAPSPlusPlus

TINY_ADM = {"width": 32, "multipliers": [1, 2], "blocks": 1, "attention": [2]}


class Shrinking(Prior):
    """Exact for white noise. `fault(image, noisy, rho)` may spoil what bfloat16 gives."""

    scales = (1, 2, 4)

    def __init__(self, fault=lambda image, noisy, rho: image):
        super().__init__()
        self.variance, self.fault = nn.Parameter(torch.tensor(0.25)), fault

    def predict(self, noisy, rho):
        image = noisy * (self.variance / (self.variance + rho**2))
        rounded = self.variance.dtype == torch.bfloat16
        return Prediction(self.fault(image, noisy, rho) if rounded else image)

    def scaled(self, times, x, carried):
        return times * x + carried.float(), x.to(self.variance.dtype)


def engine_for(prior, precision="float32", **settings):
    return Engine(prior, EngineSettings("cpu", precision, **settings))


def restored(engine, sampler=None, count=1, size=16, **options):
    operator = identity(make_draw((size, size), dtype=torch.float32))
    y = face(size).repeat(count, 1, 1, 1)
    sampler = sampler or SubDAPSPlusPlus(12, scales=[2, 1])
    return engine.restore(sampler, operator, y, 0.05, range(count), **options).images


@pytest.fixture
def cuda(monkeypatch):
    monkeypatch.setattr(graphs.Graphs, "serve", staticmethod(lambda device: True))
    monkeypatch.setattr(fast_denoiser, "CALLS_BEFORE_GRAPH", 2)
    yield fake_cuda.install(monkeypatch)
    graphs._capture_stream.cache_clear()


@pytest.fixture
def compiler(monkeypatch):
    """Lists what was compiled, which is left as it is."""
    compiled = []
    monkeypatch.setitem(fast_denoiser.COMPILE_SAVING, "cpu", 0.3)
    monkeypatch.setattr(torch, "compile", lambda call, **_: compiled.append(call) or call)
    return compiled


@pytest.mark.parametrize(
    ("fault", "sampler", "reason"),
    [
        (lambda image, noisy, rho: image * torch.nan, None, "output was not finite"),
        (lambda image, noisy, rho: 0.8 * image, None, "% off the plain network's"),
        (lambda image, noisy, rho: image.detach() + 0 * noisy, DPS(12), "gradient was"),
        (lambda image, noisy, rho: image @ image.bfloat16(), None, "it failed: "),
    ],
)
def test_a_faulty_precision_is_dropped_and_leaves_no_trace(fault, sampler, reason, monkeypatch):
    warnings = []
    monkeypatch.setattr(fast_denoiser.log, "warning", lambda *parts: warnings.append(parts))
    engine = engine_for(Shrinking(fault), "bfloat16")
    assert restored(engine, sampler).equal(restored(engine_for(Shrinking()), sampler))
    assert reason in engine.dropped["bfloat16"]
    assert engine.dtype == torch.float32
    assert len(warnings) == 1


@pytest.mark.parametrize("load", [load_compact, lambda: load_adm(TINY_ADM, "random")])
def test_sound_networks_keep_bfloat16(load):
    engine = engine_for(load(), "bfloat16")
    for sampler in (SubDAPSPlusPlus(6), DPS(6)):
        restored(engine, sampler)
    assert (engine.dtype, engine.dropped) == (torch.bfloat16, {})


def test_a_network_for_one_size_is_checked_whole():
    class Fixed(Shrinking):
        def predict(self, noisy, rho):
            return super().predict(noisy.view(-1, 3, 40, 40), rho)

    engine = engine_for(Fixed(), "bfloat16")
    restored(engine, SubDAPSPlusPlus(4, scales=[1]), size=40)
    assert not engine.dropped


@pytest.mark.parametrize(("precision", "most"), [("float32", 0), ("bfloat16", 0.07)])
def test_checks_cost_a_photo_next_to_nothing(precision, most, monkeypatch):
    pixels, predict = [], Shrinking.predict
    monkeypatch.setattr(
        Shrinking, "predict", lambda *call: pixels.append(call[1][:, 0].numel()) or predict(*call)
    )
    engine = engine_for(Shrinking(), precision)
    for rho in (3.0, 1.0, 0.3, 0.1):
        engine.denoiser(face(256), rho, 1)
    assert sum(pixels) / 256**2 - 4 <= most


@given(height=st.integers(1, 90), width=st.integers(1, 90), count=st.integers(1, 3))
def test_an_excerpt_keeps_maps_in_proportion(height, width, count):
    def inputs(count, height, width):
        rows, columns = -(-height // 8), -(-width // 8)
        maps = [(count, 5, rows * side, columns * side) for side in (4, 1)]
        return [(count, 3, height, width), (count, 1, 1, 1), (count, 7), *maps]

    found = excerpt([torch.empty(shape) for shape in inputs(count, height, width)], 32)
    assert [x.shape for x in found] == inputs(1, min(height, 32), min(width, 32))


def test_it_compiles_only_for_a_job_that_repays_it(compiler):
    engine, sampler = engine_for(Shrinking()), SubDAPSPlusPlus(4, scales=[1])
    restored(engine, sampler)
    assert not compiler
    restored(engine, sampler, batches_left=10**12)
    assert len(compiler) == 1


def test_miscompiled_code_is_dropped(monkeypatch):
    def miscompile(call, **_):
        return lambda noisy, rho: call(noisy, 1.5 * rho)

    monkeypatch.setattr(torch, "compile", miscompile)
    engine = engine_for(Shrinking(), compile=True)
    assert restored(engine).equal(restored(engine_for(Shrinking())))
    assert list(engine.dropped) == ["compile"]


def test_a_missing_compiler_costs_only_speed(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    import torch._inductor.config

    engine = engine_for(Shrinking(), compile=True)
    with torch._inductor.config.patch({"cpp.cxx": (None, "no-such-compiler")}):
        assert restored(engine).equal(restored(engine_for(Shrinking())))
    assert "compiler" in engine.dropped["compile"]


def test_graphs_outlive_no_neighbour_across_a_sweep(cuda, compiler):
    """Two jobs, each with a short last batch; the second switches to compiled code midway."""
    prior = load_compact("random", None, TINY_COMPACT)
    engine, plain = engine_for(prior), engine_for(prior, cuda_graphs=False, compile=False)
    expected = {count: restored(plain, count=count) for count in (2, 1)}
    for plans in ([(2, 3), (2, 2), (1, 1)], [(2, 2), (2, 10**12), (1, 1)]):
        engine.reset_peak_memory()
        assert not cuda.live
        for count, batches_left in plans:
            replays = cuda.replays
            assert restored(engine, count=count, batches_left=batches_left).equal(expected[count])
            assert cuda.replays > replays
            assert 0 < len(cuda.live) <= 2
            assert len({graph.pool() for graph in cuda.live}) == 1
    assert len(compiler) == 2
    assert not engine.dropped


def test_engines_take_turns_with_a_devices_graphs(cuda):
    first, second = engine_for(Shrinking()), engine_for(Shrinking())
    expected = restored(first)
    assert restored(second).equal(expected)
    assert restored(first).equal(expected)
    del second
    gc.collect()
    assert restored(first).equal(expected)
    assert len(cuda.live) == 2
    del first
    assert not cuda.live


def test_a_few_calls_are_not_worth_a_capture(cuda, monkeypatch):
    monkeypatch.setattr(fast_denoiser, "CALLS_BEFORE_GRAPH", 12)
    engine = engine_for(Shrinking())
    for size in (16, 17, 18):
        restored(engine, size=size)
    assert not cuda.captures


def test_an_empty_graph_is_dropped(cuda):
    cuda.empty, engine = True, engine_for(Shrinking())
    assert restored(engine).equal(restored(engine_for(Shrinking(), cuda_graphs=False)))
    assert (list(engine.dropped), len(cuda.live)) == (["cuda_graphs"], 0)


def test_a_network_that_waits_for_the_host_is_never_captured(cuda):
    class Waiting(Shrinking):
        def predict(self, noisy, rho):
            return super().predict(noisy, float(rho))

    engine = engine_for(Waiting())
    assert rms(restored(engine), restored(engine_for(Shrinking(), cuda_graphs=False))) < 1e-5
    assert "synchronizing" in engine.dropped["cuda_graphs"]
    assert not cuda.captures


def test_any_method_is_checked_compiled_and_replayed(cuda, compiler):
    engine = engine_for(Shrinking(), "bfloat16", compile=True)
    carried = torch.zeros(1, 3, 4, 4, dtype=torch.bfloat16)
    for seed in range(8):
        x, times, before = randn(1, 3, 4, 4, seed=seed).float(), 2 + seed % 2, carried
        total, carried = engine.denoiser.call("scaled", times, x, carried)
        assert total.equal(times * x + before)
    assert (len(compiler), len(cuda.live), engine.dropped) == (2, 2, {})


def test_a_summary_names_what_was_dropped(photos, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(torch, "compile", lambda call, **_: lambda noisy, rho: (-noisy, None))
    data = ["dataset=folder", f"dataset.root={photos}", "dataset.size=16", "task=inpainting"]
    options = ["sampler.steps=3", "engine.compile=true", "engine.device=cpu"]
    summary = evaluate(config("eval", *data, *options, f"output_dir={tmp_path}/o"))
    assert list(summary["dropped_speedups"]) == ["compile"]
    assert "without compile" in capsys.readouterr().out


def test_the_trained_few_call_sampler_keeps_bfloat16():
    engine = engine_for(preset("prior", "turbo"), "bfloat16")
    restored(engine, preset("sampler", "subdaps_turbo"))
    assert (engine.dtype, engine.dropped) == (torch.bfloat16, {})

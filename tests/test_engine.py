import sys
from subprocess import check_output

import pytest
import torch
from helpers import TINY_COMPACT, face, make_draw, preset, rms

from eval.bench.cells import Cell, all_cells, quick_cells
from eval.bench.timing import Bench
from restore.engine import REFERENCE, Engine, EngineSettings, denoiser
from restore.operators import Draw, identity
from restore.priors import load_compact
from restore.samplers import SubDAPSPlusPlus

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def denoise(engine, batches_left=1):
    operator = identity(make_draw((16, 16), dtype=torch.float32))
    sampler = SubDAPSPlusPlus(4, scales=[1])
    return engine.restore(sampler, operator, face(16), 0.05, [0], batches_left=batches_left).images


def tiny_engine(**settings):
    return Engine(load_compact("random", None, TINY_COMPACT), EngineSettings("cpu", **settings))


@pytest.mark.parametrize(
    "module", ["restore.photo.restorer", "eval.cli", "train.cli", "restore.photo.cli"]
)
def test_imports_stay_light(module):
    loaded = check_output(
        [sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True
    ).split()
    assert not {"lightning", "wandb", "diffusers", "lpips", "pytorch_fid"} & set(loaded)
    assert ("torch" in loaded) == module.endswith("restorer")


def test_the_engine_leaves_the_users_prior_alone():
    prior = load_compact()
    engine = Engine(prior, EngineSettings("cpu", "bfloat16"))
    assert {p.dtype for p in prior.parameters()} == {torch.float32}
    assert {p.dtype for p in engine.prior.parameters()} == {torch.bfloat16}


def test_it_compiles_only_for_a_job_that_repays_it(monkeypatch, empty_cache):
    compiled = []
    monkeypatch.setitem(denoiser.COMPILE_SAVING, "cpu", 0.3)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(empty_cache))
    monkeypatch.setattr(torch, "compile", lambda prior, **_: compiled.append(prior) or prior)
    engine = tiny_engine()
    denoise(engine)
    assert not compiled
    denoise(engine, batches_left=10**9)
    assert len(compiled) == 1


def test_a_missing_compiler_costs_only_speed(monkeypatch, empty_cache):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(empty_cache))
    monkeypatch.setattr(denoiser.log, "warning", lambda *parts: warnings.append(parts))
    warnings = []
    import torch._inductor.config

    with torch._inductor.config.patch({"cpp.cxx": (None, "no-such-compiler")}):
        result = denoise(tiny_engine(compile=True))
    assert len(warnings) == 1
    assert result.equal(denoise(tiny_engine(compile=False)))


def test_the_benchmark_counts_the_arithmetic_and_labels_extrapolation(monkeypatch):
    monkeypatch.setattr("eval.bench.costs.REPEAT_SECONDS", 1e-6)
    bench = Bench("cpu", patience=0, compile=False)
    staged, flat = (
        bench.time(Cell("compact", name, size=32)) for name in ("subdaps_pp", "subdaps_f_pp")
    )
    assert staged.extrapolated
    assert staged.flops / flat.flops == pytest.approx(0.434, abs=0.002)
    assert bench.time(Cell("compact", "training_step", size=32)).flops == pytest.approx(
        flat.flops / 100 * 3 * 1.3125, rel=0.02
    )
    assert set(quick_cells(4)) <= set(all_cells(4))


@needs_cuda
@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize("task", ["inpainting", "super_resolution", "motion_blur", "hdr"])
@pytest.mark.parametrize("name", ["subdaps_pp", "subdaps_fast", "subdaps", "subdps"])
def test_the_cuda_path_keeps_the_result(name, task, compile):
    truth = face(64).cuda().repeat(2, 1, 1, 1)
    operator = preset("operator", task)(
        Draw((64, 64), make_draw((64, 64), (0, 1)).rngs, truth.device)
    )
    sampler = preset("sampler", name, "compact", task, steps=24)
    plain, fast = (
        Engine(load_compact(), REFERENCE),
        Engine(load_compact(), EngineSettings(compile=compile)),
    )
    assert fast.batch_size(sampler, (256, 256)) > 1
    results = [
        e.restore(sampler, operator, operator(truth), 0.05, [0, 1]).images for e in (plain, fast)
    ]
    assert rms(results[1], truth.cpu()) == pytest.approx(rms(results[0], truth.cpu()), rel=0.02)

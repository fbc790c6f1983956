import sys
from subprocess import check_output

import pytest
import torch
from helpers import TINY_COMPACT, face, make_draw, preset, rms
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from eval.bench.cells import Cell, all_cells, quick_cells
from eval.bench.others import time_cell
from eval.bench.timing import Bench
from restore.engine import REFERENCE, Engine, EngineSettings
from restore.engine.denoiser import PlainDenoiser
from restore.engine.memory import peak_megabytes
from restore.errors import RestoreError
from restore.operators import Draw, identity
from restore.priors import Prior, load_compact
from restore.samplers import Sampler, SubDAPSPlusPlus

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def denoise(engine):
    operator = identity(make_draw((16, 16), dtype=torch.float32))
    sampler = SubDAPSPlusPlus(4, scales=[1])
    return engine.restore(sampler, operator, face(16), 0.05, [0]).images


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


def test_a_photo_is_restored_without_importing_the_compiler():
    program = (
        "import sys, torch, restore; restore.restore_image(torch.rand(3, 48, 48));"
        "print(*sys.modules)"
    )
    loaded = check_output([sys.executable, "-c", program], text=True).split()
    assert not {"sympy", "torch._dynamo"} & set(loaded)


def test_the_engine_leaves_the_users_prior_alone():
    prior = load_compact()
    engine = Engine(prior, EngineSettings("cpu", "bfloat16"))
    assert {p.dtype for p in prior.parameters()} == {torch.float32}
    assert {p.dtype for p in engine.prior.parameters()} == {torch.bfloat16}


def test_it_runs_the_denoiser_that_it_is_handed():
    class Counting(PlainDenoiser):
        def compute(self, method, tensors, rho):
            levels.append(rho)
            return tensors[0] / (1 + rho**2), None

    levels = []
    assert rms(denoise(Engine(Counting(Prior()))), face(16)) < 0.1
    assert len(levels) == 4


def test_python_and_the_command_line_mean_the_same_engines():
    assert preset("engine", "auto") == EngineSettings()
    assert preset("engine", "reference") == REFERENCE
    assert EngineSettings("auto", "float32", 1, False, False, False, False) == REFERENCE


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory."),
        RuntimeError("MPS backend out of memory (MPS allocated: 17 GB)."),
    ],
)
@given(count=st.integers(1, 20), first=st.integers(1, 20), fits=st.integers(0, 20))
@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_a_batch_that_runs_out_of_memory_is_halved(error, count, first, fits, monkeypatch):
    class Greedy(Sampler):
        def __call__(self, run):
            if len(run.y) > fits:
                raise error
            return run.y

    def work(batch, batches_left):
        y = torch.tensor(batch).view(-1, 1, 1, 1).expand(-1, 3, 2, 2) / 32
        return engine.restore(Greedy(), identity(make_draw((2, 2))), y, 0, batch).images

    monkeypatch.setattr("gc.collect", lambda: 0)
    engine = Engine(Prior(), EngineSettings("cpu", batch_size=first))
    batches = engine.in_batches(range(count), Greedy(), (2, 2), work)
    if not fits:
        with pytest.raises(RestoreError, match="out of memory on a batch of 1"):
            next(batches)
        return
    results = [images for _, images in batches]
    assert (32 * torch.cat(results)[:, 0, 0, 0]).tolist() == list(range(count))
    assert len(results[0]) >= min(count, first, (fits + 1) // 2)


def test_a_gpus_peak_is_what_tensors_took_and_not_what_is_in_reserve(monkeypatch):
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda device: 3 << 20)
    monkeypatch.setattr(torch.cuda, "max_memory_reserved", lambda device: 900 << 20)
    assert peak_megabytes(torch.device("cuda")) == 3


def test_other_errors_are_not_taken_for_a_full_device():
    def work(batch, batches_left):
        return torch.ones(2) @ torch.ones(3)

    with pytest.raises(RuntimeError, match="size"):
        next(tiny_engine().in_batches(range(4), SubDAPSPlusPlus(), (2, 2), work))


def test_the_benchmark_counts_the_arithmetic_and_labels_extrapolation(monkeypatch):
    monkeypatch.setattr("eval.bench.costs.REPEAT_SECONDS", 1e-6)
    bench = Bench("cpu", patience=0, compile=False)
    staged, flat = (
        bench.time(Cell("compact", name, size=32)) for name in ("subdaps_pp", "subdaps_f_pp")
    )
    assert staged.extrapolated
    assert staged.precision == bench.engine(Cell("compact")).precision
    assert staged.flops / flat.flops == pytest.approx(0.434, abs=0.002)
    assert time_cell(bench, Cell("compact", "training_step", size=32)).flops == pytest.approx(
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
    assert not fast.dropped

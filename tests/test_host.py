"""The library inside another program: it works under that one's settings, and keeps them."""

import os
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import TINY_COMPACT, face, make_draw, preset, rms

from eval.metrics import fid, perceptual
from restore import Restorer
from restore.engine import Engine, EngineSettings, devices, memory
from restore.engine.process import tune_process
from restore.errors import RestoreError
from restore.priors import load_compact, save_prior
from restore.samplers import DPS, Sampler

backends = torch.backends


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    path = tmp_path_factory.mktemp("tiny") / "prior.safetensors"
    save_prior(load_compact("random", None, TINY_COMPACT), path)
    return str(path)


def guided(weights, y, sampler=None, precision="float32", **settings):
    operator = preset("operator", "gamma_blur", side=3)(make_draw((8, 8), dtype=torch.float32))
    engine = Engine(load_compact(weights), EngineSettings("cpu", precision, **settings))
    return engine.restore(sampler or DPS(2), operator, y.clone(), 0.05, [0]).images


@contextmanager
def switched(read, write, value):
    before = read()
    write(value)
    try:
        yield
        assert read() == value
    finally:
        write(before)


def precision_of(switch, value):
    return switched(
        lambda: switch.fp32_precision, lambda v: setattr(switch, "fp32_precision", v), value
    )


HOSTS = {
    "float64": lambda: switched(torch.get_default_dtype, torch.set_default_dtype, torch.float64),
    "inference mode": torch.inference_mode,
    "autocast": lambda: torch.autocast("cpu"),
    "cuDNN's precision": lambda: precision_of(backends.cudnn.conv, "ieee"),
    "rounded products": lambda: precision_of(backends.mkldnn.matmul, "bf16"),
}


@pytest.mark.parametrize("host", HOSTS)
def test_the_hosts_settings_change_nothing(host, weights):
    y, photo = face(8), np.arange(192, dtype=np.uint8).reshape(8, 8, 3)

    def restored():
        fast = Restorer(preset("sampler", "subdaps_fast", steps=3), weights, "cpu")
        guiding = Restorer(DPS(2), weights, "cpu")
        return guiding(fast(photo, "denoising"), "gamma_blur", blur_sigma=0.3, noise=0.05)

    expected, expected_photo = guided(weights, y), restored()
    with HOSTS[host]():
        assert rms(guided(weights, y), expected) < 1e-6
        assert np.abs(restored() - expected_photo.astype(int)).max() <= 1


@pytest.mark.parametrize(("precision", "convolutions"), [("float32", "ieee"), ("bfloat16", "tf32")])
def test_only_convolutions_ever_use_tf32(precision, convolutions, weights):
    class Looking(Sampler):
        def __call__(self, run):
            seen.extend([backends.cudnn.conv.fp32_precision, backends.cuda.matmul.fp32_precision])
            assert not backends.cudnn.benchmark
            return run.y

    seen = []
    with precision_of(backends.cuda.matmul, "tf32"):
        guided(weights, face(8), Looking(), precision)
    assert seen == [convolutions, "ieee"]


def test_metrics_are_never_in_tf32(monkeypatch):
    class Looking(torch.nn.Module):
        def forward(self, *images):
            seen.append(backends.cudnn.conv.fp32_precision)
            return torch.zeros(1)

    seen, pixels = [], np.zeros((2, 2, 3), np.uint8)
    monkeypatch.setattr(perceptual, "load_lpips", lambda backbone: Looking())
    monkeypatch.setattr(fid, "load_inception", Looking)
    perceptual.lpips_distance("vgg", pixels, pixels, torch.device("cpu"))
    fid.features([pixels], torch.device("cpu"))
    assert seen == ["ieee", "ieee"]


def test_only_the_commands_tune_the_process(weights, monkeypatch, empty_cache):
    from torch import _dynamo

    changes, limit = [], _dynamo.config.recompile_limit
    libc = SimpleNamespace(mallopt=lambda *change: changes.append(change))
    monkeypatch.setattr(memory, "HAS_GLIBC", True)
    monkeypatch.setattr(memory, "ctypes", SimpleNamespace(CDLL=lambda name: libc))
    monkeypatch.setattr(torch, "compile", lambda call, **_: call)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", "/tmp/torchinductor_me")
    guided(weights, face(8), compile=True)
    assert os.environ["TORCHINDUCTOR_CACHE_DIR"] == "/tmp/torchinductor_me"
    assert (changes, _dynamo.config.recompile_limit) == ([], limit)
    tune_process()
    assert os.environ["TORCHINDUCTOR_CACHE_DIR"] == str(empty_cache.parents[1] / "inductor")
    assert len(changes) == 2


@pytest.fixture
def gpus(monkeypatch):
    """A machine with a T4, an A100 and a V100, whose program has chosen the second."""
    state = SimpleNamespace(driver=True, current=1, capabilities=[(7, 5), (8, 0), (7, 0)])

    def capability(device=None):
        index = device.index if isinstance(device, torch.device) else device
        return state.capabilities[state.current if index is None else index]

    answers = {
        "version.cuda": "13.0",
        "cuda.device_count": lambda: 3,
        "cuda.is_available": lambda: state.driver,
        "cuda.current_device": lambda: state.current,
        "cuda.get_device_capability": capability,
        "cuda.get_device_name": lambda index: "GPU",
        "cuda.get_arch_list": lambda: ["sm_75", "sm_80", "sm_90a", "sm_120", "compute_120"],
        "accelerator.device_count": lambda: 3,
        "accelerator.current_accelerator": lambda **_: (
            torch.device("cuda") if state.driver else None
        ),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(f"torch.{name}", answer)
    devices._warn_once.cache_clear()
    return state


def test_the_callers_gpu_is_used_in_its_own_precision(gpus):
    device = devices.with_index(devices.pick_device("auto"))
    assert device == torch.device("cuda:1")
    assert devices.has_native_bfloat16(device)
    assert not devices.has_native_bfloat16(devices.pick_device("cuda:0"))


@pytest.mark.parametrize("capability", [(8, 9), (9, 0), (12, 1), (13, 0)])
def test_a_build_serves_later_gpus(gpus, capability):
    gpus.capabilities[2] = capability
    assert devices.pick_device("cuda:2").index == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"driver": False}, "driver for CUDA 13"), ({"current": 2}, "no kernels for the GPU .sm_70")],
)
def test_a_gpu_that_the_build_cannot_use_is_explained(gpus, change, cause, monkeypatch):
    vars(gpus).update(change)
    monkeypatch.setattr(devices.log, "warning", (warnings := []).append)
    with pytest.raises(RestoreError, match=cause) as refusal:
        devices.pick_device("cuda")
    assert {devices.pick_device("auto").type for _ in range(2)} == {"cpu"}
    assert warnings == [f"{refusal.value} Running on the CPU instead."]

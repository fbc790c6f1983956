"""All that runs on a GPU or a Mac, with no mixed operands, no float64 and no wait inside a loop."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import GREY_TASKS, TINY_COMPACT, face, preset
from strict_device import DEVICE, StrictDevice
from test_latent_priors import load, saved  # noqa: F401

from eval.device_check.cases import SMALL_ADM, Case, all_cases, load_prior, measure
from restore import Restorer
from restore.config.options import options
from restore.engine import Engine, EngineSettings, devices, fast_denoiser
from restore.engine.denoiser import PlainDenoiser
from restore.engine.placement import place
from restore.learning import OPTIMIZERS
from restore.learning.example import Example
from restore.learning.loss import DenoisingLoss
from restore.networks.blur_network import CODE_CHANNELS, BlurNetwork
from restore.operators import Draw, identity
from restore.operators.jpeg import Compressed, standard_tables
from restore.operators.learned_blur import LearnedBlur
from restore.priors import Prediction, Prior, build, load_compact
from restore.priors.ensemble import Ensemble
from restore.priors.latent.compact import SpaceToDepth
from restore.priors.loading import unroll
from restore.priors.subspace import ScorePrior
from restore.run import Run
from restore.samplers import DDRM, DPS

STEPS, SIZES = 5, 3
"""A line may wait once for each size that a sampler works at, but not at each step."""
TASKS = [
    task for task in options("task") if task in options("operator") and task != "nonlinear_blur"
]


class Linear(Prior):
    scales = (1, 2, 4)

    def predict(self, noisy, rho):
        return Prediction(noisy / (1 + rho**2), noisy)


def tiny(name):
    """The smallest prior that can stand in for conf/prior's."""
    if name == "turbo":
        architecture = {"calls": [2, 1, 1, 1], "finish_width": 8, "texture_width": 8}
        return unroll(load_compact("random", None, TINY_COMPACT), architecture)
    return SpaceToDepth(Linear()) if name == "compact_latent" else Linear()


@pytest.fixture
def device(monkeypatch):
    """The device, while it is being watched. Its `step` follows the sampler's."""

    def walk(run, levels, walk=Run.walk):
        for pair in walk(run, levels):
            strict.step = run.step
            yield pair
        strict.step = None

    def start(run, *arguments, start=Run.__init__):
        with monkeypatch.context() as patch:  # This device has no generator of its own.
            patch.setattr(torch, "Generator", lambda device, make=torch.Generator: make())
            start(run, *arguments)

    monkeypatch.setattr(Run, "walk", walk)
    monkeypatch.setattr(Run, "__init__", start)
    return (strict := StrictDevice())


def problems(device, prior, sampler, task="inpainting"):
    engine = Engine(PlainDenoiser(prior, DEVICE) if isinstance(prior, Prior) else prior)
    with device:
        channels = 1 if task in GREY_TASKS else 3
        operator, y = measure(task, torch.empty(2, channels, 16, 16, device=DEVICE))
        operator.lift(y)
        engine.restore(sampler, operator, y, 0.05, [0, 1], keep_frames=True)
    assert device.operations > 20
    return device.problems(SIZES)


CASES = [case for case in all_cases() if case.prior != SMALL_ADM and case.sampler != "subdaps_fast"]
SPECTRAL = ("ddnm", "ddrm")
"""These wait at each step, unless the operator's singular vectors have a closed form."""
CASES = [replace(c, task="inpainting") if c.sampler in SPECTRAL else c for c in CASES]
CASES += [Case("subdaps_fast", task, "compact") for task in TASKS]
CASES += [Case(name, "hdr", "compact") for name in ("subdaps_pp", "subdaps", "diffpir")]
CASES += [Case("subdaps_turbo", "mri", "turbo"), Case("ddnm", "demosaicing", "compact")]
CASES += [Case("p2l", "motion_blur", "compact_latent"), Case("subdaps_turbo", "hdr", "turbo")]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_each_sampler_and_operator(device, case, tmp_path):
    prior = tiny(case.prior)
    prior.family = "compact"
    sampler = case.make_sampler(prior, STEPS, tmp_path)
    if hasattr(sampler, "iterations"):
        sampler = replace(sampler, iterations=2)
    assert not problems(device, prior, sampler, case.task)


def test_lanczos_iterations_wait_for_their_small_eigenproblem_alone(device):
    found = problems(device, Linear(), DDRM(STEPS + 1, iterations=2), "super_resolution")
    assert len(found) == 2  # The way to the CPU, and the way back.
    assert all("/solvers/lanczos.py" in line and "waits" in line for line in found)


@pytest.mark.parametrize(
    ("plant", "found"),
    [
        (lambda x: x @ torch.ones(16, 16), "mixes devices"),
        (lambda x: x.double().float(), "gives torch.float64"),
        (lambda x: x * float(x.mean()), "waits for the device"),
        (lambda x: x + x.new_tensor([1.0]), "waits for the device"),
        (lambda x: x + torch.ones(16).to(x), "waits for the device"),
    ],
)
def test_a_planted_fault_is_found(device, plant, found):
    @dataclass(frozen=True)
    class Planted(DPS):
        def step(self, run, x, level, following):
            return plant(super().step(run, x, level, following))

    [problem, *_] = problems(device, Linear(), Planted(STEPS))
    assert problem.startswith("/tests/test_simulated_devices.py:")
    assert found in problem


def test_the_blur_network(device):
    with DEVICE:
        network, x = BlurNetwork().requires_grad_(False), torch.empty(1, 3, 20, 20)
        operator = LearnedBlur((20, 20), network, torch.empty(1, CODE_CHANNELS, 1, 1))
    with device:
        device.step = 0
        assert operator.descent(x, x)[1].shape == x.shape
    assert not device.problems(0)


def test_jpeg_compression(device):
    with device:
        draw = Draw((16, 16), [], DEVICE)
        operator = Compressed(identity(draw), standard_tables(draw, 50), 2)
        device.step, x = 0, torch.empty(2, 3, 16, 16, device=DEVICE)
        assert operator.data_step(operator(x), x, 0.5, 0.05, 2).shape == x.shape
    assert not device.problems(0)


def small_diffusers():
    blocks = {"down_block_types": ["AttnDownBlock2D"], "up_block_types": ["UpBlock2D"]}
    network = {"block_out_channels": [8], "norm_num_groups": 4, "layers_per_block": 1, **blocks}
    parts = {
        "architecture": network | {"in_channels": 3},
        "schedule": {},
        "tiling": {"tile": 6, "overlap": 2},
    }
    return build({"kind": "diffusers", **parts})


def small_ncsnpp():
    from diffusers import UNet2DModel

    blocks = {"down_block_types": ["SkipDownBlock2D"] * 2, "up_block_types": ["SkipUpBlock2D"] * 2}
    sizes = {"block_out_channels": [8, 8], "layers_per_block": 1, "norm_num_groups": None}
    return ScorePrior(UNet2DModel(time_embedding_type="fourier", **blocks, **sizes), 1)


PIXEL_PRIORS = {
    "adm": partial(load_prior, SMALL_ADM),
    "compact": lambda: Ensemble(load_compact("random", None, TINY_COMPACT)),
    "diffusers": small_diffusers,
    "ncsnpp": small_ncsnpp,
}


@pytest.mark.parametrize("family", [*PIXEL_PRIORS, "ldm", "sd", "sd3"])
def test_each_family_of_priors(device, family, request):
    """One that says that a graph can hold it must never wait."""
    if family in PIXEL_PRIORS:
        prior = PIXEL_PRIORS[family]()
    else:
        prior = load(request.getfixturevalue("saved"), family, guidance=2.0)
    denoiser = PlainDenoiser(prior, DEVICE)
    x = torch.empty(2, 3, 8, 8, device=DEVICE, requires_grad=True)

    def call(x):
        if not prior.latent:
            return denoiser(x, 0.5, 1)
        return (denoiser.prior.decode(denoiser(denoiser.prior.encode(x), 0.5, 1).image),)

    with device:
        device.step = 0
        assert torch.autograd.grad(call(x)[0], x, x.detach())[0].shape == x.shape
    assert not device.problems(0 if prior.capturable else 1)


def test_a_mac_never_pools_channels_last(monkeypatch):
    """There the gradient would be wrong."""

    def on_the_cpu(prior, device, *form):
        return place(prior, devices.CPU, *form)

    monkeypatch.setattr(fast_denoiser, "pick_device", lambda name: torch.device("mps"))
    monkeypatch.setattr("restore.engine.denoiser.place", on_the_cpu)
    prior, contiguous = Engine(load_prior(SMALL_ADM)).prior, []
    for layer in prior.modules():
        if isinstance(layer, torch.nn.AvgPool2d):
            layer.register_forward_pre_hook(lambda _, x: contiguous.append(x[0].is_contiguous()))
    prior(face(8).contiguous(memory_format=torch.channels_last), torch.ones(1))
    assert contiguous == [True, True]


def test_tuning_a_prompt(device):
    class Prompted(SpaceToDepth):
        def predict_with(self, noisy, rho, embedding):
            return self.predict(noisy + embedding.mean(), rho)

    prior = Prompted(Linear())
    prior.embedding = torch.zeros(1, 3, 8)
    assert not problems(device, prior, preset("sampler", "p2l", steps=STEPS, project_every=2))


def test_the_check_of_a_precision_crosses_devices_properly(device, monkeypatch):
    monkeypatch.setattr(fast_denoiser, "pick_device", lambda name: DEVICE)
    engine = Engine(load_compact("random", None, TINY_COMPACT), EngineSettings("cpu", "bfloat16"))
    assert not problems(device, engine.denoiser, DPS(STEPS))
    assert engine.dropped["bfloat16"].startswith("its output was")  # This device makes them up.


HOLE = np.pad(np.ones((4, 4), bool), 6)


@pytest.mark.parametrize(
    "damage",
    [
        {"blur_sigma": 0.6},
        {"task": "gamma_blur", "kernel": np.eye(3)},
        {"mask": HOLE, "samples": 2},
        {"scale": 2},
        {"task": "denoising"},
        {"task": "hdr"},
    ],
    ids=str,
)
def test_the_photo_path(device, damage):
    restorer = Restorer(preset("sampler", "subdaps_fast", steps=4, iterations=1), Linear(), "cpu")
    restorer.engine = Engine(PlainDenoiser(Linear(), DEVICE))
    with device:
        assert not restorer(face(16)[0] / 3 + 0.5, noise=0.03, **damage).is_meta
    assert device.operations > 20
    assert not device.problems(SIZES)


def train_twice(device, parameters, loss, optimizer="adamw"):
    """The first step may set things up. The second must not wait."""
    images = {s: torch.empty(2, 3, 8 // s, 8 // s, device=DEVICE) for s in (1, 2)}
    batch = Example(images, images, torch.empty(2, device=DEVICE))
    stepper = OPTIMIZERS[optimizer](parameters, lr=1e-3)
    with device:
        for device.step in (None, 1):
            loss(batch).backward()
            stepper.step()
    assert device.operations > 20
    return device.problems(0)


@pytest.mark.parametrize(
    ("family", "weighting", "optimizer"),
    [("adm", "adm", "adamw"), ("compact", "psnr", "muon"), ("compact", "printed", "adamw")],
)
def test_training_a_prior(device, family, weighting, optimizer):
    prior = PIXEL_PRIORS[family]().at_scale(1).to(DEVICE).train().requires_grad_()
    loss = DenoisingLoss(weighting)
    assert not train_twice(
        device, prior.parameters(), lambda batch: sum(loss(prior, batch).values()), optimizer
    )


def test_training_silos_operator(device, monkeypatch):
    from train.module import Optimization
    from train.silo import OperatorTraining

    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # This device has none.
    blur, plan = preset("operator", "gaussian_blur", side=3), Optimization("adamw", 1e-3)
    module = OperatorTraining(tiny("compact_latent"), blur, {"form": "cnn"}, 0.1, plan).to(DEVICE)
    assert not train_twice(device, module.parameters(), module.misfit)


def test_training_through_the_operators(device, monkeypatch):
    """Each step makes new operators, so it may wait."""
    from train.turbo.loss import RestorationLoss

    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda kind: False)
    monkeypatch.setattr(torch, "get_autocast_dtype", lambda kind: None)
    monkeypatch.setattr("train.turbo.loss.SubDAPSTurbo", SimpleNamespace(iterations=1))
    prior, images = (
        tiny("turbo").to(DEVICE).requires_grad_(),
        torch.empty(3, 3, 160, 160, device=DEVICE),
    )
    batch = Example({1: images}, {1: images}, images[:, 0, 0, 0], number=["0", "1", "2"])
    with device:
        RestorationLoss(0, 1, 0, 0)(prior, batch)["error"].backward()
    assert prior.planner.linear.weight.grad.is_meta
    assert not device.faults

"""`restore.solve`, and what it accepts as a forward model and as a prior."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from commands import eval_line, main, run_eval
from helpers import face, make_draw, make_run, randn, read_records, rms
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch import nn

from eval.engines import engine_for
from restore import RestoreError, solve
from restore import operators as ops
from restore.engine import Engine, EngineSettings
from restore.maths.ranges import PixelRange
from restore.operators.derivatives import linearize
from restore.priors import Prediction, Prior, from_denoiser
from restore.samplers import DiffPIR
from restore.schedule import Level
from restore.solving.posing import pose

GREY = face(8).mean(dim=1, keepdim=True)
MATRIX = randn(400, 64)
QUICK = {"sampler": "diffpir", "steps": 4, "noise_sigma": 0.0}


def shrink(x, sigma):
    return x / (1 + sigma**2)


def posed(forward, x=GREY):
    with torch.no_grad():
        return pose(forward(x), forward, tuple(x.shape[1:]), 0.05, PixelRange())


def through_numpy(x):
    return x + (torch.from_numpy(np.round(8 * x.detach().numpy()) / 8) - x).detach()


class Cube(torch.autograd.Function):
    """In the old style, and with a backward pass that has none of its own."""

    @staticmethod
    def forward(context, x):
        context.x = x.detach().numpy()
        return torch.from_numpy(context.x**3)

    @staticmethod
    def backward(context, gradient):
        return torch.from_numpy(3 * context.x**2 * gradient.detach().numpy())


class Shrinker(nn.Module):
    def __init__(self, gain=1.0, channels=3):
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 1, bias=False)
        self.conv.weight.data = gain * torch.eye(channels)[..., None, None]

    def forward(self, x, sigma):
        return shrink(self.conv(x), sigma)


FULL_RANK = {
    "complex": torch.fft.fft2,
    "stacked": lambda x: torch.view_as_real(torch.fft.fft2(x)),
    "vectors in float64": lambda x: x.flatten(1) @ MATRIX.to(torch.float64).T,
    "one vector": lambda x: MATRIX.float() @ x.flatten(),
    "affine and faint": lambda x: 1e-5 * (x.flip(-1) + 3),
    "in place": lambda x: x.mul_(50),
    "nonlinear vectors": lambda x: (x + 0.1 * x**3).flatten(1),
}


@pytest.mark.parametrize("name", FULL_RANK)
def test_a_full_measurement_of_any_form_gives_the_image_back(name):
    forward = FULL_RANK[name]
    y = forward(GREY.double() if "float64" in name else GREY.clone())
    found = solve(y.numpy(), forward, (1, 8, 8), prior=shrink, **QUICK)
    assert found.shape == GREY.shape and found.dtype == torch.float32
    assert rms(found, GREY) < 0.02


@pytest.mark.parametrize(
    ("forward", "linear"),
    [
        (torch.fft.rfft2, True),
        (lambda x: x.cumsum(2) + 1, True),
        (lambda x: torch.fft.fft2(x).abs(), False),
        (lambda x: F.avg_pool2d(x, 8).clamp(-0.7, 0.7), False),
        (lambda x: x + ((127 * x).round() / 127 - x).detach(), False),
    ],
)
def test_linearity_is_detected(forward, linear):
    assert posed(forward).operator.linear == linear


def test_the_first_guess_is_a_picture():
    operator, y, _ = posed(torch.fft.fft2)
    assert not operator.gives_pictures() and rms(operator.lift(y), GREY) < 0.01
    operator, y, _ = posed(lambda x: F.avg_pool2d(x, 3, 1, 1), face(16))
    assert operator.gives_pictures() and torch.equal(operator.lift(y), y)


@given(low=st.floats(-10, 10), width=st.floats(0.5, 255))
def test_the_range_does_not_change_the_problem(low, width):
    pixels = PixelRange.of((low, low + width))
    y = pixels.from_signed(GREY).mT
    operator, y, sigma = pose(y, lambda x: x.mT, (1, 8, 8), 0.05 * width, pixels)
    assert rms(y, GREY.mT) < 1e-4 and rms(operator(GREY), y) < 1e-4
    assert operator.linear and sigma == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("function", "slope"),
    [
        (through_numpy, torch.ones_like),
        (Cube.apply, lambda x: 3 * x**2),
        (lambda x: x + Cube.apply(x), lambda x: 1 + 3 * x**2),
    ],
)
def test_functions_that_leave_pytorch_have_both_products(function, slope):
    x, v = randn(2, 1, 4, 4), randn(2, 1, 4, 4, seed=1)
    with torch.no_grad():
        value, push, pull = linearize(function, x)
        assert torch.equal(value, function(x))
        assert rms(pull(v), slope(x) * v) < 1e-12 and rms(push(v), slope(x) * v) < 1e-4
    assert (
        rms(solve(through_numpy(GREY), through_numpy, (1, 8, 8), prior=shrink, **QUICK), GREY) < 0.1
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"forward": torch.round}, "gradient is zero"),
        ({"forward": lambda x: x.detach()}, "gradient is zero"),
        ({"forward": lambda x: x + 0.1 * torch.randn_like(x)}, "Leave the noise out"),
        ({"forward": lambda x: x - x.mean(), "y": GREY.repeat(2, 1, 1, 1)}, "mixes the images"),
        ({"forward": torch.fft.fft2}, "Both must be complex"),
        ({"y": GREY / 0}, "not finite"),
        ({"shape": (3, 8, 8)}, r"gives shape \(1, 3, 8, 8\)"),
        ({"shape": (8, 8)}, "shape must be"),
        ({"noise_sigma": -1}, "noise_sigma must be"),
        ({"image_range": (1, 0)}, "black and of white"),
        ({"task": "inpaint"}, "no task named"),
        ({"stepz": 3}, "stepz"),
        (
            {"y": face(8)[:, :2], "shape": (2, 8, 8), "sampler": "subdaps_turbo", "prior": None},
            "2 ch",
        ),
        ({"prior": 3}, "A prior is a name"),
        ({"prior": lambda x: x}, "fails as a function of"),
        ({"prior": lambda x, sigma: x.detach(), "sampler": "dps"}, "has no gradient"),
    ],
)
def test_bad_input_is_refused(changes, message):
    arguments = {"y": GREY, "forward": lambda x: x, "shape": (1, 8, 8), "prior": shrink}
    with pytest.raises(RestoreError, match=message):
        solve(**arguments | changes)


@pytest.mark.parametrize("sampler", ["subdaps_fast", "subdaps_turbo"])
def test_a_grey_problem_with_a_colour_prior(sampler):
    truth = face(32).mean(dim=1, keepdim=True)
    operator = ops.random_mask(make_draw((32, 32), dtype=torch.float32), 0.5)
    y = operator(truth) + 0.05 * randn(1, 1, 32, 32).float()
    found = solve(y, operator, sampler=sampler)
    assert found.shape == truth.shape and rms(found, truth) < 0.5 * rms(y, truth)
    assert operator.channels is None


def test_a_colour_prior_denoises_grey_images_exactly():
    """Grey images of variance 1, repeated in three channels, have variance 3 along the grey axis."""
    operator = ops.from_function(make_draw((8, 8)), lambda x: x, channels=1)
    run, level = make_run(operator, GREY), Level(0.7)
    run.denoiser.variance = 3
    assert rms(run.denoise(level.alpha * GREY, level), shrink(GREY, 0.7)) < 1e-6


@pytest.mark.parametrize("channels", [1, 3])
def test_a_denoiser_need_not_have_the_problems_channels(channels):
    truth = face(8)[:, : 4 - channels]
    found = solve(truth, torch.clone, truth.shape[1:], prior=Shrinker(1, channels), **QUICK)
    assert found.shape == truth.shape and rms(found, truth) < 0.02


def test_deepinvs_conventions_are_known_by_ancestry():
    class Physics:
        __module__ = "deepinv.physics"
        noise_model = type("Noise", (), {"sigma": torch.tensor(0.2)})
        A, sensor = staticmethod(torch.fliplr), staticmethod(torch.clone)

        def __call__(self, x):
            return self.A(x) + torch.randn_like(x)

    class Denoiser(nn.Module):
        __module__ = "deepinv.models"

        def forward(self, x, sigma):
            return 0.5 + (x - 0.5) / (1 + (2 * sigma) ** 2)

    found = solve(GREY, Physics(), (1, 8, 8), sampler=DiffPIR(4), prior=Denoiser())
    assert rms(found, solve(GREY, torch.fliplr, (1, 8, 8), 0.2, DiffPIR(4), shrink)) < 1e-4


def test_float32_modules_survive_a_request_for_bfloat16():
    class Own(Prior):
        def __init__(self):
            super().__init__()
            self.network = Shrinker()

        def predict(self, noisy, rho):
            return Prediction(self.network(noisy, rho))

    operator = ops.identity(make_draw((8, 8), dtype=torch.float32))
    results = []
    for prior, precision in [
        (Own(), "float32"),
        (Own(), "bfloat16"),
        (from_denoiser(Shrinker()), "bfloat16"),
    ]:
        engine = Engine(prior, EngineSettings("cpu", precision))
        results.append(engine.restore(DiffPIR(3), operator, face(8), 0.05, [0]).images)
        assert engine.dtype == torch.float32 and rms(results[-1], results[0]) < 1e-6
    assert not engine.dropped


def test_a_denoiser_from_yaml_is_known_by_its_weights():
    def digest(gain, wrapped):
        settings = {"_target_": "test_solve.Shrinker", "gain": gain}
        if wrapped:
            settings = {"_target_": "restore.priors.from_denoiser", "denoiser": settings}
        return engine_for(settings, EngineSettings("cpu")).prior.digest

    for wrapped in (False, True):
        assert digest(1.0, wrapped) == digest(1.0, wrapped) != digest(0.9, wrapped)


def test_eval_keeps_a_grey_problem_grey_and_scores_its_first_guess(photos, tmp_path):
    forward = "{_target_:torch.fft.fft2,_partial_:true,norm:ortho}"
    operator = f"{{name:kspace,_target_:restore.operators.from_function,forward:{forward}}}"
    line = [f"++operator={operator}", "+operator.linear=null", "+operator.channels=1"]
    line += ["task=denoising", "dataset.limit=1", "samples=2", "trajectory=true"]
    run_eval(photos, tmp_path / "out", *line)
    assert read_records(tmp_path / "out")["photo0"]["input_psnr"] == pytest.approx(32, abs=1)
    for kind in ("truth", "measured", "restored"):
        assert not np.ptp(
            np.array(Image.open(tmp_path / "out" / kind / "photo0.png")), axis=2
        ).any()


def test_eval_restores_colour_images_with_a_grey_denoiser(photos, tmp_path):
    (tmp_path / "prior").mkdir()
    (tmp_path / "prior" / "mine.yaml").write_text(
        "name: mine\n_target_: restore.priors.from_denoiser\nchannels: 1\n"
        "denoiser: {_target_: test_solve.Shrinker, channels: 1}"
    )
    line = eval_line(photos, tmp_path / "out", "prior=mine", "sampler=dpir", "task=denoising")
    assert main("eval", "--config-dir", tmp_path, *line, "dataset.limit=1") == 0
    assert read_records(tmp_path / "out")["photo0"]["metrics"]["psnr"] > 30


def test_the_manuals_first_example():
    text = (Path(__file__).parents[1] / "docs" / "python.md").read_text()
    names = {"image": face(16).mean(dim=1, keepdim=True)}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], names)
    assert names["restored"].shape == names["image"].shape
    zero_filled = torch.fft.ifft2(names["y"], norm="ortho").real
    assert rms(names["restored"], names["image"]) < rms(zero_filled, names["image"])

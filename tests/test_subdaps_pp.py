"""SubDAPS++ against its authors' code, and the parts that the reference does not reach."""

import json
import math

import numpy as np
import pytest
import torch
from helpers import FIXTURES, SpectralDenoiser, face, make_draw, make_run, preset, randn, rms
from scipy.integrate import quad
from skimage import data

from restore.operators import Mask, convolution, identity, random_mask
from restore.samplers import SubDAPSPlusPlus
from restore.samplers.subdaps_pp import Corrector
from restore.schedule import Level, karras, nearest_time, rho_at

ARRAYS = np.load(FIXTURES / "subdaps_pp.npz")
FACTS = json.loads((FIXTURES / "subdaps_pp.json").read_text())


def test_the_grid_is_the_authors():
    grid = (karras(rho_at(1000), rho_at(1), i / 99) for i in range(100))
    assert [nearest_time(rho) - 1 for rho in grid] == FACTS["timesteps"]


@pytest.mark.parametrize(
    "task", ["inpainting", "super_resolution", "gaussian_blur", "motion_blur", "hdr"]
)
def test_matches_the_authors_code(task):
    truth = (
        torch.tensor(data.astronaut()[::2, ::2] / 127.5 - 1)
        .float()
        .permute(2, 0, 1)[None]
        .contiguous()
    )
    operator = preset("operator", task)(make_draw((256, 256), dtype=torch.float32))
    hidden = 0
    if task == "inpainting":
        operator = Mask(torch.tensor(ARRAYS["inpainting/mask"]).float().reshape(1, 1, 256, 256))
        hidden = operator.kept - 1  # The authors' hidden pixels are black; ours are grey.
    if task == "motion_blur":
        kernel = torch.tensor(ARRAYS["motion_blur/kernel"]).reshape(1, 1, 61, 61).float()
        operator = convolution((256, 256), kernel, cutoff=0.05)

    rng = np.random.default_rng(0)

    def draw(like):
        return torch.from_numpy(rng.standard_normal(tuple(like.shape), dtype=np.float32))

    clean = operator(truth) + hidden
    y = clean + 0.05 * draw(clean)
    np.testing.assert_allclose(y[0, :, ::4, ::4], ARRAYS[f"{task}/measurement"], atol=2e-5)

    run = make_run(operator, y, denoiser=SpectralDenoiser())
    run.randn_like = draw
    output = preset("sampler", "subdaps_pp", task, "eval")(run).clamp(-1, 1)

    expected = torch.tensor(ARRAYS[f"{task}/output"])
    assert rms(output[0, :, ::4, ::4], expected) < (2e-3 if task == "hdr" else 1e-4)
    assert 20 * math.log10(2 / rms(output, truth)) == pytest.approx(FACTS[task]["psnr"], abs=0.005)
    assert run.notes["first_deterministic_step"].tolist() == [
        FACTS[task]["first_deterministic_step"]
    ]
    assert run.network_calls == 100


def test_the_corrector_integrates_a_linear_estimate_exactly():
    rhos = [3.0, 1.1, 0.4, 0.05]
    levels = [Level(rho) for rho in rhos]
    start, offset, slope = (
        torch.full((1, 3, 1, 1), v, dtype=torch.float64) for v in (0.7, 0.2, -0.1)
    )
    run, corrector = make_run(identity(make_draw((1, 1))), start), Corrector(start, levels, rhos)
    for rho in rhos:
        state = corrector.advance(run, offset - slope * math.log(rho))
    integral = quad(lambda t: math.exp(t) * (0.2 - 0.1 * t), -math.log(3), -math.log(0.05))[0]
    assert rms(state, levels[-1].sigma * (0.7 / levels[0].sigma + integral)) < 1e-12


def test_a_switch_at_the_last_step_does_not_scale_the_image():
    y = torch.full((1, 3, 8, 8), 0.5, dtype=torch.float64) + 0.05 * randn(1, 3, 8, 8)
    means = []
    for sampler in (SubDAPSPlusPlus(tau=6e-6), SubDAPSPlusPlus(tau=6e-6, max_restart_error=1)):
        run = make_run(identity(make_draw((8, 8))), y, denoiser=SpectralDenoiser())
        means.append(float(sampler(run).mean() / y.mean()))
        assert run.notes["first_deterministic_step"].tolist() == [98]
    assert means == pytest.approx([1, 1.19], abs=0.015)


def test_each_image_switches_at_its_own_step():
    truth = torch.cat([face(), 0 * face()]).double()
    operator = random_mask(make_draw((32, 32), (0, 1)))
    y = operator(truth) + torch.tensor([0.05, 0.0])[:, None, None, None] * randn(2, 3, 32, 32)
    run = make_run(operator, y, denoiser=SpectralDenoiser())
    SubDAPSPlusPlus(tau=3e-4)(run)
    busy, flat = run.notes["first_deterministic_step"].tolist()
    assert 67 <= flat < busy

    SubDAPSPlusPlus(tau=0)(run)
    assert run.notes["first_deterministic_step"].tolist() == [-1, -1]


def test_the_printed_variant_starts_from_pure_noise_and_does_not_clip():
    y = torch.full((1, 3, 8, 8), 3.0, dtype=torch.float64)
    results, first_inputs = {}, {}
    for variant in ("authors", "printed"):

        def denoiser(noisy, rho, scale, variant=variant):
            first_inputs.setdefault(variant, noisy)
            return SpectralDenoiser()(noisy, rho, scale)

        denoiser.scales, denoiser.prior = (1, 2, 4), SpectralDenoiser.prior
        results[variant] = SubDAPSPlusPlus(variant=variant)(
            make_run(identity(make_draw((8, 8))), y, denoiser=denoiser)
        )
    assert rms(first_inputs["authors"] - first_inputs["printed"], 3) < 1e-9
    assert float(results["printed"].mean()) == pytest.approx(3, abs=0.02)
    assert float(results["authors"].mean()) < 2

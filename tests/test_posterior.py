"""Each sampler from end to end, on a Gaussian prior, for which the least possible error is known."""

import pytest
import torch
from helpers import SpectralDenoiser, make_draw, make_run, randn, rms
from test_latent_samplers import Analytic
from test_samplers import KINDS

from restore import operators as ops
from restore.config.presets import Situation
from restore.samplers.latent.space import LatentSpace

ZERO_SHOT = [name for name, kind in KINDS.items() if "/" not in name and not kind.unrolled]
SIDE, NOISE = 24, 0.05
FEWER = {"steps": 200, "pixel_iterations": 100, "latent_iterations": 50}
FIXED_STEPS = {"flowdps": "rate", "resample": "guidance"}
"""These steps have a fixed length, which the presets set for 256 pixels."""
EXACT_DRAW = 2**0.5
"""Its error, as a multiple of the posterior mean's. The measurement's own is 1.98."""
ROUGHER = {"mgps": 1.6, "resample": 1.6, "score_ald": 1.7, "silo": 1.75, "p2l": 1.85}
ROUGHER |= {"flowdps": 1.85, "sdedit": 2.85}  # SDEdit takes the holes for a part of the image.


class SpectralCodes(Analytic):
    def predict_with(self, noisy, rho, embedding):
        return SpectralDenoiser()(noisy, rho, 1)


class Denoiser(SpectralDenoiser):
    scales, prior = (1,), SpectralCodes(1)


@pytest.fixture(scope="module")
def problem():
    """Half the pixels of a draw from the prior, with the error of the exact posterior mean."""
    frequency = torch.fft.fftfreq(SIDE, dtype=torch.float64)
    power = 0.002 / (frequency[:, None] ** 2 + frequency**2 + 1e-4)

    def filtered(x, gain):
        return torch.fft.ifft2(torch.fft.fft2(x) * gain).real

    truth = filtered(randn(1, 3, SIDE, SIDE), power.sqrt())
    mask = ops.random_mask(make_draw((SIDE, SIDE)), 0.5)
    y = mask(truth + NOISE * randn(*truth.shape, seed=1))
    basis = torch.eye(SIDE**2, dtype=torch.float64)
    covariance = filtered(basis.view(-1, SIDE, SIDE), power).flatten(1)
    kept = mask.kept.flatten().double()
    gram = kept[:, None] * covariance * kept + NOISE**2 * basis
    mean = torch.linalg.solve(gram, y.view(3, -1).T).T @ covariance
    return mask, y, truth, rms(mean.view_as(truth), truth)


@pytest.mark.parametrize("name", ZERO_SHOT)
def test_the_error_is_near_the_least_possible(problem, name):
    mask, y, truth, least = problem
    situation = Situation(family="compact", task="inpainting", prior="none")
    usual = situation.settings("sampler", name)["sampler"]
    changes = {key: min(most, usual[key]) for key, most in FEWER.items() if key in usual}
    if step := FIXED_STEPS.get(name):
        changes[step] = usual[step] * SIDE / 256
    sampler = situation.make("sampler", name, **changes)
    run = make_run(mask, y, NOISE, Denoiser() if sampler.latent else SpectralDenoiser(), [5])
    with torch.no_grad():
        result = (
            sampler.sample(LatentSpace(run), mask)
            if sampler.trained_for_one_operator
            else sampler(run)
        )
    assert 1 < rms(result, truth) / least < ROUGHER.get(name, EXACT_DRAW)

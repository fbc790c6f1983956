"""The latent samplers on an analytic model: an orthonormal decoder and a Gaussian prior."""

import math
from itertools import pairwise

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from diffusers import DDIMScheduler, FlowMatchEulerDiscreteScheduler
from helpers import make_draw, make_run, randn, rms

from restore import operators as ops
from restore.priors import Prediction
from restore.priors.latent import LatentPrior
from restore.samplers import DPS
from restore.samplers.latent import P2L, SILO, FlowDPS, LatentDAPS, ReSample
from restore.samplers.latent.space import LatentSpace
from restore.schedule import Level, training_rhos
from restore.solvers.batched import norm

VARIANCE = 0.3


class Analytic(LatentPrior):
    """D repeats pixels and divides by the factor. Codes are N(embedding, VARIANCE)."""

    channels, largest_rho = 3, 1e9

    def __init__(self, reduction):
        super().__init__(torch.full((1, 1, 1), 0.1, dtype=torch.float64))
        self.reduction, self.rhos, self.uses = reduction, training_rhos(), []

    def encode(self, images):
        self.uses.append("encode")
        return F.avg_pool2d(images, self.reduction) * self.reduction

    def decode(self, codes):
        self.uses.append("decode")
        return F.interpolate(codes, scale_factor=self.reduction) / self.reduction

    def predict_with(self, noisy, rho, embedding):
        mean = embedding[..., None]
        return Prediction(mean + (noisy - mean) * VARIANCE / (VARIANCE + rho**2))


class Denoiser:
    scales = (1,)

    def __init__(self, reduction):
        self.prior = Analytic(reduction)

    def __call__(self, noisy, rho, scale):
        return self.prior.predict_with(noisy, rho, self.prior.embedding)

    def call(self, method, *arguments):
        return getattr(self.prior, method)(*arguments)


def space(size=4, reduction=2, gain=0.5, y=None):
    operator = ops.from_function(make_draw((size, size)), lambda x: gain * x, linear=True)
    y = 0.1 * randn(1, 3, size, size, seed=9) if y is None else y
    return LatentSpace(make_run(operator, y, denoiser=Denoiser(reduction)))


def test_resample_without_guidance_is_diffusers_ddim():
    sampler = ReSample(steps=10, guidance=0, latent_iterations=0)  # Too few steps to project.
    scheduler = DDIMScheduler(steps_offset=1, set_alpha_to_one=False, clip_sample=False)
    scheduler.set_timesteps(10)
    model = space()
    z = model.randn()
    for t in scheduler.timesteps:
        z = scheduler.step(model.noise(z, model.level(t)), t, z).prev_sample
    assert rms(sampler(space().run), model.decode(z)) < 1e-4


@pytest.mark.parametrize(("steps", "calls"), [(100, 130), (500, 665)])
def test_resamples_call_counts(steps, calls):
    run = space().run
    ReSample(steps, pixel_iterations=1, latent_iterations=1)(run)
    assert run.network_calls == calls


def test_resamples_guidance_is_the_gradient_of_its_misprinted_estimate():
    model, level = space(), Level(float(training_rhos()[1]))
    z = model.randn().requires_grad_()
    a = level.alpha**2
    noise = (z - level.alpha * model.run.denoise(z, level)) / level.sigma
    loss = (model.run.y - model.operator((z - (1 - a) * noise) / level.alpha)).norm()
    guided, unguided = (
        ReSample(1, guidance, latent_iterations=0)(space().run) for guidance in (0.5, 0)
    )
    assert rms(guided - unguided, model.decode(-0.5 * a * torch.autograd.grad(loss, z)[0])) < 1e-10


@pytest.mark.parametrize("gamma", [0, 40, 1e12])
def test_resamples_draw(gamma):
    model = space()
    level, following = model.level(501), model.level(491)
    a, b = level.alpha**2, following.alpha**2
    s = gamma * (1 - b) / (1 - a) * (1 - a / b)
    z, fitted = model.randn(), model.randn()
    model.run.randn_like = torch.ones_like
    expected = (s * b**0.5 * fitted + (1 - b) * z) / (s + 1 - b) + math.sqrt(
        s * (1 - b) / (s + 1 - b)
    )
    assert (
        rms(ReSample(gamma=gamma).resample(model.run, z, fitted, level, following), expected) < 1e-9
    )


def test_resamples_fit_reaches_least_squares():
    model = space()
    found = ReSample(weight_decay=0).fit(
        model.run, model.operator, 0 * model.randn(), 5e-3, 500, 200
    )
    assert rms(found, model.encode(model.run.y) / 0.5) < 1e-4


def test_latent_daps_chain_settles():
    model = space(160, y=torch.full((1, 3, 160, 160), 0.2, dtype=torch.float64))
    estimate, rate, momentum = 0 * model.randn() - 1, 1e-4, 0.6
    precision = 2 * 0.25 / 0.01**2 + 4
    u = LatentDAPS(inner_steps=60, momentum=momentum, clip=math.inf).dynamics(
        model, estimate, Level(0.5), rate
    )
    assert float(u.mean()) == pytest.approx((2 * 0.5 * 0.4 / 0.01**2 - 4) / precision, abs=4e-4)
    assert float(u.var()) == pytest.approx(
        1 / (precision * (1 - rate * precision / (2 + 2 * momentum))), rel=0.04
    )


def test_latent_daps_clips_each_entry_of_the_gradient():
    model = space(y=torch.full((1, 3, 4, 4), 50.0, dtype=torch.float64))
    estimate, model.run.randn_like = 0 * model.randn(), torch.zeros_like
    assert rms(LatentDAPS(inner_steps=1).dynamics(model, estimate, Level(1.0), 1e-5), 0.1) < 1e-12


def test_silo_with_the_ideal_operator_steps_as_dps_does():
    ours, theirs = space(reduction=1), space(reduction=1)
    z, level, following = randn(1, 3, 4, 4), ours.level(300), ours.level(299)
    found = SILO(guidance=0.7, clip=math.inf).step(
        ours, ours.run.operator, ours.run.y, z, level, following
    )
    assert rms(found, DPS(zeta=0.7, clip=False).step(theirs.run, z, level, following)) < 1e-12


def test_silo_encodes_once_and_decodes_once():
    model = space()
    SILO(steps=20).sample(model, lambda codes: 0.5 * codes)
    assert model.prior.uses == ["encode", "decode"]


def test_p2ls_prompt_tuning_lowers_its_loss():
    model = space(y=torch.full((1, 3, 4, 4), 0.3, dtype=torch.float64))
    z, level, before = model.randn(), model.level(700), model.prior.embedding
    after = P2L(prompt_steps=5, prompt_rate=0.1).tune_prompt(model, z, level, before, {})
    losses = [
        rms(model.operator(model.predict_with(z, level, c)), model.run.y) for c in (before, after)
    ]
    assert losses[1] < 0.7 * losses[0]


def test_p2ls_projection_is_a_linear_solve():
    model = space()
    estimate = model.randn()
    exact = (0.5 * model.run.y + 2 * model.decode(estimate)) / (0.25 + 2)
    assert rms(P2L(prior_weight=2).project(model, estimate), model.encode(exact)) < 1e-12


@pytest.mark.parametrize("tuning", [{"prompt_steps": 0}, {"prompt_rate": 0}])
def test_p2l_without_its_additions_is_latent_dps(tuning):
    model = space()
    z, levels = model.randn(), model.ddim_levels(5)
    for level, following in pairwise(levels):
        estimate = model.run.denoise(z.requires_grad_(), level)
        [gradient] = torch.autograd.grad((model.run.y - model.operator(estimate)).norm(), z)
        noise = (z - level.alpha * estimate) / level.sigma
        z = (following.alpha * estimate + following.sigma * noise - 0.05 * gradient).detach()
    assert rms(P2L(5, project_every=0, **tuning)(space().run), model.decode(z)) < 1e-12


def test_flowdps_grid():
    times = FlowDPS().times()
    np.testing.assert_allclose([*times[:2], *times[-2:]], [1, 0.9905, 0.01187, 0], atol=5e-5)


def test_flowdps_without_data_or_noise_is_diffusers_euler():
    sampler, model = FlowDPS(rate=0, renoise=False), space()
    scheduler = FlowMatchEulerDiscreteScheduler()
    scheduler.set_timesteps(sigmas=sampler.times()[:-1])
    z = model.randn()
    for t, s in zip(scheduler.timesteps, sampler.times(), strict=False):
        estimate = 0.1 + (1 - s) * VARIANCE / ((1 - s) ** 2 * VARIANCE + s**2) * (z - (1 - s) * 0.1)
        z = scheduler.step((z - estimate) / s, t, z).prev_sample
    assert rms(sampler(space().run), model.decode(z)) < 1e-5


def test_flowdps_without_data_has_the_variance_of_its_recursion():
    sampler, variance = FlowDPS(steps=8, inner_steps=0), 1.0
    for s, following in pairwise(sampler.times()):
        gain = (1 - s) * VARIANCE / ((1 - s) ** 2 * VARIANCE + s**2)
        carried = (1 - following) * gain + following**1.5 * (1 - (1 - s) * gain) / s
        variance = carried**2 * variance + following**2 * (1 - following)
    output = sampler(space(100, reduction=1).run)
    assert float(output.var()) == pytest.approx(variance, rel=0.03)
    assert float(output.mean()) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("weighting", ["identity", "adjoint", "pseudoinverse"])
def test_flowdps_descends_its_weighted_residual(weighting):
    operator, y = ops.bicubic(make_draw((8, 8)), 2), randn(1, 3, 4, 4)
    model = LatentSpace(make_run(operator, y, denoiser=Denoiser(2)))
    weigh = {
        "identity": lambda r: r,
        "adjoint": operator.adjoint,
        "pseudoinverse": lambda r: operator.solve(r, 0),
    }
    z = model.randn().requires_grad_()
    [gradient] = torch.autograd.grad(norm(weigh[weighting](y - model.operator(z))), z)
    assert rms(FlowDPS(weighting=weighting).descent(model, z.detach()), -gradient) < 1e-4


@pytest.mark.parametrize(
    "sample",
    [
        ReSample(40, pixel_iterations=4, latent_iterations=4),
        LatentDAPS(steps=4, inner_steps=3),
        P2L(9, project_every=4, prompt_rate=0.1),
        FlowDPS(steps=4, rate=1.0),
        lambda run: SILO(steps=5).sample(LatentSpace(run), lambda codes: 0.5 * codes),
    ],
    ids=["resample", "latent_daps", "p2l", "flowdps", "silo"],
)
def test_an_image_is_the_same_alone_and_in_a_batch(sample):
    truth = randn(3, 3, 8, 8) * torch.tensor([1, 0.3, 0.01])[:, None, None, None]

    def restore(images, seeds):
        mask = ops.random_mask(make_draw((8, 8), seeds), 0.5)
        return sample(make_run(mask, mask(images), denoiser=Denoiser(2), seeds=seeds))

    assert rms(restore(truth, (0, 1, 2))[1:2], restore(truth[1:2], (1,))) < 1e-9

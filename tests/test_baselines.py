"""Each baseline against figures derived by hand for a Gaussian prior."""

import math

import pytest
import torch
import torch.nn.functional as F
from helpers import make_draw, make_run, preset, randn, rms

from restore import operators as ops
from restore.data_steps import langevin_jump, langevin_steps, proximal_step
from restore.priors import Prediction, Prior
from restore.samplers import DAPS, DPS, AdaPS, DiffPIR, PiGDM, REDDiff, ScoreALD, SDEdit
from restore.samplers.mgps import FIRST, midpoint_gradients, warm_gradients
from restore.samplers.transitions import Bridge, added_variance, ddim_step, ddpm_step
from restore.schedule import CLEAN, Level, even_times, rho_at
from restore.solvers.batched import dot, norm


def at(t, scale=1):
    return Level(rho_at(t), scale)


def times(gain, size=(4, 4), images=1):
    return ops.from_function(make_draw(size, range(images)), lambda x: gain * x, linear=True)


def full(value, *size):
    return torch.full((1, 3, *size), value, dtype=torch.float64)


def mean_and_variance(sampler, gain, sigma):
    """Exactly, for y = 1: the output is linear in the draws, so entry k is given draw k alone."""
    count = 400
    run = make_run(times(gain, (1, count)), full(1.0, 1, count), sigma)
    draws = iter(torch.eye(count, dtype=torch.float64)[1:])
    run.randn_like = lambda x: next(draws).expand_as(x).clone()
    output = sampler(run)[0, 0, 0]
    return float(output[0]), float((output - output[0]).square().sum())


def test_the_hundred_step_grid():
    assert even_times(100) == list(range(991, 0, -10))


def test_the_bridge():
    assert Bridge.at(at(580), at(290), at(590)) == pytest.approx(
        (0.03344, 0.93384, 0.11038), abs=1e-5
    )
    assert Bridge.at(at(499), CLEAN, at(500)).cleaner_weight == pytest.approx(0.00307, abs=1e-5)


def test_learned_variance_runs_from_the_bridges_to_the_forward_steps():
    x, level, following = full(0.0, 4, 4), at(20), at(10)
    run = make_run(times(1), x)
    run.randn_like = torch.ones_like
    stds = [float(ddpm_step(run, x, x, level, following, x + h).mean()) for h in (-1, 1)]
    variances = Bridge.at(following, CLEAN, level).variance, added_variance(level, following)
    assert stds == pytest.approx([math.sqrt(v) for v in variances])


@pytest.mark.parametrize(("normalize", "length"), [("residual", 0.28033), ("gradient", 1.0)])
def test_dps_steps_along_the_residual_by_a_fixed_length(normalize, length):
    x = randn(2, 3, 4, 4)
    y = randn(2, 3, 4, 4, seed=1) * torch.tensor([1, 50])[:, None, None, None]
    guided, unguided = (
        DPS(zeta=zeta, normalize=normalize, clip=False).step(
            make_run(times(1, images=2), y), x, at(500), at(499)
        )
        for zeta in (0.7, 0)
    )
    residual = y - at(500).alpha * x
    assert rms(guided - unguided, 0.7 * length * residual / norm(residual)) < 1e-6


def test_dps_is_not_guided_through_saturated_pixels():
    x, y = full(0.5, 4, 4), full(0.0, 4, 4)
    x[..., 0] = 30
    guided, unguided = (
        DPS(zeta=z).step(make_run(times(1), y), x, at(500), at(499)) for z in (1, 0)
    )
    assert ((guided != unguided) == (x == 0.5)).all()


def test_subdps_moves_the_enlarged_image_as_far_as_dps_would():
    x, y = 0.1 * randn(1, 3, 2, 2), F.interpolate(randn(1, 3, 2, 2, seed=1), scale_factor=2)
    guided, unguided = (
        DPS(zeta=z).step(make_run(times(1), y), x, at(500, 2), at(499, 2)) for z in (1, 0)
    )
    assert float(F.interpolate(guided - unguided, scale_factor=2).norm()) == pytest.approx(
        0.28033, abs=1e-5
    )


def test_subdps_renoises_the_enlarged_estimate():
    x, run = 0.1 * randn(1, 3, 2, 2), make_run(times(1), full(1.0, 4, 4))
    run.randn_like = torch.ones_like
    enlarged = F.interpolate(at(500).alpha * x, scale_factor=2)
    assert (
        rms(DPS().step(run, x, at(500, 2), at(499)), at(499).alpha * enlarged + at(499).sigma)
        < 1e-12
    )


@pytest.mark.parametrize(
    ("sampler", "mean", "variance"),
    [
        (PiGDM(weight="score"), 1.000, 0.4515),
        (PiGDM(), 1.890, 0.108),
        (AdaPS(kappa=1), 1.000, 0.4515),
        (AdaPS(), 1.505, 0.255),
    ],
)
def test_pigdm_and_adaps_in_the_scalar_case(sampler, mean, variance):
    assert mean_and_variance(sampler, 0.5, 0.5) == pytest.approx((mean, variance), abs=6e-4)


def test_adaps_projects_the_shift_onto_pigdms_direction():
    sampler, level = AdaPS(eta=0), at(300)
    shift = randn(2, 3, 4, 4)
    pulled = shift * randn(2, 3, 4, 4, seed=1).abs()
    moved = sampler.guidance(shift, pulled, level, CLEAN)
    assert dot(shift - moved / sampler.kappa, pulled).abs().max() < 1e-12
    assert not sampler.guidance(shift, 0 * pulled, level, CLEAN).any()


def test_diffpir_on_a_mask():
    mask = ops.random_mask(make_draw((4, 4)))
    x, y, level = 0.3 * randn(1, 3, 4, 4), randn(1, 3, 4, 4, seed=1), at(50)
    estimate, mu = level.alpha * x, 0.004375 / level.rho**2
    expected = torch.where(mask.kept == 1, (y + mu * estimate) / (1 + mu), estimate)
    assert rms(DiffPIR(prior_weight=7).step(make_run(mask, y), x, level, CLEAN), expected) < 1e-12


def test_diffpir_without_data_or_fresh_noise_is_ddim():
    x, run = 0.3 * randn(1, 3, 4, 4), make_run(times(1), full(1.0, 4, 4))
    level, following = at(300), at(250)
    expected = (following.alpha * level.alpha + following.sigma * level.sigma) * x
    assert rms(DiffPIR(prior_weight=1e15, zeta=0).step(run, x, level, following), expected) < 1e-9
    assert rms(ddim_step(run, x, level.alpha * x, level, following), expected) < 1e-12


def test_diffpirs_grid():
    levels = DiffPIR().levels()
    assert levels[:3] + levels[-3:] == [at(t) for t in (1000, 900, 858, 11, 6, 1)]


def test_the_nonlinear_solver_finds_a_linear_problems_minimum():
    linear = ops.gaussian_blur(make_draw((8, 8)), 5, 1.0)
    x, y = randn(1, 3, 8, 8), randn(1, 3, 8, 8, seed=1)
    found = proximal_step(ops.from_function(make_draw((8, 8)), linear), y, x, 0.1, 40)
    assert rms(found, x + linear.solve(y - linear(x), 0.1, 100, 1e-12)) < 1e-8


def test_reddiffs_gradient():
    pool = ops.from_function(make_draw((8, 8)), lambda x: F.avg_pool2d(x, 4), linear=True)
    m, y, level = randn(1, 3, 8, 8), randn(1, 3, 2, 2, seed=1), at(400)
    run = make_run(pool, y)
    run.randn_like = torch.zeros_like
    expected = (
        0.25 * level.sigma**2 * m / 192 - F.interpolate(y - pool(m), scale_factor=4) / 16 / 12
    )
    assert rms(REDDiff().gradient(run, m, level), expected) < 1e-14

    run = make_run(times(1, (2, 2)), y)
    run.randn_like = torch.zeros_like
    assert rms(REDDiff().gradient(run, y / (1 + 0.25 * level.sigma**2), level)) < 1e-14


def assert_stationary(gradients, mean, precision):
    log_std, one = torch.full_like(mean, -math.log(precision) / 2), torch.ones_like(mean)
    for plus, minus in zip(
        gradients(mean, log_std, one), gradients(mean, log_std, -one), strict=True
    ):
        assert rms(plus + minus) < 1e-6
    assert rms(gradients(mean + 0.01, log_std, 0 * one)[0], 0.01 * precision) < 1e-6


def test_mgps_fits_the_exact_midpoint_posterior():
    a, sigma, v0, middle = 0.5, 0.3, 0.2, at(290)
    y, m0 = randn(1, 3, 4, 4), randn(1, 3, 4, 4, seed=1)
    precision = 1 / v0 + (a * middle.alpha / sigma) ** 2
    mean = (m0 / v0 + a * middle.alpha * y / sigma**2) / precision
    assert_stationary(
        midpoint_gradients(make_run(times(a), y, sigma), middle, m0, v0), mean, precision
    )


def test_mgps_fits_the_exact_warm_start_posterior():
    a, sigma, middle = 0.5, 0.3, at(400)
    y, x = randn(1, 3, 4, 4), randn(1, 3, 4, 4, seed=1)
    gain, b = middle.alpha / FIRST.alpha, added_variance(middle, FIRST)
    precision = (a / sigma) ** 2 + 1 + gain**2 / b
    mean = (a * y / sigma**2 + gain * x / b) / precision
    assert_stationary(warm_gradients(make_run(times(a), y, sigma), middle, x), mean, precision)


@pytest.mark.parametrize(
    ("name", "dataset", "calls", "passes"),
    [
        ("mgps", "ffhq", 814, 412),
        ("mgps", "imagenet", 674, 318),
        ("dps", "ffhq", 1000, 1000),
        ("subdps", "ffhq", 1000, 998),
        ("daps", "ffhq", 100, 0),
        ("pigdm", "ffhq", 100, 100),
        ("diffpir", "ffhq", 99, 0),
        ("reddiff", "ffhq", 100, 0),
        ("sdedit", "ffhq", 300, 0),
    ],
)
def test_true_counts(name, dataset, calls, passes):
    run = make_run(ops.identity(make_draw((4, 4))), full(0.5, 4, 4))
    preset("sampler", name, dataset)(run)
    assert (run.network_calls, run.backward_passes) == (calls, passes)


@pytest.mark.parametrize(("version", "factor"), [(2024, 0.50495), (2025, 0.56155)])
def test_daps_ode(version, factor):
    x, level = full(1.0, 4, 4), Level(1.0)
    found = DAPS(version=version).solve_ode(make_run(times(1), x), level.alpha * x, level)
    assert rms(found, factor) < 1e-5


@pytest.mark.parametrize("jump", [False, True])
@pytest.mark.parametrize(("version", "c", "variance"), [(2024, 1, 1.333e-4), (2025, 2, 1.000e-4)])
def test_daps_chain_settles(version, c, variance, jump):
    run = make_run(ops.identity(make_draw((100, 100))), full(0.8, 100, 100))
    u = DAPS(version=version, jump=jump, langevin_steps=30).langevin(
        run, full(-2.0, 100, 100), Level(0.5), 5e-5
    )
    assert float(u.mean()) == pytest.approx((c * 0.8e4 - 2 * 4) / (c * 1e4 + 4), abs=6e-4)
    assert float(u.var()) == pytest.approx(variance, rel=0.03)


@pytest.mark.parametrize("rate", [1e-4, 2e-5])
def test_the_jump_has_the_mean_and_covariance_of_the_chain(rate):
    operator = ops.gaussian_blur(make_draw((6, 7)), 5, 1.0, "circular")
    y, start = randn(1, 3, 6, 7), randn(1, 3, 6, 7, seed=1)
    settings = (2e4, 25, rate, 100)
    means = [
        method(operator, y, start, *settings, torch.zeros_like)
        for method in (langevin_steps, langevin_jump)
    ]
    assert rms(*means) < 1e-3

    # The jump adds S z for a symmetric S, so S S v must be the chain's covariance times v.
    zero, v = 0 * y, randn(1, 3, 6, 7, seed=2)
    once = langevin_jump(operator, zero, zero, *settings, lambda _: v)
    twice = langevin_jump(operator, zero, zero, *settings, lambda _: once)
    covariance, power = 0, v
    for _ in range(100):
        covariance = covariance + 2 * rate * power
        for _ in range(2):
            power = power - rate * (2e4 * operator.normal(power) + 25 * power)
    assert rms(twice, covariance) < 2e-3 * rms(covariance)


def test_sdedit_shrinks_by_the_signal_share():
    assert mean_and_variance(SDEdit(), 1, 0.05)[0] == pytest.approx(0.39642, abs=1e-5)


def test_score_ald_is_guided_by_the_noisy_state_for_any_network():
    def denoiser(noisy, rho, scale):
        return Prediction(noisy.sin().flip(-1))

    denoiser.scales, denoiser.prior = (1,), Prior()
    operator = ops.gaussian_blur(make_draw((6, 6)), 3, 1.0)
    x, y = randn(1, 3, 6, 6), randn(1, 3, 6, 6, seed=1)
    guided, unguided = (
        ScoreALD().step(make_run(operator, y, 0.5, denoiser), x, at(500), at(499), gamma)
        for gamma in (2, math.inf)
    )
    assert rms(guided - unguided, operator.adjoint(y - operator(x)) / 4.25) < 1e-12


@pytest.mark.parametrize("gain", [2.0, 3.0])
@pytest.mark.parametrize("spread", [0.05, 0.2])
def test_hdrs_data_step_is_the_posterior_mean_by_quadrature(gain, spread):
    sigma, truth = 0.05, torch.linspace(-0.9, 0.9, 200, dtype=torch.float64)
    y = (gain * truth).clamp(-1, 1) + sigma * randn(200)
    estimate = (truth + spread * randn(200, seed=1)).clamp(-1, 1)
    x = torch.linspace(-1, 1, 8001, dtype=torch.float64)[:, None]
    energy = ((y - (gain * x).clamp(-1, 1)) / sigma) ** 2 + ((x - estimate) / spread) ** 2
    mean = (x * (-energy / 2).softmax(dim=0)).sum(dim=0)
    hdr = ops.hdr(make_draw((1, 200)), gain)
    assert rms(hdr.data_step(y, estimate, (sigma / spread) ** 2, sigma, 1), mean) < 2e-4

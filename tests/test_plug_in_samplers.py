"""DDRM, DDNM and DPIR against their papers' formulas, worked out with dense matrices."""

import math
from itertools import pairwise

import numpy as np
import pytest
import torch
from helpers import SpectralDenoiser, make_draw, make_run, randn, rms
from hypothesis import given
from hypothesis import strategies as st

from restore import operators as ops
from restore.samplers import DDNM, DDRM, DPIR
from restore.schedule import even_levels
from restore.solvers.lanczos import lanczos

SHAPE, SIGMA, ETA = (1, 3, 2, 4), 0.3, 0.6
U, V = (torch.linalg.qr(randn(24, 24, seed=seed))[0] for seed in (1, 2))
S = torch.tensor([1.0, 0.4, 0.1, 0.0], dtype=torch.float64).repeat(6)
Y = randn(24, seed=3)
KEPT = (randn(1, 1, 2, 4) > 0).double()


def problem(kind):
    """The run, and its operator's singular value decomposition."""
    if kind == "mask":
        operator, eye = ops.Mask(KEPT), torch.eye(24, dtype=torch.float64)
        svd = eye, KEPT.expand(SHAPE).flatten(), eye
    else:
        matrix, svd = U * S @ V.T, (U, S, V)
        forward = lambda x: (x.flatten(1) @ matrix.T).view(SHAPE)  # noqa: E731
        operator = ops.from_function(make_draw(SHAPE[2:]), forward, linear=True)
    return make_run(operator, Y.view(SHAPE), SIGMA, SpectralDenoiser()), svd


def by_the_paper(kind, steps, eta_b, informed_start, exact_fit=False):
    """DDRM's Eqs. 7 and 8, one singular direction at a time."""
    run, (u, s, v) = problem(kind)
    levels, y = even_levels(steps), (u.T @ Y / s).nan_to_num(0, 0, 0)

    def draw():
        return v.T @ run.randn(levels[0]).flatten()

    x, rho = draw() / levels[0].alpha, levels[0].rho
    if informed_start:
        z = x * levels[0].alpha
        x = torch.where(s > 0, y + (rho**2 - (SIGMA / s) ** 2).sqrt() * z, rho * z)
    for level, following in pairwise(levels):
        image = v.T @ run.denoiser((v @ x).view(SHAPE), level.rho, 1).image.flatten()
        noise, rho, z = (x - image) / level.rho, following.rho, draw()
        for i in range(24):
            kept, fresh = math.sqrt(1 - ETA**2) * rho, ETA * rho * z[i]
            if s[i] == 0 or exact_fit:
                x[i] = (y if s[i] else image)[i] + kept * noise[i] + fresh
            elif rho < SIGMA / s[i]:
                x[i] = image[i] + kept * (y[i] - image[i]) / (SIGMA / s[i]) + fresh
            else:
                std = (rho**2 - (eta_b * SIGMA / s[i]) ** 2).sqrt()
                x[i] = (1 - eta_b) * image[i] + eta_b * y[i] + std * z[i]
    return (v @ x).view(SHAPE)


@pytest.mark.parametrize("kind", ["mask", "matrix"])
@pytest.mark.parametrize(
    ("sampler", "reference"),
    [
        (DDRM(8, ETA, eta_b=0.7), (0.7, True)),
        (DDNM(8, ETA), (1, False)),
        (DDNM(8, ETA, plus=False), (1, False, True)),
    ],
)
def test_each_singular_direction_follows_the_paper(kind, sampler, reference):
    expected = by_the_paper(kind, 8, *reference)
    assert rms(sampler(problem(kind)[0]), expected) < 1e-8 * rms(expected)


def test_time_travel_repeats_each_stretch():
    sampler, falling = DDNM(5, travel_length=2, travel_repeat=2), even_levels(5)
    path = [falling.index(level) for level in sampler.levels()]
    assert path == [0, 1, 2, 1, 0, 1, 2, 3, 4, 3, 2, 3, 4, 5]
    run = problem("mask")[0]
    assert sampler(run).isfinite().all() and run.network_calls == 9


def test_dpir_is_half_quadratic_splitting():
    run, (u, s, v) = problem("mask")
    matrix, x = u * s @ v.T, Y
    for rho in np.geomspace(2, SIGMA, 5):
        weight = 0.23 * SIGMA**2 / rho**2
        system = matrix.T @ matrix + weight * torch.eye(24, dtype=torch.float64)
        fitted = torch.linalg.solve(system, matrix.T @ Y + weight * x)
        x = run.denoiser(fitted.view(SHAPE), rho, 1).image.flatten()
    assert rms(DPIR(5, start=2)(run).flatten(), x) < 1e-10


@given(distinct=st.integers(1, 5), seed=st.integers(0, 99))
def test_lanczos_is_exact_for_few_eigenvalues(distinct, seed):
    values = torch.randint(distinct, (3, 1, 4, 4), generator=torch.Generator().manual_seed(seed))
    x = randn(3, 1, 4, 4, seed=seed) * torch.arange(3)[:, None, None, None]
    assert rms(lanczos(lambda v: values * v, torch.cos, x, 5), values.double().cos() * x) < 1e-9

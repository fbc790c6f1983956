import numpy as np
import pytest
import torch
from helpers import face, make_draw, preset, randn, rms
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from restore import operators as ops
from restore.errors import RestoreError
from restore.maths.scaling import block_mean, enlarge, reduced_size
from restore.noise import GaussianNoise, PoissonNoise
from restore.operators.kernels import gaussian_kernel, motion_kernel

LINEAR = {
    "mask": ops.random_mask,
    "box": ops.box_mask,
    "identity": ops.identity,
    "bicubic 4": ops.bicubic,
    "bicubic 3": lambda d: ops.bicubic(d, 3),
    "cut gaussian": lambda d: ops.gaussian_blur(d, 9, 1.5, cutoff=0.05),
    "cut motion": lambda d: ops.motion_blur(d, 9, cutoff=0.05),
    "zero": lambda d: ops.motion_blur(d, 8),
    "reflect": lambda d: ops.motion_blur(d, 8, boundary="reflect"),
    "circular": lambda d: ops.motion_blur(d, 9, boundary="circular"),
    "unknown": lambda d: ops.cropping_convolution(d.size, d.tensor(np.array([[[[0.5, 0.3]]]]))),
    "chain": lambda d: preset("operator", "blur_then_shrink")(d),
    "function": lambda d: ops.from_function(d, lambda x: x.mean(1, keepdim=True).cumsum(3), True),
}
sizes = st.tuples(st.integers(1, 24), st.integers(2, 24))


def dense(operator):
    height, width = operator.size
    basis = torch.eye(3 * height * width, dtype=torch.float64).reshape(-1, 1, 3, height, width)
    return torch.stack([operator(x).flatten() for x in basis], dim=1)


@pytest.mark.parametrize("name", LINEAR)
@given(size=sizes, scale=st.sampled_from([1, 2, 4]))
def test_adjoint_and_normal(name, size, scale):
    full = LINEAR[name](make_draw(size, (0, 1)))
    operator = full.at_scale(scale)
    x = randn(2, 3, *reduced_size(size, scale))
    y = randn(*operator(x).shape, seed=1)
    assert float((operator(x) * y).sum()) == pytest.approx(
        float((x * operator.adjoint(y)).sum()), abs=1e-9
    )
    assert rms(operator(x), full(enlarge(x, scale, size))) < 1e-12
    assert rms(operator.normal(x), operator.adjoint(operator(x))) < 1e-10
    assert full.lift(y).shape == (2, 3, *size)


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.parametrize("c", [1.0, 1e-3])
def test_solve_agrees_with_a_dense_one(name, c):
    operator = LINEAR[name](make_draw((7, 10)))
    matrix = dense(operator)
    r = randn(*operator(randn(1, 3, 7, 10)).shape)
    exact = matrix.T @ torch.linalg.solve(
        matrix @ matrix.T + c * torch.eye(len(matrix)), r.flatten()
    )
    assert rms(operator.solve(r, c, 500, 1e-12).flatten(), exact) < 1e-7 * rms(exact)
    largest = float(torch.linalg.matrix_norm(matrix, 2)) ** 2
    assert largest <= operator.squared_norms(randn(1, 3, 7, 10))[0] <= 1.06 * largest


@pytest.mark.parametrize("name", ["mask", "bicubic 4", "circular"])
def test_closed_forms_survive_a_tiny_regulariser_in_float32(name):
    single, double = (
        LINEAR[name](make_draw((16, 20), dtype=t)) for t in (torch.float32, torch.float64)
    )
    r = randn(*double(randn(1, 3, 16, 20)).shape)
    exact = double.solve(r, 2e-7)
    assert rms(single.solve(r.float(), 2e-7), exact) < 1e-3 * rms(exact)


@pytest.mark.parametrize(
    ("boundary", "mode"), [("zero", "constant"), ("reflect", "mirror"), ("circular", "wrap")]
)
@given(height=st.integers(1, 7), width=st.integers(1, 7))
def test_blur_is_scipys_convolution(boundary, mode, height, width):
    x, kernel = randn(1, 3, 11, 14), randn(1, 1, height, width, seed=1)
    expected = ndimage.convolve(x.numpy(), kernel.numpy(), mode=mode)
    np.testing.assert_allclose(ops.convolution((11, 14), kernel, boundary)(x), expected, atol=1e-10)


def test_gaussian_kernel_is_scipys():
    impulse = np.zeros((61, 61))
    impulse[30, 30] = 1
    np.testing.assert_allclose(
        gaussian_kernel(61, 3), ndimage.gaussian_filter(impulse, 3), atol=1e-15
    )


@given(side=st.integers(1, 61), intensity=st.floats(0, 1), seed=st.integers(0, 999))
def test_motion_kernels_are_distributions(side, intensity, seed):
    kernel = motion_kernel(side, intensity, np.random.default_rng(seed))
    assert kernel.shape == (side, side)
    assert kernel.min() >= 0
    assert kernel.sum() == pytest.approx(1)


@pytest.mark.parametrize("factor", [2, 3, 4])
def test_bicubic_is_pillows_away_from_the_edges(factor):
    x = face(48).double()
    expected = np.array(
        Image.fromarray(x[0, 0].float().numpy()).resize((48 // factor,) * 2, Image.BICUBIC)
    )
    found = ops.bicubic(make_draw((48, 48)), factor)(x)[0, 0]
    np.testing.assert_allclose(found[2:-2, 2:-2], expected[2:-2, 2:-2], atol=1e-6)


def test_a_mask_hides_exactly_its_share_and_differs_between_images():
    kept = ops.random_mask(make_draw((10, 30), (0, 1))).kept
    assert kept.sum(dim=(1, 2, 3)).tolist() == [90, 90]
    assert not kept[0].equal(kept[1])


@pytest.mark.parametrize("task", ["gamma_blur", "phase_retrieval", "hdr"])
def test_nonlinear_derivatives_agree_with_finite_differences(task):
    operator = preset("operator", task)(make_draw((9, 12)))
    x, d = 0.7 * randn(1, 3, 9, 12), randn(1, 3, 9, 12, seed=1)
    value, push, pull = operator.linearize(x)
    slope = (operator(x + 1e-6 * d) - operator(x - 1e-6 * d)) / 2e-6
    r = randn(*value.shape, seed=2)
    clipped = (slope == 0) & (task == "hdr")
    assert rms(push(d) * ~clipped, slope) < 1e-6
    if task == "hdr":  # Its push only sizes steps, and fades out past the clip.
        assert 0.3 < float(clipped.double().mean()) < 0.7
        assert rms((push(d) / d)[clipped], 2 / (2 * x[clipped].abs() - 1).cosh() ** 2) < 1e-9
    assert float((pull(r) * d).sum()) == pytest.approx(float((r * slope).sum()), abs=1e-5)


def test_gamma_blur_keeps_flat_colours_and_lets_highlights_bleed():
    operator = ops.gamma_blur(make_draw((32, 32)))
    flat = torch.full((1, 3, 32, 32), 0.3, dtype=torch.float64)
    assert rms(operator(flat), flat) < 1e-9
    noise = randn(1, 3, 32, 32).sign()
    assert float(operator(noise).mean()) > 0.35  # Half the light is sRGB 0.735, which is 0.47 here.


def test_a_function_that_is_not_linear_cannot_claim_to_be():
    with pytest.raises(RestoreError, match="not linear"):
        ops.from_function(make_draw((8, 8)), lambda x: x + 0.5, linear=True)


@given(size=sizes, factor=st.sampled_from([2, 4]))
def test_block_mean_undoes_enlarging(size, factor):
    small = randn(1, 3, *reduced_size(size, factor))
    assert rms(block_mean(enlarge(small, factor, size), factor), small) < 1e-12


@pytest.mark.parametrize("noise", [GaussianNoise(0.07), PoissonNoise(100)])
def test_noise_has_its_stated_spread_at_mid_grey(noise):
    y = noise(torch.zeros(3, 100, 100), np.random.default_rng(0))
    assert abs(float(y.mean())) < 0.003
    assert float(y.std()) == pytest.approx(noise.sigma, rel=0.02)

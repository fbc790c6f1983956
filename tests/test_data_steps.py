"""Operators' own data steps, and the gradients that training takes through them."""

import io

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import face, make_draw, randn, rms
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from restore import operators as ops
from restore.files.images import to_pil
from restore.maths.filling import fill_smoothly
from restore.maths.scaling import block_mean, pad_to_multiple, reduced_size
from restore.operators.base import Enlarge
from restore.operators.jpeg import Compressed, standard_tables
from restore.operators.kernels import gaussian_kernel
from restore.photo.holes import Holes
from restore.samplers.turbo.problem import Problem
from restore.solvers.conjugate_gradient import conjugate_gradient


def jpeg(size, quality, subsampling=2):
    draw = make_draw(size)
    return Compressed(ops.identity(draw), standard_tables(draw, quality), subsampling)


def test_an_iterative_solve_has_the_true_gradient():
    blur = ops.motion_blur(make_draw((4, 5), (0, 1)), 3)
    r, weight = randn(2, 1, 4, 5), 0.1 + randn(2, 1, 1, 1, seed=1).abs()
    inputs = r.requires_grad_(), weight.requires_grad_()
    assert torch.autograd.gradcheck(lambda *a: blur.solve(*a, 40, 1e-14), inputs, fast_mode=True)


@pytest.mark.parametrize("name", ["random_mask", "bicubic", "motion_blur", "hdr", "gamma_blur"])
def test_each_image_may_have_its_own_weight(name):
    operator = getattr(ops, name)(make_draw((12, 12)))
    x, y = 0.3 * randn(2, 3, 12, 12), operator(face(12).double().expand(2, -1, -1, -1))
    weights = torch.tensor([0.02, 0.5], dtype=torch.float64)
    together = operator.data_step(y, x, weights[:, None, None, None], 0.05, 5)
    for index, weight in enumerate(weights.tolist()):
        assert rms(together[index], operator.data_step(y, x, weight, 0.05, 5)[index]) < 1e-10


def test_a_masked_blur_is_solved_as_the_blur_itself_is():
    draw, r = make_draw((24, 24)), randn(1, 3, 24, 24)
    blur = ops.motion_blur(draw, 9)
    own = blur.solve(r, 0.003, 3)
    assert rms(conjugate_gradient(blur.normal, 0.003, blur.adjoint(r), 3), own) > 0.1
    for parts in ((blur, ops.identity(draw)), (ops.identity(draw), blur)):
        assert rms(ops.compose(*parts).solve(r, 0.003, 3), own) < 1e-12


@pytest.mark.parametrize("quality", [10, 50])
def test_jpeg_is_libjpegs(quality):
    truth = 0.8 * face(48)
    to_pil(truth[0]).save(file := io.BytesIO(), "JPEG", quality=quality, subsampling=0)
    theirs = torch.tensor(np.array(Image.open(file))).permute(2, 0, 1) / 127.5 - 1
    ours = jpeg((48, 48), quality, 1)(truth.double())[0].clamp(-1, 1)
    assert rms(ours, theirs) < 0.3 * rms(theirs, truth[0])


@pytest.mark.parametrize("subsampling", [1, 2])
def test_jpegs_data_step_keeps_what_agrees_with_the_file_and_mends_the_rest(subsampling):
    truth, operator = face(48).double(), jpeg((48, 48), 20, subsampling)
    y = operator(truth)
    assert rms(operator.data_step(y, truth, 1.0, 1e-4, 1), truth) < 1e-4
    mended = operator.data_step(y, torch.zeros_like(y), 1e-5, 0.01, 1)
    assert rms(operator(mended), y) < 1e-9


def test_filling_keeps_what_is_known_and_continues_a_flat_colour():
    kept = ops.box_mask(make_draw((20, 27))).kept
    noise = randn(1, 3, 20, 27)
    assert (fill_smoothly(noise, kept) * kept).equal(noise * kept)
    assert rms(fill_smoothly(0.4 * kept + noise * (1 - kept), kept), 0.4) < 1e-12


@pytest.mark.parametrize("scale", [1, 2, 4])
@pytest.mark.parametrize("size", [(44, 52), (41, 52)])
@pytest.mark.parametrize("name", ["smooth", "lopsided", "hdr"])
def test_fewer_dimensions_give_the_same_conjugate_steps(name, size, scale):
    kernel = torch.tensor(gaussian_kernel(25, 3.0))[None, None]
    kernel = kernel.roll(int(name == "lopsided"), 2)
    full = ops.hdr(make_draw(size)) if name == "hdr" else ops.convolution(size, kernel, cutoff=0.05)
    assert name == "hdr" or (full.in_band(1) is not None) == (name == "smooth")
    y, x = 0.5 * randn(2, 3, *size), 0.5 * randn(2, 3, *reduced_size(size, scale), seed=1)
    plain = ops.compose(Enlarge(size, scale), full).conjugate_steps(y, x, 0.01, 5)
    assert rms(full.at_scale(scale).conjugate_steps(y, x, 0.01, 5), plain) < 1e-9 < rms(plain, x)


@given(height=st.integers(1, 17), width=st.integers(1, 17), factor=st.sampled_from([2, 4, 6, 8]))
def test_blocks_and_padding_agree_with_their_definitions(height, width, factor):
    x = randn(2, 3, height, width)
    padded = pad_to_multiple(x, factor)
    margins = [(0, 0), (0, 0), (0, -height % factor), (0, -width % factor)]
    assert np.array_equal(padded, np.pad(x, margins, "symmetric"))
    assert rms(block_mean(padded, factor), F.avg_pool2d(padded, factor)) < 1e-14


def test_turbo_probes_only_an_operator_that_is_new():
    probe = randn(1, 3, 16, 16)

    def problem(name, seed, earlier=None):
        operator = getattr(ops, name)(make_draw((16, 16), [seed]))
        return Problem(operator, operator(randn(1, 3, 16, 16, seed=2)), 0.05, probe, 3, earlier)

    first = problem("random_mask", 0).probing
    assert problem("random_mask", 0, first).probing is first
    assert problem("random_mask", 1, first).traits.equal(problem("random_mask", 1).traits)
    clipped = problem("hdr", 0).probing
    assert problem("hdr", 0, clipped).probing is not clipped


def test_turbo_keeps_a_given_guess_through_other_operators():
    draw, guess = make_draw((16, 16)), randn(1, 3, 16, 16)
    holes = ops.compose(ops.identity(draw), Holes(ops.box_mask(draw).kept, guess))
    for operator in (holes, Compressed(holes, standard_tables(draw, 50), 1)):
        y = operator(face(16).double())
        assert Problem(operator, y, 0.05, randn(1, 3, 16, 16, seed=1), 3).start.equal(guess)

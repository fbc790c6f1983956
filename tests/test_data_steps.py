"""Operators' own data steps, and the gradients that training takes through them."""

import io

import numpy as np
import pytest
import torch
from helpers import face, make_draw, randn, rms
from PIL import Image

from restore import operators as ops
from restore.files.images import to_pil
from restore.maths.filling import fill_smoothly
from restore.operators.jpeg import Compressed, standard_tables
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

"""Colourisation, demosaicing, MRI and CT."""

import numpy as np
import pytest
import torch
from commands import run_eval
from helpers import face, make_draw, preset, randn, read_records, rms
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.transform import radon

from restore import operators as ops
from restore.errors import RestoreError

TASKS = ("colorization", "demosaicing", "mri", "ct")


def blobs(side):
    """A smooth grey image that is 0 outside its inscribed circle."""
    rows, columns = torch.meshgrid(*[torch.linspace(-1, 1, side).double()] * 2, indexing="ij")
    first = (-((rows - 0.3) ** 2 + (columns + 0.1) ** 2) / 0.04).exp()
    return (first - (-((rows + 0.2) ** 2 + (columns - 0.3) ** 2) / 0.02).exp())[None, None]


@pytest.mark.parametrize("task", TASKS)
@settings(max_examples=10)
@given(size=st.tuples(st.integers(1, 17), st.integers(1, 17)))
def test_adjoint_and_normal(task, size):
    operator = preset("operator", task)(make_draw(size, (0, 1)))
    x = randn(2, operator.channels, *size)
    y = randn(*operator(x).shape, seed=1)
    assert abs((operator(x) * y).sum() - (x * operator.adjoint(y)).sum()) < 1e-9
    assert rms(operator.normal(x), operator.adjoint(operator(x))) < 1e-10
    assert operator.lift(y).shape == x.shape and operator.lift(y).isfinite().all()


@pytest.mark.parametrize("task", TASKS)
def test_solves_and_functions_agree_with_dense_ones(task):
    operator = preset("operator", task)(make_draw((5, 12)))
    x = randn(1, operator.channels, 5, 12)
    matrix = operator(torch.eye(x.numel()).to(x).view(-1, *x.shape[1:])).flatten(1).T
    values, vectors = torch.linalg.eigh(matrix.T @ matrix)
    assert values[-1] < 1.05

    r = randn(*operator(x).shape)
    exact = vectors @ (vectors.T @ matrix.T @ r.flatten() / (values + 1e-3))
    assert rms(operator.solve(r, 1e-3, 500, 1e-12).flatten(), exact) < 1e-7 * rms(exact)
    exact = vectors @ (values.cos() * (vectors.T @ x.flatten()))
    assert rms(operator.spectral(torch.cos, x, 12).flatten(), exact) < 1e-9


def test_the_mosaic_has_its_pattern_and_is_interpolated():
    colours = torch.tensor([1.0, 2, 3]).double().view(1, 3, 1, 1).expand(1, 3, 5, 6)
    operator = ops.bayer(make_draw((5, 6)), "grbg")
    assert operator(colours)[0, 0, :2, :2].tolist() == [[2, 1], [3, 2]]
    ramp = colours + torch.arange(6)
    assert rms(operator.lift(operator(ramp))[..., 1:-1, 1:-1], ramp[..., 1:-1, 1:-1]) < 1e-12


@pytest.mark.parametrize(("acceleration", "columns", "reach"), [(4, 64, 9), (8, 32, 4)])
def test_mri_keeps_its_share_of_numpys_transform(acceleration, columns, reach):
    operator, x = ops.cartesian_mri(make_draw((4, 256), (0, 1)), acceleration), randn(2, 1, 4, 256)
    kept = operator.kept
    assert kept.sum(dim=3).flatten().tolist() == [columns] * 2 and not kept[0].equal(kept[1])
    assert kept[..., range(-reach, reach + 1)].all()
    spectrum = np.fft.fft2(x.numpy(), norm="ortho") * kept.numpy()
    np.testing.assert_allclose(operator(x), np.hstack([spectrum.real, spectrum.imag]), atol=1e-12)


def test_ct_is_scikit_images_radon_transform_and_back_projection_undoes_it():
    operator, x = ops.parallel_beam(make_draw((41, 41)), 60), blobs(41)
    expected = torch.tensor(radon(x[0, 0].numpy(), -3.0 * np.arange(60), circle=False).T)
    assert rms(operator(x)[0, 0, :, :-1] / operator.gain, expected) < 0.02 * rms(expected)
    assert rms(operator.lift(operator(x)), x) < 0.005 * rms(x)


def test_cts_preconditioner_speeds_up_its_solve():
    operator = ops.parallel_beam(make_draw((32, 32)), 16)
    y = operator(face(32)[:, :1].double())
    exact, quick = operator.solve(y, 0.01, 200, 1e-9), operator.solve(y, 0.01, 4)
    operator.preconditioner = lambda c: torch.clone
    assert rms(quick, exact) < 0.7 * rms(operator.solve(y, 0.01, 4), exact)


@pytest.mark.parametrize(
    ("task", "change", "message"),
    [
        ("mri", {"acceleration": 0}, "1 or more"),
        ("ct", {"views": 2.5}, "whole number"),
        ("ct", {"views": 10**9}, "too large"),
        ("demosaicing", {"pattern": "rgb"}, "one of rggb"),
    ],
)
def test_bad_settings_are_refused(task, change, message):
    with pytest.raises(RestoreError, match=message):
        preset("operator", task, **change)(make_draw((8, 8)))


def test_ct_is_evaluated_against_back_projection(photos, tmp_path):
    line = ["task=ct", "operator.views=6", "sampler=subdaps_fast", "sampler.steps=6"]
    run_eval(photos, tmp_path / "out", *line, "dataset.limit=1")
    record = read_records(tmp_path / "out")["photo0"]
    assert record["metrics"]["psnr"] > record["input_psnr"] > 14

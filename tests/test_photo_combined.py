"""Several kinds of damage in one photo."""

import io
from fractions import Fraction

import numpy as np
import pytest
import torch
from helpers import SHAKE, randn, rms
from hypothesis import given
from hypothesis import strategies as st
from photo_files import cli, idle_restorer, stored
from PIL import Image
from scipy import ndimage
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

from restore import RestoreError
from restore.operators import LinearOperator
from restore.operators.blur import CroppingConvolution
from restore.photo import tiles
from restore.photo.blurs import disc_kernel, stated_kernel
from restore.photo.damage import Damage
from restore.photo.harms import Reduction
from restore.photo.inputs import as_photo
from restore.photo.preparation import prepare
from restore.photo.request import Request

SCENE = data.astronaut()[50:146, 170:266]


def resized(array, side):
    return np.array(Image.fromarray(array).resize((side, side), Image.BICUBIC))


def blurred(array, kernel):
    return ndimage.convolve(array, kernel[..., None] / kernel.sum())


def problem(side, **options):
    page = prepare(as_photo(resized(SCENE, side)), Request(**options))
    return page.damage.problem(page.photo.pixels, [(slice(0, side),) * 2], torch.device("cpu"))


@pytest.mark.parametrize("scale", [1.5, 2])
def test_a_small_shaken_scratched_photo_is_one_problem(restorer, scale):
    small = blurred(resized(SCENE, round(96 / scale)), SHAKE)
    scratch = np.eye(len(small), dtype=bool)
    result = restorer(small * ~scratch[..., None], kernel=SHAKE, mask=scratch, scale=scale)
    assert psnr(SCENE, result) > psnr(SCENE, resized(small, 96)) + 3


def test_a_disc_is_undone(restorer):
    photo = blurred(SCENE, disc_kernel(3))
    assert psnr(SCENE, restorer(photo, defocus=3)) > psnr(SCENE, photo) + 3


@pytest.mark.parametrize("radius", [2.5, 7.2])
def test_blurs_add_their_variances(radius):
    kernel = stated_kernel(Request(defocus=radius, blur_sigma=2))
    offsets = torch.arange(len(kernel)) - len(kernel) // 2
    variance = float((kernel.sum(dim=0) * offsets**2).sum())
    assert variance == pytest.approx(radius**2 / 4 + 1 / 12 + 4, rel=0.01)


def test_a_lone_blur_keeps_its_own_solve():
    assert type(problem(24, kernel=SHAKE)[0]) is CroppingConvolution


@pytest.mark.parametrize("mask", [None, np.eye(32)])
def test_a_blurred_reduction_is_solved_exactly_and_soon(mask):
    operator, _ = problem(32, kernel=SHAKE, scale=2, mask=mask)
    r = operator(randn(1, 3, *operator.size).float())
    exact = LinearOperator.solve(operator, r, 1e-3, 200, 1e-6)
    assert rms(operator.solve(r, 1e-3, 200, 1e-6), exact) < 1e-3 * rms(exact)
    plain = LinearOperator.solve(operator, r, 1e-3, 6)
    assert rms(operator.solve(r, 1e-3, 6), exact) < 0.7 * rms(plain, exact)


@pytest.mark.parametrize("scale", [1.1, 4 / 3, 1.5, 2.75])
def test_tiles_of_any_scale_stay_in_place(scale, monkeypatch):
    monkeypatch.setattr(tiles, "TILE", 32)
    monkeypatch.setattr(tiles, "OVERLAP", 8)
    ramp = np.add.outer(np.arange(83) + 0.5, np.arange(61) + 0.5) / 150
    result = idle_restorer()(ramp, scale=scale, kernel=np.ones((3, 4)))
    assert result.shape == (int(83 * scale), int(61 * scale))
    rows, columns = ((np.arange(side) + 0.5) / scale for side in result.shape)
    assert np.abs(150 * result - np.add.outer(rows, columns))[4:-4, 4:-4].max() < 0.15


@given(height=st.integers(1, 1500), scale=st.fractions(1, 5, max_denominator=20))
def test_tiles_are_alike_and_cover_the_result(height, scale):
    mosaic = tiles.Mosaic((height, 2), Damage((Reduction(Fraction(scale)),)))
    for window in mosaic.windows:
        assert (window[0].start * scale).denominator == 1
        mosaic.add(window, torch.ones(mosaic.tile_size))
    assert (mosaic.image - 1).abs().max() < 1e-5


def test_neither_the_kernel_nor_the_mask_is_taken_for_a_photo_or_replaced(tmp_path):
    Image.fromarray(SCENE).save(tmp_path / "a.png")
    Image.fromarray(np.eye(96, dtype=bool)).save(mask := tmp_path / "m.png")
    Image.fromarray(np.eye(3, dtype=bool)).save(kernel := tmp_path / "k.png")
    options = "--kernel", kernel, "--mask", mask, "--scale", 1.5, "--overwrite", "--force"
    assert cli(tmp_path, "-o", tmp_path / "out", *options, task=None) == 0
    assert [stored(path).shape for path in (tmp_path / "out").iterdir()] == [(144, 144, 3)]
    with pytest.raises(RestoreError, match="one of the inputs"):
        cli(tmp_path / "a.png", "-o", mask, *options, task=None)


def test_a_small_shaken_scratched_noisy_jpeg_is_one_problem(restorer):
    small, scratch = blurred(resized(SCENE, 48), SHAKE), np.eye(48, dtype=bool)
    noisy = (small + 5 * randn(48, 48, 3).numpy()).clip(0, 255).astype(np.uint8)
    Image.fromarray(noisy * ~scratch[..., None]).save(file := io.BytesIO(), "JPEG", quality=90)
    result = restorer(Image.open(file), kernel=SHAKE, mask=scratch, scale=2)
    assert psnr(SCENE, np.array(result)) > psnr(SCENE, resized(noisy, 96)) + 1

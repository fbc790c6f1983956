"""JPEG files, restored through their own tables."""

import io

import numpy as np
import pytest
import torch
from helpers import SHAKE, config, make_draw, preset, randn, rms
from photo_files import camera_exif
from PIL import Image
from scipy import ndimage
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

from restore import RestoreError, Restorer
from restore.files.photo import upright
from restore.photo import tiles
from restore.photo.compression import Compression
from restore.photo.inputs import as_photo
from restore.photo.preparation import prepare
from restore.photo.request import Request
from restore.samplers import Sampler

SCENE = (data.astronaut()[180:255, 110:195] * 0.7 + 40).astype(np.uint8)
WHOLE = slice(0, 72), slice(0, 80)
CPU = torch.device("cpu")


def jpeg(array=SCENE, quality=15, mode="RGB", **options):
    image = Image.fromarray(array).convert(mode)
    image.save(file := io.BytesIO(), "JPEG", quality=quality, **options)
    return Image.open(file)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
def test_each_tiles_operator_makes_what_the_file_holds(orientation, subsampling, monkeypatch):
    monkeypatch.setattr(tiles, "TILE", 32)
    monkeypatch.setattr(tiles, "OVERLAP", 16)
    photo = as_photo(jpeg(quality=40, subsampling=subsampling, exif=camera_exif(orientation)))
    truth = as_photo(upright(SCENE, orientation)).pixels
    damage = prepare(photo, Request("jpeg")).damage
    windows = tiles.Mosaic(truth.shape[1:], damage).windows
    assert len(windows) > 1
    operator, y = damage.problem(photo.pixels, windows, CPU)
    truths = torch.stack([truth[:, rows, columns] for rows, columns in windows])
    inner = ..., slice(13, -13), slice(13, -13)  # A tile may cut its outermost blocks.
    assert rms(operator(truths)[inner], y[inner]) < 0.35 * rms(truths[inner], y[inner])


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_compression_is_undone(restorer, mode):
    photo, truth = jpeg(mode=mode), np.array(Image.fromarray(SCENE).convert(mode))
    assert psnr(truth, np.array(restorer(photo, "jpeg"))) > psnr(truth, np.array(photo)) + 0.6


def test_a_zero_shot_sampler_undoes_it_too():
    result = Restorer("subdaps_fast", device="cpu")(photo := jpeg(), "jpeg")
    assert psnr(SCENE, np.array(result)) > psnr(SCENE, np.array(photo)) + 0.3


def test_denoising_with_a_files_tables_beats_denoising_without(restorer, monkeypatch):
    monkeypatch.setattr("restore.photo.compression.find_traces", lambda *_: None)
    photo = jpeg((SCENE + 4 * randn(*SCENE.shape).numpy()).astype(np.uint8), 50)
    as_file, as_pixels = (
        np.array(restorer(photo, "denoising")),
        restorer(np.array(photo), "denoising"),
    )
    assert psnr(SCENE, as_file) > psnr(SCENE, as_pixels) + 0.3
    assert np.array_equal(restorer(photo, "denoising", noise=0), photo)


def test_ripples_that_the_decoder_cut_off_at_white_are_put_back():
    truth = np.uint8(SCENE[..., 1] > 128) * 255
    photo = as_photo(jpeg(truth, 60, "L"))
    operator, y = prepare(photo, Request("jpeg")).damage.problem(photo.pixels, [WHOLE], CPU)
    held = operator(as_photo(truth[WHOLE]).pixels[None])
    assert rms(y, held) < 0.7 * rms(photo.pixels[:, :72, :80], held)


def test_a_linear_sampler_still_takes_jpeg_files():
    class Linear(Sampler):
        linear_only = True

        def __call__(self, run):
            return run.operator.as_linear().adjoint(run.y)

    restorer, photo = Restorer(Linear(), "compact", "cpu"), jpeg()
    assert np.array_equal(restorer(photo, "denoising"), photo)
    with pytest.raises(RestoreError, match="not linear"):
        restorer(photo, "jpeg")


@pytest.mark.parametrize("quality", [5, 50, 90, 100])
def test_tables_are_believed_for_any_quality_and_beside_clipping(quality):
    for scene in (SCENE, np.uint8(SCENE > 128) * 255, np.zeros((1, 1, 3), np.uint8)):
        assert Compression.of(as_photo(jpeg(scene, quality)))


def test_pictures_without_true_tables_are_refused(restorer):
    (shrunk := jpeg()).thumbnail((60, 60))
    for picture in (SCENE, jpeg(mode="CMYK"), shrunk):
        with pytest.raises(RestoreError, match="use --task denoising"):
            restorer(picture, "jpeg")


def test_a_small_shaken_scratched_jpeg_is_one_problem(restorer):
    truth, scratch = SCENE[:72, :72], np.eye(48, dtype=bool)
    small = np.array(Image.fromarray(truth).resize((48, 48), Image.BICUBIC))
    shaken = ndimage.convolve(small, SHAKE[..., None] / SHAKE.sum())
    photo = jpeg(np.where(scratch[..., None], 200, shaken).astype(np.uint8), 80)
    result = np.array(restorer(photo, kernel=SHAKE, mask=scratch, scale=1.5))
    plain = np.array(Image.fromarray(shaken).resize((72, 72), Image.BICUBIC))
    assert psnr(truth, result) > psnr(truth, plain) + 1


def test_evals_task_compresses_without_noise():
    assert config("eval", "task=jpeg")["noise"]["sigma"] == 0
    truth = as_photo(SCENE).pixels[None].double()
    ours = preset("operator", "jpeg")(make_draw(SCENE.shape[:2]))(truth)
    assert rms(ours, truth) == pytest.approx(
        rms(as_photo(jpeg(quality=10)).pixels, truth), rel=0.06
    )

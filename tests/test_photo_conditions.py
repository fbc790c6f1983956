"""What real photos bring besides the stated damage: unknown noise, JPEG, bright lights, cut-outs."""

import io

import numpy as np
import pytest
import torch
from helpers import SHAKE, face, randn
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

from restore.files.formats.pillow import to_photo
from restore.files.photo import Photo
from restore.photo.inputs import as_photo
from restore.photo.noise_level import measure_noise
from restore.photo.preparation import prepare, sigma_per_noise
from restore.photo.request import Request

SCENE = data.astronaut()[40:168, 160:288]


def recorded(light, sigma=2.0, correlation=0.0):
    """`light` with noise of `sigma` levels, in 8 bits."""
    noise = ndimage.gaussian_filter(randn(*light.shape).numpy(), correlation, axes=(0, 1))
    return (light + noise * (sigma / noise.std())).round().clip(0, 255).astype(np.uint8)


def shaken(scene):
    return ndimage.convolve(scene.astype(float), SHAKE[..., None] / SHAKE.sum())


def defocused(scene, sigma):
    return ndimage.gaussian_filter(scene.astype(float), sigma, axes=(0, 1))


def jpeg(array, quality):
    Image.fromarray(array).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(file))


def page(paper):
    image = Image.new("RGB", (160, 160), (paper,) * 3)
    ImageDraw.Draw(image).text((2, 2), "Grumpy wizards make toxic\n" * 10, "black", font_size=13)
    return image


@pytest.mark.parametrize("options", [{"task": "denoising"}, {"kernel": SHAKE}, {"scale": 2}])
@pytest.mark.parametrize("sigma", [0.03, 0.15])
@pytest.mark.parametrize("gain", [0.6, 1.5])
def test_white_noise_is_measured_also_beside_clipped_areas(options, sigma, gain):
    smooth = torch.tensor(ndimage.gaussian_filter(face(192)[0].numpy(), (0, 1, 1)))
    noisy = (gain * smooth + sigma * randn(3, 192, 192).float()).clamp(-1, 1)
    noisy[:, :30] = -1
    assert prepare(Photo(noisy), Request(**options)).sigma == pytest.approx(sigma, rel=0.1)


@pytest.mark.parametrize("paper", [255, 235])
@pytest.mark.parametrize("sigma", [0, 5])
def test_letters_are_not_taken_for_noise(paper, sigma):
    scan = Image.fromarray(recorded(np.array(page(paper)), sigma))
    photo = to_photo(scan)
    estimate = measure_noise(photo.pixels).with_compression * sigma_per_noise(photo) / 2 * 127.5
    assert 0.7 * sigma <= estimate <= 1.3 * sigma + 0.1


@pytest.mark.parametrize("channels", [slice(3), 0])
def test_shaken_small_print_is_not_taken_for_noise(channels):
    path = np.zeros((15, 15))
    path[np.arange(15), np.arange(15) ** 2 // 14] = 1 / 15
    scan = recorded(ndimage.convolve(np.array(page(235), float), path[..., None])[..., channels], 3)
    assert 2.5 < 255 * prepare(as_photo(scan), Request(kernel=path)).noise < 5


@pytest.mark.parametrize("ink", [0, 60])
def test_the_edges_of_a_drawing_are_not_taken_for_noise(restorer, ink):
    blocks = np.random.default_rng(0).random((8, 8)) < 0.5
    drawing = np.where(np.kron(blocks, np.ones((5, 5))), ink, 255 - ink).astype(np.uint8)
    assert np.abs(restorer(drawing, "denoising") - drawing.astype(float)).mean() < 1


@pytest.mark.parametrize(("quality", "correlation"), [(75, 0), (90, 0), (None, 0.7)])
def test_jpeg_and_a_cameras_noise_are_not_sharpened(restorer, quality, correlation):
    photo = recorded(defocused(SCENE, 1.5), 3, correlation)
    photo = jpeg(photo, quality) if quality else photo
    assert psnr(SCENE, restorer(photo, blur_sigma=1.5)) > psnr(SCENE, photo) + 1


def scratched(mask, **options):
    """A file, and the scene in it before white scratches."""
    scene = data.coffee()[200:264, 60:124]
    image = Image.fromarray(np.where(mask[..., None], 255, scene).astype(np.uint8))
    image.save(file := io.BytesIO(), "JPEG", quality=95, **options)
    return Image.open(file), scene


SCRATCH = np.abs(np.subtract(*np.indices((64, 64)))) < 2


@pytest.mark.parametrize("subsampling", ["4:2:0", "4:2:2"])
def test_a_scratch_in_a_jpeg_leaves_no_tinted_line(restorer, subsampling, monkeypatch):
    photo, scene = scratched(SCRATCH, subsampling=subsampling)
    near = ndimage.binary_dilation(SCRATCH, iterations=3)
    as_file = np.array(restorer(photo, mask=SCRATCH))
    as_pixels = restorer(np.array(photo), mask=SCRATCH)
    monkeypatch.setattr("restore.photo.compression.find_traces", lambda *_: None)
    unaware = restorer(np.array(photo), mask=SCRATCH)
    for result in (as_file, as_pixels):
        assert psnr(scene[near], result[near]) > psnr(scene[near], unaware[near]) + 2


def test_a_jpegs_rim_is_kept_when_its_colour_is_exact_or_there_is_no_noise(restorer):
    photo, _ = scratched(SCRATCH, subsampling="4:4:4")
    assert np.array_equal(restorer(photo, mask=SCRATCH), restorer(np.array(photo), mask=SCRATCH))
    photo, _ = scratched(SCRATCH)
    result = np.array(restorer(photo, mask=SCRATCH, noise=0))
    assert (result[~SCRATCH] == np.array(photo)[~SCRATCH]).all()


def test_a_jpeg_keeps_its_colour_where_every_pixel_is_beside_a_hole(restorer):
    photo, _ = scratched(np.zeros((64, 64), bool))
    odd_rows = np.indices((64, 64))[0] % 2 == 1
    assert np.array_equal(restorer(photo, mask=odd_rows), restorer(np.array(photo), mask=odd_rows))


@pytest.mark.parametrize(
    "options", [{"kernel": SHAKE}, {"task": "gamma_blur", "kernel": SHAKE}, {"scale": 2}]
)
def test_invisible_pixels_do_not_affect_visible_ones(restorer, options):
    def restored(unseen_colour):
        cut_out = np.dstack(
            [recorded(shaken(SCENE))[32:80, 32:80], np.full((48, 48), 255, np.uint8)]
        )
        cut_out[np.hypot(*(np.indices((48, 48)) - 24)) > 18] = (*unseen_colour, 0)
        return np.array(restorer(Image.fromarray(cut_out), **options))

    black, red = restored((0, 0, 0)), restored((255, 0, 0))
    shown = black[..., 3] > 0
    assert (black[shown] == red[shown]).all()

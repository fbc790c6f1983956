"""The estimate of the noise, and what is done about it."""

import io

import numpy as np
import pytest
import torch
from helpers import randn
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

from restore import Restorer
from restore.photo.inputs import as_photo
from restore.photo.noise_level import measure_noise
from restore.photo.preparation import prepare
from restore.photo.request import Request
from train.cameras import processed_noise


def reduced(photo, factor=2):
    """It has less noise of its own."""
    return np.array(Image.fromarray(photo).reduce(factor))


SCENE = reduced(data.astronaut())[8:136, 64:192]
TEXTURES = {
    "fur": data.chelsea()[150:278, 20:148],
    "grass": np.dstack([reduced(data.grass())[:128, :128] * tint for tint in (0.6, 0.9, 0.4)]),
    "gravel": reduced(data.gravel())[:128, :128],
}


def noisy(scene, levels):
    return (scene + levels * randn(*scene.shape).numpy()).round().clip(0, 255).astype(np.uint8)


def jpeg(array, quality):
    Image.fromarray(array).save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def prepared(picture, task="denoising", **options):
    return prepare(as_photo(picture), Request(task, **options), knows_jpeg=True)


def found(picture, *task, **options):
    """In levels of 255."""
    return 255 * prepared(picture, *task, **options).noise


@given(st.floats(3, 40), st.booleans(), st.integers(0, 32), st.integers(0, 3))
def test_white_noise_of_any_strength_is_measured(levels, grey, crop, turns):
    scene = np.rot90(SCENE[crop:, :, 1] if grey else SCENE[crop:], turns)
    level = measure_noise(as_photo(noisy(scene, levels)).pixels).level
    assert 127.5 * level == pytest.approx(levels, rel=0.15 if grey else 0.08)


@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 0.99))
def test_any_size_and_mask_gives_a_level_that_hidden_pixels_do_not_change(height, width, share):
    pixels = as_photo(noisy(SCENE[:height, :width], 5)).pixels
    unknown = torch.from_numpy(np.random.default_rng(0).random((height, width)) < share)
    noise = measure_noise(pixels, unknown)
    assert np.isfinite(noise).all()
    assert noise == measure_noise(pixels.masked_fill(unknown, 1), unknown)


def test_noise_is_measured_between_scattered_holes():
    unknown = torch.from_numpy(np.random.default_rng(0).random((128, 128)) < 0.3)
    level = measure_noise(as_photo(noisy(SCENE, 10)).pixels, unknown).level
    assert 127.5 * level == pytest.approx(10, rel=0.25)


@pytest.mark.parametrize("name", TEXTURES)
def test_texture_is_not_taken_for_noise(restorer, name):
    truth = noisy(TEXTURES[name], 0)
    assert prepared(truth).harmless
    photo = noisy(truth, 2.5)
    assert psnr(truth, restorer(photo, "denoising")) > psnr(truth, photo) - 0.1


@pytest.mark.parametrize("tone", [0, 128, 255])
@pytest.mark.parametrize("quality", [None, 90])
def test_a_plain_frame_does_not_hide_the_noise(tone, quality):
    photo = noisy(SCENE, 12)
    framed = np.pad(photo, ((37, 37), (37, 37), (0, 0)), constant_values=tone)
    assert found(jpeg(framed, quality) if quality else framed) == pytest.approx(12, rel=0.2)


def test_a_cameras_smoothed_noise_is_removed_from_its_jpeg(restorer):
    truth = noisy(ndimage.gaussian_filter(SCENE / 1, (1.2, 1.2, 0)), 0)[16:112, 16:112]
    gains = []
    for seed in range(3):
        noise = processed_noise(as_photo(truth).pixels[None], False, np.random.default_rng(seed))
        photo = jpeg(noisy(truth + 8 * noise[0].permute(1, 2, 0).numpy(), 0), 85)
        denoised, deblocked = (np.array(restorer(photo, task)) for task in ("denoising", "jpeg"))
        gains.append(psnr(truth, denoised) - psnr(truth, deblocked))
    assert min(gains) > -0.1 and np.mean(gains) > 1


def test_a_noisy_jpeg_is_enlarged_better_than_by_interpolation(restorer):
    photo = jpeg(noisy(reduced(SCENE), 10), 90)
    assert 5 < found(photo, "", scale=2) < 12
    plain = psnr(SCENE, np.array(photo.resize((128, 128), Image.BICUBIC)))
    assert psnr(SCENE, np.array(restorer(photo, scale=2))) > plain + 1


@pytest.mark.parametrize("quality", [10, 40, 75])
def test_compression_is_not_taken_for_noise(quality):
    page = prepared(jpeg(SCENE, quality))
    assert page.sigma == 0 and not page.harmless


def test_a_sampler_that_knows_nothing_of_jpeg_still_smooths_its_blocks():
    truth = SCENE[32:96, 32:96]
    result = Restorer("subdaps_fast", device="cpu")(photo := jpeg(truth, 10), "denoising")
    assert psnr(truth, np.array(result)) > psnr(truth, np.array(photo)) + 0.4


def test_denoising_is_as_good_as_one_call_of_a_plain_denoiser(restorer):
    truth, photo = SCENE[32:96, 32:96], noisy(SCENE[32:96, 32:96], 25)
    denoiser = Restorer("subdaps_fast", device="cpu").engine.denoiser
    with torch.no_grad():
        once = denoiser(as_photo(photo).pixels[None], 25 / 127.5, 1).image[0].permute(1, 2, 0)
    once = noisy(127.5 * once.numpy() + 127.5, 0)
    assert psnr(truth, restorer(photo, "denoising")) > psnr(truth, once) - 0.1


def test_a_good_photo_is_left_alone(restorer):
    soft = ndimage.gaussian_filter(SCENE * 257.0, (1, 1, 0))
    deep = (soft + 20 * randn(*soft.shape).numpy()).clip(0, 65535).astype(np.uint16)
    for photo in (SCENE, SCENE[..., 0], jpeg(SCENE, 98), deep):
        assert prepared(photo).harmless
        assert np.array_equal(restorer(photo, "denoising"), photo)
    assert not prepared(SCENE, noise=0.004).harmless
    assert not prepared(SCENE, "", mask=np.eye(128)).harmless


@pytest.mark.parametrize("sampler", ["subdaps_turbo", "subdaps_fast"])
def test_clipped_noise_does_not_dull_black_white_or_strong_colours(sampler):
    truth = np.uint8([[[0, 0, 0], [255, 255, 255]], [[255, 0, 0], [0, 247, 8]]])
    truth = truth.repeat(24, axis=0).repeat(24, axis=1)
    result = Restorer(sampler, device="cpu")(noisy(truth, 25), "denoising", noise=25 / 255)
    assert np.abs(result - truth.astype(float)).mean() < 4  # Clipping's own bias is 9 levels.

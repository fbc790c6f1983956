"""Photos of more than 8 bits lose nothing to limits that were made for 8."""

import numpy as np
import pytest
from helpers import randn
from photo_files import idle_restorer, png, speckle, stored
from PIL import Image
from scipy import ndimage
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

from restore.photo.batch import restore_files
from restore.photo.cli import parser

SCENE = data.astronaut()[70:118, 190:238] / 255


def recorded(light, noise):
    return (light + noise * randn(*light.shape).numpy()).round().clip(0, 65535).astype(np.uint16)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_dark_scan_is_denoised_and_keeps_its_levels(tmp_path, channels):
    truth = recorded(1000 * SCENE[..., :channels] + 50, 0)
    (tmp_path / "a.png").write_bytes(png(noisy := recorded(truth, 30)))
    words = [tmp_path / "a.png", "-o", tmp_path / "b.png", "--task", "denoising", "--device", "cpu"]
    assert restore_files(parser().parse_args(map(str, words))) == 0
    result = stored(tmp_path / "b.png")
    assert len(np.unique(result)) > 500
    assert psnr(truth, result) > psnr(truth, noisy) + 2


@pytest.mark.parametrize("black", [0, 40_000])
def test_a_faint_array_is_deblurred_as_well_as_a_bright_one(restorer, black):
    def gain(contrast, black):
        truth = recorded(contrast * SCENE + black, 0)
        blurred = recorded(ndimage.gaussian_filter(truth / 1, (1, 1, 0)), contrast / 200)
        return psnr(truth, restorer(blurred, blur_sigma=1)) - psnr(truth, blurred)

    assert gain(1000, black) > gain(65535, 0) - 1 > 2


def test_a_star_may_sharpen_far_beyond_the_range_of_its_blur(restorer):
    sky, streak = np.full((32, 32), 100.0), np.eye(9) / 9
    sky[16, 16] = 9000
    result = restorer(recorded(ndimage.convolve(sky, streak), 2), kernel=streak)
    assert int(result[16, 16]) == pytest.approx(9000, rel=0.3)


def test_noise_below_an_8_bit_level_is_not_overestimated(restorer):
    truth = recorded(65535 * ndimage.gaussian_filter(SCENE, (1, 1, 0)), 0)
    noisy = recorded(truth, 10)
    assert psnr(truth, restorer(noisy, "denoising", noise=10 / 65535)) > psnr(truth, noisy) - 0.1


def test_noise_that_passes_black_and_white_is_removed_too(restorer):
    truth = (2 * SCENE - 0.5).clip(0, 1)
    noisy = truth + 0.1 * randn(*truth.shape).numpy()
    assert psnr(truth, restorer(noisy, "denoising")) > 27


@pytest.mark.parametrize("kind", [np.uint16, np.int32, np.float32])
def test_a_deep_pil_image_comes_back_as_deep(kind):
    values = speckle(1, np.float32 if kind is np.float32 else np.uint16)[..., 0].astype(kind)
    result = idle_restorer()(Image.fromarray(values), "denoising")
    assert result.mode == Image.fromarray(values).mode
    np.testing.assert_allclose(result, values, atol=1e-6)


@pytest.mark.parametrize("options", [{"task": "denoising"}, {"blur_sigma": 0.5}])
def test_a_hot_pixel_stays_and_costs_the_others_nothing(restorer, options):
    truth = recorded(1000 * SCENE + 50, 0)
    plain = restorer(noisy := recorded(truth, 30), **options)
    noisy[3, 20] = 60_000
    result = restorer(noisy, **options)
    assert (result[3, 20] == 60_000).all()
    assert psnr(truth[8:], result[8:]) > psnr(truth[8:], plain[8:]) - 0.2

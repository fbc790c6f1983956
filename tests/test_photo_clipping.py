"""Photos with clipped areas: overexposed ones that are deblurred, and the task hdr."""

import io

import numpy as np
import pytest
import torch
from helpers import SHAKE, randn
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

from restore import Restorer
from restore.config.named import Method
from restore.config.presets import Situation
from restore.photo.blurs import disc_kernel
from restore.photo.damage import first_guess
from restore.photo.inputs import as_photo
from restore.photo.overexposure import _boxes
from restore.photo.plateaus import CLIP, deepened
from restore.photo.preparation import prepare
from restore.photo.request import Request

SCENE = data.astronaut()[50:146, 170:266].astype(float)
WINDOW, LAMP = np.s_[30:66, 30:66], np.s_[46:49, 46:49]


def as_bytes(light):
    return light.round().clip(0, 255).astype(np.uint8)


def lit(where, brightness):
    scene = SCENE * 0.5
    scene[where] = brightness
    return scene


def taken(scene, kernel, gamma=1):
    light = ndimage.convolve((scene / 255) ** gamma, kernel[..., None] / kernel.sum())
    return as_bytes(255 * light ** (1 / gamma) + randn(*scene.shape).numpy())


def jpeg(array):
    Image.fromarray(array).save(file := io.BytesIO(), "JPEG", quality=85)
    return Image.open(file)


def page():
    image = Image.new("RGB", (96, 96), "white")
    ImageDraw.Draw(image).text((20, 20), "Grumpy wizards\n" * 3, "black", font_size=14)
    return np.array(image)


@pytest.mark.parametrize(
    ("kernel", "task", "stored"),
    [(disc_kernel(4), None, np.array), (SHAKE, None, jpeg), (SHAKE, "gamma_blur", np.array)],
)
def test_a_bright_window_spreads_no_stripes(restorer, kernel, task, stored):
    scene = lit(WINDOW, 500)
    photo = taken(scene, kernel, 2.2 if task else 1)
    result = np.array(restorer(stored(photo), task, kernel=kernel, noise=0.004))
    assert psnr(as_bytes(scene), result) > psnr(as_bytes(scene), photo) + 5
    assert result[34:62, 34:62].min() > 235


@pytest.mark.parametrize("scale", [1, 2])
def test_a_lamps_trail_becomes_a_lamp_without_stripes(restorer, scale):
    scene, around = lit(LAMP, 4000), np.zeros((96, 96), bool)
    around[28:68, 28:68], around[41:54, 41:54] = True, False
    truth, photo = as_bytes(scene), taken(scene, SHAKE)
    result = Image.fromarray(restorer(photo, kernel=SHAKE, scale=scale)).reduce(scale)
    result = np.array(result)
    assert psnr(truth[around], result[around]) > psnr(truth[around], photo[around]) + 3
    assert result[47, 47].min() > 235
    assert (result > 235).sum() < (photo == 255).sum() / 2


def measurement(photo, **options):
    ready = prepare(as_photo(photo), Request(kernel=SHAKE, noise=0.004, **options))
    whole = [(slice(0, len(photo)),) * 2]
    guess = first_guess(ready.photo.pixels, ready.omissions.unknown)
    return ready.damage.problem(guess, whole, torch.device("cpu"))[1][0]


def test_only_the_surroundings_of_what_was_brighter_than_white_change():
    photo = taken(lit(LAMP, 4000), SHAKE)
    change = (measurement(photo) - as_photo(photo).pixels).abs()
    assert change.max() > 0.5
    change[:, 32:64, 32:64] = 0
    assert change.max() < 1e-5
    photo = taken(page(), SHAKE)
    assert (measurement(photo) - as_photo(photo).pixels).square().mean().sqrt() < 0.01


def test_a_hole_beside_a_lamp_does_not_affect_it():
    hole = np.zeros((96, 96), bool)
    hole[40:44, 40:60] = True
    photo = taken(lit(LAMP, 4000), SHAKE)
    black, white = (measurement(np.where(hole[..., None], v, photo), mask=hole) for v in (0, 255))
    assert (black - white).abs().max() < 0.02


@given(seed=st.integers(0, 999), share=st.floats(0, 0.3))
def test_boxes_cover_each_marked_pixel_once(seed, share):
    marked = torch.tensor(np.random.default_rng(seed).random((9, 14)) < share)
    counts = torch.zeros(9, 14)
    for box in _boxes(marked):
        counts[box] += 1
    assert counts.max() <= 1
    assert counts[marked].all()


def doubled(scene):
    return as_bytes(2.0 * scene - 127.5)


@pytest.mark.parametrize("sampler", ["subdaps_turbo", "subdaps_fast"])
def test_hdr_keeps_paper_white_and_a_strong_colour_strong(sampler):
    restorer = Restorer(sampler, device="cpu")
    assert np.median(restorer(doubled(page()), "hdr")) > 250
    yellow = as_bytes(SCENE[:64, :64] * [0.4, 0.4, 0.05] + [80, 80, 0])
    assert abs(restorer(doubled(yellow), "hdr")[..., 2].mean() - yellow[..., 2].mean()) < 8


def test_hdr_leaves_a_slope_that_passes_gently_through_the_clip():
    slope = torch.linspace(-0.7, 0.7, 200).expand(3, 50, -1)
    assert (deepened(slope.clone()) - slope).abs().max() < 0.02


@given(seed=st.integers(0, 999), side=st.integers(1, 12))
def test_hdr_moves_only_what_was_clipped_and_only_outwards(seed, side):
    before = torch.tensor(np.random.default_rng(seed).uniform(-1, 1, (3, side, 9))).float()
    after = deepened(before.clone())
    assert torch.equal(after[before.abs() <= CLIP], before[before.abs() <= CLIP])
    assert ((after - before) * before.sign()).min() > -1e-6
    assert after.abs().max() <= 1


def test_only_eval_makes_the_authors_restart_error():
    assert Method("subdaps_pp").sampler("hdr").max_restart_error == 0.02
    for_eval = Situation(task="hdr", command="eval").make("sampler", "subdaps_pp")
    assert for_eval.max_restart_error == 1

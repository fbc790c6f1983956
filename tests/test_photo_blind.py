"""Finding a photo's blur, refusing a wrong one, and saving kernels."""

import re

import numpy as np
import pytest
import torch
from helpers import SHAKE, randn, rms
from hypothesis import given, settings
from hypothesis import strategies as st
from photo_files import Unchanged, add_tiff_page, cli, speckle
from PIL import Image
from scipy import ndimage, signal
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

from restore import RestoreError, diagnose, restore_image
from restore.photo.batch import restore_files
from restore.photo.blind.estimate import estimate_blur
from restore.photo.blind.lenses import Spectrum
from restore.photo.blind.patterned import patterned
from restore.photo.blind.sample import Sample
from restore.photo.blind.shapes import centred, reduced, width_of
from restore.photo.blurs import disc_kernel, soft_kernel
from restore.photo.cli import parser
from restore.photo.patterns import read_kernel

SCENE = np.array(Image.fromarray(data.camera()[40:340, 120:420]).resize((128, 128))) * 0.85


def hook():
    """A curved path whose centre of mass is its middle pixel."""
    time, offsets = np.linspace(-1, 1, 100)[:, None], np.arange(-7, 8)
    rows, columns = 5 * (time**2 - 1 / 3), 5 * time
    kernel = np.exp(-2 * (offsets - rows) ** 2).T @ np.exp(-2 * (offsets - columns) ** 2)
    return kernel / kernel.sum()


def shaken(scene, kernel=None):
    light = (
        ndimage.convolve(scene, hook() if kernel is None else kernel)
        + 1.5 * randn(*scene.shape).numpy()
    )
    return light.round().clip(0, 255).astype(np.uint8)


def likeness(kernel, truth):
    """1 for the same shape, wherever it lies."""
    return signal.correlate(kernel, truth).max() / (np.linalg.norm(kernel) * np.linalg.norm(truth))


def test_an_unknown_shake_is_undone(restorer):
    photo, truth = shaken(SCENE), SCENE.astype(np.uint8)
    assert psnr(truth, restorer(photo, kernel="auto")) > psnr(truth, photo) + 3


def test_a_clear_shake_is_found_unasked(restorer):
    findings = restorer.diagnose(shaken(SCENE))
    assert likeness(findings.kernel, hook()) > 0.9
    assert "a shake of" in str(findings)


def test_a_soft_background_is_no_fault(restorer):
    subject = np.hypot(*np.ogrid[-50:78, -64:64]) < 28
    photo = np.where(subject, SCENE, ndimage.convolve(SCENE, disc_kernel(5))).astype(np.uint8)
    assert restorer.diagnose(photo).kernel is None


def test_soft_bands_show_no_blur(restorer):
    bands = np.repeat(SCENE[:, 60:61], 128, axis=1)
    assert restorer.diagnose(shaken(bands, soft_kernel(3))).kernel is None


@pytest.mark.parametrize("period", [13, 20, 31])
def test_tiles_are_a_pattern_and_a_shake_is_none(period):
    rows, columns = np.indices((192, 192)) % period < 3
    tiles = shaken(80 + 60 * (rows | columns), soft_kernel(1.5))
    samples = [
        Sample.of(torch.from_numpy(x)[None] / 127.5 - 1, None) for x in (tiles, shaken(SCENE))
    ]
    assert [patterned(sample) for sample in samples] == [True, False]


def test_defocus_is_found_unasked(restorer):
    assert restorer.diagnose(shaken(SCENE, disc_kernel(4))).blur.startswith("defocus of radius")


@settings(max_examples=8)
@given(disc=st.booleans(), share=st.floats(0, 1))
def test_a_lens_is_fitted_to_a_tenth(disc, share):
    size = 3 + 6 * share if disc else 1.5 + 1.5 * share
    photo = shaken(
        data.camera()[64:320, 128:384] * 0.9, (disc_kernel if disc else soft_kernel)(size)
    )
    sample = Sample.of(torch.from_numpy(photo)[None] / 127.5 - 1, None)
    assert Spectrum(sample, 0.012).best_lens(disc)[0].size == pytest.approx(size, rel=0.1)


@pytest.mark.parametrize(
    ("kernel", "stated", "advice"),
    [
        (soft_kernel(2), {"blur_sigma": 2.7}, r"use --blur-sigma (1\.[89]|2\.[012])"),
        (np.ones((1, 1)), {"blur_sigma": 1}, "leave the blur out"),
        (hook(), {"kernel": hook()[::-1, ::-1]}, "use --kernel auto"),
    ],
    ids=["too strong", "absent", "turned"],
)
def test_a_contradicted_blur_is_refused_unless_forced(restorer, kernel, stated, advice):
    photo = shaken(SCENE, kernel)
    with pytest.raises(RestoreError, match=advice):
        restorer(photo, **stated)
    assert restorer.diagnose(photo, **stated, force=True).kernel is not None


def test_a_photo_is_refused_as_a_kernel_also_beside_a_light(restorer):
    scene = SCENE.copy()
    scene[20::40, 20::40] = scene[50:74, 50:74] = 255
    with pytest.raises(RestoreError, match="does not have the stated blur"):
        restorer.diagnose(scene.astype(np.uint8), kernel=SCENE[::4, ::4])


@pytest.mark.parametrize(
    ("kernel", "stated"),
    [
        (hook(), hook() - 1e-4 * (hook() == hook().min())),
        (disc_kernel(3), disc_kernel(3)),
        (soft_kernel(2), soft_kernel(1.3)),
    ],
    ids=["shake", "disc", "too weak"],
)
def test_a_possible_blur_is_accepted(restorer, kernel, stated):
    assert restorer.diagnose(shaken(SCENE, kernel), kernel=stated).blur == "the stated blur"


@given(factor=st.floats(1, 2.5))
def test_a_reduced_kernel_keeps_its_proportions(factor):
    kernel = torch.from_numpy(hook()).float()
    assert width_of(reduced(kernel, factor)) == pytest.approx(width_of(kernel) / factor, rel=0.1)


def test_a_sharp_photo_is_unharmed(restorer):
    photo = SCENE[:96, :96].astype(np.uint8)
    assert psnr(photo, restorer(photo, kernel="auto")) > 38
    assert "no blur found" in str(restorer.diagnose(photo[:48, :48], kernel="auto"))


def test_a_shake_is_found_in_a_scratched_jpeg_with_lights_and_is_saved(tmp_path):
    scene, scratch = SCENE.copy(), np.eye(128, dtype=bool)
    scene[20:25, 100:105] = scene[100:105, 20:25] = 6000
    Image.fromarray(shaken(scene) * ~scratch).save(photo := tmp_path / "a.jpg", quality=85)
    Image.fromarray(scratch).save(mask := tmp_path / "m.png")
    options = "--kernel", "auto", "--mask", mask, "--save-kernel", tmp_path / "k.png"
    assert cli(photo, "-o", tmp_path / "b.png", *options, task=None) == 0
    assert likeness(read_kernel(tmp_path / "k.png").numpy(), hook()) > 0.8


@pytest.mark.parametrize("value", [-1, 0.2, 1])
def test_a_blank_photo_has_no_shake(value):
    blank = Sample.of(torch.full((3, 40, 45), float(value)), None)
    assert estimate_blur(blank, 0.01, asked=True) is None


def test_the_sample_has_edges_in_all_directions_and_no_burnt_lights():
    pixels = torch.zeros(1, 100, 500)
    pixels[:, ::6, :100] = 0.9
    pixels[:, 10:90, 200:280] = 0.3 * randn(80, 80).sign()
    pixels[:, 10:90, 400:480] = randn(80, 80).sign()
    part = Sample.of(pixels, None).best_part(96).brightness
    assert part.shape == (96, 96)
    assert (part.abs() == 0.3).sum() > 0.9 * 80**2


@given(height=st.integers(1, 12), width=st.integers(1, 12), seed=st.integers(0, 99))
def test_centring_keeps_the_shape_and_the_pictures_place(height, width, seed):
    kernel = randn(height, width, seed=seed).float() ** 4
    moved = centred(kernel, 0, 20)
    assert rms(moved[moved > 0], kernel.flatten() / kernel.sum()) < 1e-6
    assert np.abs(ndimage.center_of_mass(moved.numpy()) - np.array(moved.shape) // 2).max() < 0.501


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    for name in ("a.png", "a.jpg", "b.png"):
        Image.fromarray(speckle()).save(tmp_path / "in" / name)
    np.save("k.npy", SHAKE)
    return tmp_path


def test_saved_kernels_are_read_again_and_replaced_only_when_asked(folder):
    words = "in", "-o", "out", "--kernel", "k.npy", "--save-kernel", "kernels"
    assert cli(*words, task=None) == 0
    assert rms(read_kernel("kernels/b.png"), read_kernel(SHAKE)) < 1e-5
    assert cli("in", "-o", "again", "--kernel", "kernels", task=None) == 0
    assert (cli(*words, task=None), Unchanged.calls) == (0, 0)
    (folder / "kernels" / "b.png").write_text("precious")
    assert cli(*words, task=None) == 1
    assert (folder / "kernels" / "b.png").read_text() == "precious"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("in --kernel auto --save-kernel k.png", "Give --save-kernel a folder"),
        ("in --kernel auto --save-kernel out", "both a result and a kernel"),
        ("in/b.png --kernel auto --save-kernel in/b.png --overwrite", "one of the inputs"),
        ("in/b.png --kernel auto --save-kernel k.jpg", "End its name with .png"),
        ("in --scale 2 --save-kernel kernels", "needs a blur"),
        ("in --kernel auto --defocus 2", "the whole blur"),
    ],
)
def test_bad_options(folder, words, message):
    with pytest.raises(RestoreError, match=message):
        cli(*words.split(), "-o", "out", task=None)


def test_tiny_photos_and_several_pages_are_refused(folder, capsys):
    for _ in range(2):
        add_tiff_page(folder / "in" / "c.tif", speckle())
    assert cli("in", "-o", "out", "--kernel", "auto", "--save-kernel", "ks", task=None) == 4
    errors = capsys.readouterr().err
    assert errors.count("at least 40 pixels") == 3
    assert "writes one kernel" in errors


def test_a_result_that_misses_its_photo_is_restored_again_with_more_noise(restorer, caplog):
    caplog.set_level("INFO", "restore")
    photo = SCENE[32:96, 32:96].astype(np.uint8)
    again = restorer(photo, blur_sigma=2, force=True)
    assert "Again, with noise" in caplog.text
    caplog.clear()
    as_told = restorer(photo, blur_sigma=2, force=True, noise=0.002)
    assert "misses the photo" in caplog.text and "Again" not in caplog.text
    assert psnr(photo, again) > psnr(photo, as_told)


def test_no_flags_undo_noise_and_compression_and_say_so(tmp_path, caplog):
    caplog.set_level("INFO", "restore")
    scene = data.astronaut()[30:158, 160:288]
    noisy = (scene + 12 * randn(*scene.shape).numpy()).round().clip(0, 255).astype(np.uint8)
    Image.fromarray(noisy).save(photo := tmp_path / "a.jpg", quality=80)
    options = parser().parse_args([str(photo), "-o", str(tmp_path / "b.png"), "--device", "cpu"])
    assert restore_files(options) == 0
    assert re.search(r"a.jpg: noise 0\.0[345]\d? .*, JPEG compression of quality 80\n", caplog.text)
    before, after = (np.array(Image.open(path)) for path in (photo, tmp_path / "b.png"))
    assert psnr(scene, after) > psnr(scene, before) + 3


def test_a_good_photo_comes_back_as_it_is():
    photo = SCENE.astype(np.uint8)
    assert str(diagnose(photo)) == "no noise, compression or clear blur"
    assert np.array_equal(restore_image(photo), photo)


def test_a_cameras_shake_is_found_and_undone_in_linear_light(restorer):
    light = ndimage.convolve((SCENE / 255) ** 2.2, hook())
    photo = shaken(255 * light ** (1 / 2.2), np.ones((1, 1)))
    assert restorer.diagnose(photo).blur.endswith("in linear light")

"""Kernels and masks as people save them."""

import io

import numpy as np
import pytest
import torch
from helpers import SHAKE, randn
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import Base as Tag

from restore import RestoreError
from restore.files.photo import upright
from restore.operators.kernels import gaussian_kernel, motion_kernel
from restore.photo.patterns import read_kernel, read_mask

PADDED = np.pad(SHAKE, 40)


def test_a_kernel_is_the_same_in_every_form(tmp_path):
    np.save(tmp_path / "k.npy", PADDED * 0.01)
    Image.fromarray((PADDED * 80).astype(np.uint8)).convert("RGB").save(tmp_path / "k.png")
    Image.fromarray((PADDED * 20000).astype(np.uint16)).save(tmp_path / "deep.png")
    Image.fromarray((PADDED * 7).astype(np.float32)).save(tmp_path / "float.tif")
    Image.fromarray((PADDED * 80 + 1).astype(np.uint8)).save(tmp_path / "grey.png")
    for source in (*tmp_path.iterdir(), torch.tensor(PADDED[..., None], dtype=torch.bfloat16)):
        np.testing.assert_allclose(read_kernel(source), SHAKE / SHAKE.sum(), atol=1e-6)


def test_a_noisy_background_is_removed_and_a_white_one_refused():
    noise = 2 * randn(*PADDED.shape).numpy()
    kernel = read_kernel(10 + 80 * PADDED + noise)
    assert max(kernel.shape) < 12
    assert float(kernel.flatten().topk(6).values.sum()) > 0.95
    with pytest.raises(RestoreError, match="dark on white"):
        read_kernel(220 - 60 * PADDED + 3 * noise)


@given(
    radius=st.integers(5, 30),
    across=st.floats(1, 20),
    down=st.floats(1, 20),
    shape=st.sampled_from([lambda r: np.exp(-r / 2), lambda r: (1 + r) ** -1.5, lambda r: r <= 1]),
)
def test_an_exact_kernel_keeps_its_tails(radius, across, down, shape):
    rows, columns = np.indices((2 * radius + 1,) * 2) - radius
    exact = shape((rows / down) ** 2 + (columns / across) ** 2).astype(float)
    assert float(read_kernel(exact).max()) == pytest.approx(exact.max() / exact.sum(), rel=1e-4)


def test_a_mask_may_be_painted_in_any_strong_colour_or_hold_labels():
    labels = np.zeros((20, 30), np.uint8)
    labels[5], labels[:, 7] = 1, 2
    colours = np.array([[0, 0, 0], [255, 255, 255], [255, 0, 0]], np.uint8)[labels]
    for source in (
        labels,
        colours,
        Image.fromarray(colours),
        torch.tensor(colours).permute(2, 0, 1),
    ):
        assert (read_mask(source, (20, 30)).numpy() == (labels > 0)).all()


def test_a_mask_that_keeps_scattered_pixels_is_not_taken_for_inverted():
    hidden = np.random.default_rng(0).random((64, 64)) < 0.95
    assert (read_mask(hidden, (64, 64)).numpy() == hidden).all()


@pytest.mark.parametrize("colour", [0, 255, 128])
@pytest.mark.parametrize("erased", [False, True])
def test_a_mask_may_be_drawn_in_alpha(colour, erased):
    hidden = np.zeros((20, 30), bool)
    hidden[4:9, 5:12] = True
    layer = np.dstack([np.full((20, 30, 3), colour), 255 * (hidden != erased)]).astype(np.uint8)
    assert (read_mask(Image.fromarray(layer), (20, 30)).numpy() == hidden).all()


def test_wide_integers_need_no_white_in_a_kernel_file(tmp_path):
    Image.fromarray(SHAKE.astype(np.int32)).save(tmp_path / "k.tif")
    np.testing.assert_allclose(read_kernel(tmp_path / "k.tif"), SHAKE / SHAKE.sum(), atol=1e-6)


def test_a_hole_erased_from_a_night_photo_is_the_mask_and_not_its_stars():
    night = np.random.default_rng(0).integers(2, 12, (20, 30, 4), np.uint8)
    night[::7, ::9], night[..., 3] = 255, 255
    night[4:9, 5:12, 3] = 0
    assert (read_mask(Image.fromarray(night), (20, 30)).numpy() == (night[..., 3] == 0)).all()


def compressed(kernel, black=0, orientation=1):
    exif, levels = Image.Exif(), black + kernel * ((255 - black) / kernel.max())
    exif[Tag.Orientation] = orientation
    picture = Image.fromarray(levels.round().astype(np.uint8))
    picture.convert("RGB").save(file := io.BytesIO(), "JPEG", quality=75, exif=exif)
    return Image.open(file)


def misplaced(kernel, exact):
    """The share of the light."""
    rows, columns = np.subtract(exact.shape, kernel.shape) // 2
    return np.abs(np.pad(kernel, [(rows,), (columns,)]) - exact / exact.sum()).sum() / 2


@pytest.mark.parametrize(("black", "orientation"), [(0, 1), (12, 1), (0, 6)])
@pytest.mark.parametrize("seed", range(3))
def test_a_jpegs_ripples_are_no_part_of_its_kernel(seed, black, orientation):
    exact = np.pad(motion_kernel(25, 0.6, np.random.default_rng(seed)), [(4,), (9,)])
    picture = compressed(exact, black, orientation)
    exact, as_pixels = upright(exact, orientation), upright(np.array(picture), orientation)
    assert misplaced(read_kernel(picture), exact) < 0.6 * misplaced(read_kernel(as_pixels), exact)


def test_a_soft_kernel_keeps_its_tails_in_a_jpeg():
    exact = gaussian_kernel(61, 8)
    assert misplaced(read_kernel(compressed(exact)), exact) < 0.015

"""JPEG's grid, tables and subsampling, found in pixels alone."""

import io

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

from restore.operators.jpeg import libjpeg_tables
from restore.photo.compression import Compression
from restore.photo.inputs import as_photo
from train.turbo.pictures import rendered

SCENE = (data.astronaut()[300:428, 100:244] * 0.7 + 40).astype(np.uint8)
SUBSAMPLINGS = {"4:4:4": (1, 1), "4:2:2": (1, 2), "4:2:0": (2, 2)}


def jpeg(array, **options):
    Image.fromarray(array).save(file := io.BytesIO(), "JPEG", **options)
    return Image.open(file)


def found_in(picture):
    return Compression.of(as_photo(picture))


@settings(max_examples=12)
@given(
    st.integers(10, 93), st.sampled_from(list(SUBSAMPLINGS)), st.integers(0, 15), st.integers(0, 15)
)
def test_any_quality_subsampling_and_crop_is_found(quality, subsampling, top, left):
    found = found_in(np.array(jpeg(SCENE, quality=quality, subsampling=subsampling))[top:, left:])
    down, across = SUBSAMPLINGS[subsampling]
    assert (found.quality, found.subsampling, found.estimated) == (quality, (down, across), True)
    assert found.offset == (top % (8 * down), left % (8 * across))
    assert np.array_equal(found.tables[:2], libjpeg_tables(quality))


def test_blocks_are_found_in_a_cropped_and_turned_jpeg():
    found = found_in(np.rot90(np.array(jpeg(SCENE, quality=70, subsampling="4:2:2"))[3:, :-5]))
    assert (found.quality, found.subsampling, found.offset) == (70, (2, 1), (5, 3))
    assert np.array_equal(found.tables[:2].mT, libjpeg_tables(70))


def test_grey_and_16_bit_copies_show_it_too():
    grey = np.array(jpeg(SCENE[..., 1], quality=60))
    assert found_in(grey).quality == found_in(grey * np.uint16(257)).quality == 60


def test_a_cameras_own_tables_are_read_step_by_step():
    tables = np.random.default_rng(0).integers(4, 12, (2, 8, 8))
    found = found_in(np.array(jpeg(SCENE, qtables=tables.reshape(2, 64).tolist(), subsampling=2)))
    assert found.subsampling == (2, 2)
    assert np.array_equal(found.tables[0, :4, :4].flatten()[1:], tables[0, :4, :4].flatten()[1:])


@pytest.mark.parametrize("crop", [0, 3])
def test_a_coarse_compression_shows_through_a_later_fine_one(crop):
    found = found_in(jpeg(np.array(jpeg(SCENE, quality=30))[crop:, crop:], quality=92))
    assert (found.quality, found.offset, found.estimated) == (30, (crop, crop), True)


@pytest.mark.parametrize("quality", [20, 75, 98])
def test_a_file_that_was_compressed_once_keeps_its_own_tables(quality):
    found = found_in(jpeg(SCENE, quality=quality))
    assert (found.quality, found.estimated) == (quality, False)


def test_none_is_seen_where_there_is_none():
    rng, (rows, columns) = np.random.default_rng(0), np.indices((96, 96))
    pictures = [SCENE, ndimage.gaussian_filter(SCENE, (3, 3, 0)), SCENE // 32 * 32 + 16]
    pictures += [rng.integers(1, 255, (96, 96)), 20 + rows + columns, 60 + 120 * (rows // 3 % 2)]
    pictures += [
        np.kron(rng.integers(2, size=(24, 24)) * 160 + 40, np.ones((n, n))) for n in (2, 4, 8)
    ]
    drawings = [0.9 * rendered(96, rng) * 127.5 + 127.5 for _ in range(4)]
    for picture in [np.uint8(picture) for picture in pictures] + [
        *map(torch.Tensor.byte, drawings)
    ]:
        assert found_in(picture) is None


@pytest.mark.parametrize("task", ["jpeg", "denoising"])
def test_a_cropped_copy_is_restored_as_well_as_its_file(restorer, task):
    truth, file = SCENE[:80, :80], jpeg(SCENE[:80, :80], quality=15)
    part = slice(11, None), slice(5, None)
    as_file = psnr(truth[part], np.array(restorer(file, task))[part])
    as_copy = psnr(truth[part], restorer(np.array(file)[part], task))
    assert as_copy > as_file - 0.15 > psnr(truth[part], np.array(file)[part]) + 0.8


@pytest.mark.parametrize("ink", [(255, 0, 0), (40, 90, 200)])
def test_what_was_added_to_an_old_jpeg_stays_as_it_is(restorer, ink):
    def edited(array):
        image = Image.fromarray(np.hstack([array[3:, 2:128], SCENE[3:, 128:]]))
        ImageDraw.Draw(image).text((4, 100), "Summer 1998", ink, font_size=13)
        return np.array(image)

    truth, photo = edited(SCENE), edited(np.array(jpeg(SCENE, quality=50)))
    result = restorer(photo, "denoising")
    assert np.array_equal(result[102:114, 4:80], photo[102:114, 4:80])
    assert np.array_equal(result[:, 128:], photo[:, 128:])
    assert psnr(truth[:80, :88], result[:80, :88]) > psnr(truth[:80, :88], photo[:80, :88]) + 0.7

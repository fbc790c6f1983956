"""Reading images for evaluation and training, and what a photo knows of its file."""

import numpy as np
import pytest
import tifffile
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from photo_files import add_tiff_page, camera_exif, picture, png, speckle

from restore import RestoreError
from restore.files import images
from restore.files.formats.png import encode_png
from restore.files.images import read_image
from restore.files.photo import Photo, on_byte_levels
from restore.files.reading import read_photo


@given(height=st.integers(1, 40), width=st.integers(1, 40), size=st.integers(2, 30))
def test_a_square_is_the_middle_of_the_resized_image(tmp_path_factory, height, width, size):
    """Measurements are seeded by these values, so they must be exact."""
    samples = speckle(size=(height, width))
    (path := tmp_path_factory.mktemp("square") / "a.png").write_bytes(png(samples))
    shape = [round(side * size / min(height, width)) for side in (height, width)]
    pixels = torch.tensor(samples).permute(2, 0, 1).contiguous() / 127.5 - 1
    pixels = F.interpolate(pixels[None], shape, mode="bicubic", antialias=True)[0]
    top, left = ((side - size) // 2 for side in shape)
    levels = ((pixels + 1) * 127.5).round().clamp(0, 255)[:, top : top + size, left : left + size]
    assert read_image(path, size).equal(levels / 127.5 - 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(images, "MAX_PIXELS", 0)
        assert ((read_image(path, size) + 1) * 127.5 - levels).abs().max() < 1.01


def test_a_sliver_is_cropped_before_it_is_enlarged(tmp_path, monkeypatch):
    samples = np.zeros((1, 30000, 3), np.uint8)
    samples[:, 14990:15010] = 255
    (tmp_path / "a.png").write_bytes(png(samples))
    monkeypatch.delattr(F, "interpolate")  # It would ask for 23.6 GB.
    assert read_image(tmp_path / "a.png", 256).equal(torch.ones(3, 256, 256))


@pytest.mark.parametrize("size", [None, 10, 7])
def test_deep_images_are_read_and_written_at_full_precision(tmp_path, size):
    samples = speckle(3, np.uint16) // 300 + 1000
    (tmp_path / "a.png").write_bytes(png(samples))
    add_tiff_page(tmp_path / "a.tif", np.float32(samples / 65535))
    pixels = read_image(tmp_path / "a.png", size)
    assert len(pixels.unique()) > 100
    assert not on_byte_levels(pixels)
    (tmp_path / "copy.png").write_bytes(encode_png(Photo(pixels), "uint16"))
    assert (read_image(tmp_path / "a.tif", size) - pixels).abs().max() < 1e-6
    assert (read_image(tmp_path / "copy.png") - pixels).abs().max() < 1.01 / 65535


def test_floats_beyond_white_are_not_rescaled_into_a_data_set(tmp_path):
    with pytest.raises(RestoreError, match="outside 0 to 1"):
        read_image(add_tiff_page(tmp_path / "a.tif", 255 * speckle(3, np.float32)))


@pytest.mark.parametrize("packing", ["png", None, "lzw", "zlib", "packbits"])
def test_a_cut_deep_file_is_refused(tmp_path, packing):
    path, samples = tmp_path / "a", speckle(3, np.uint16, (40, 40))
    content = png(samples)
    if packing != "png":
        content = add_tiff_page(path, samples, compression=packing, rowsperstrip=8).read_bytes()
    for length in (8, 30, 200, len(content) - 500):
        path.write_bytes(content[:length])
        with pytest.raises(RestoreError, match="Cannot read"):
            read_photo(path)


def test_a_strip_that_ends_early_is_refused_and_not_padded(tmp_path):
    path = add_tiff_page(tmp_path / "a.tif", speckle(3, np.uint16, (40, 40)), compression="lzw")
    with tifffile.TiffFile(path, mode="r+") as file:
        counts = file.pages[0].tags["StripByteCounts"]
        counts.overwrite(counts.value[0] // 2)
    with pytest.raises(RestoreError, match="pixels are missing"):
        read_photo(path)


def test_a_jpeg_knows_its_tables_and_how_its_blocks_were_turned(tmp_path):
    tables = [list(range(1, 65)), list(range(101, 165))]
    options = {"qtables": tables, "subsampling": "4:2:2", "exif": camera_exif(6)}
    picture(speckle()).save(tmp_path / "a.jpg", **options)
    coding = read_photo(tmp_path / "a.jpg").jpeg
    assert list(map(list, coding.tables)) == [tables[0], tables[1], tables[1]]
    assert (coding.sampling, coding.orientation) == (((2, 1), (1, 1), (1, 1)), 6)

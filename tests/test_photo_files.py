"""A restored file keeps what the original had: depth, colour, pages and metadata."""

import io
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers import FIXTURES
from hypothesis import given, settings
from hypothesis import strategies as st
from photo_files import (
    CREDIT,
    LENS,
    TAKEN,
    XMP,
    Unchanged,
    add_tiff_page,
    camera_exif,
    cli,
    exif_of,
    picture,
    png,
    png_chunks,
    profile_of,
    speckle,
    stored,
)
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

SUFFIXES = [".png", ".tif", ".jpg", ".webp"]
PROFILES = {
    False: imagecodecs.cms_profile("adobergb"),
    True: imagecodecs.cms_profile("gray", gamma=2.2),
}
KINDS = {
    "png 8": (".png", np.uint8, [1, 2, 3, 4]),
    "png 16": (".png", np.uint16, [1, 2, 3, 4]),
    "tiff 8": (".tif", np.uint8, [1, 2, 3, 4]),
    "tiff 16": (".tif", np.uint16, [1, 2, 3, 4]),
    "tiff float": (".tif", np.float32, [1, 2, 3, 4]),
    "jpeg": (".jpg", np.uint8, [1, 3]),
    "webp": (".webp", np.uint8, [3, 4]),
    "avif": (".avif", np.uint8, [3, 4]),
}
RAMP = np.fromfunction(
    lambda row, column, channel: np.choose(
        channel, [64 * row + column, 40 * column + row, 1023 - 21 * row - 25 * column]
    ),
    (16, 24, 3),
    dtype=int,
)
"""The 10-bit values of the HEIC fixtures."""


def write_tagged(path, samples, orientation):
    """Returns the samples that the file holds, as they are stored."""
    exif, profile = camera_exif(orientation), PROFILES[samples.shape[2] < 3]
    if path.suffix == ".png":
        icc = b"icc\0\0" + imagecodecs.zlib_encode(profile)
        xmp = b"XML:com.adobe.xmp\0\0\0\0\0" + XMP
        path.write_bytes(png(samples, iCCP=icc, eXIf=exif.tobytes()[6:], iTXt=xmp))
    elif path.suffix == ".tif" and samples.dtype != np.uint8:
        tags = [(tag, 2, 0, exif[tag], False) for tag in (Tag.Make.value, Tag.Copyright.value)]
        tags += [(274, 3, 1, orientation, False), (700, 1, len(XMP), XMP, False)]
        add_tiff_page(path, samples, iccprofile=profile, resolution=(300, 150), extratags=tags)
    elif path.suffix == ".tif":
        exif[Tag.XMLPacket] = XMP
        picture(samples).save(path, tiffinfo=dict(exif), icc_profile=profile)
    else:
        options = {"lossless": True, "exact": True, "speed": 10}
        picture(samples).save(path, exif=exif, icc_profile=profile, xmp=XMP, **options)
        return np.atleast_3d(np.array(Image.open(path)))
    return samples


def as_shown(samples, orientation):
    places = Image.fromarray(
        np.arange(samples[..., 0].size, dtype=np.int32).reshape(samples.shape[:2])
    )
    places.getexif()[Tag.Orientation] = orientation
    return samples.reshape(-1, samples.shape[2])[np.array(ImageOps.exif_transpose(places))]


def fractions(samples):
    return samples / (1 if samples.dtype.kind == "f" else np.iinfo(samples.dtype).max)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=4)
@given(data=st.data())
def test_every_kind_of_file_survives_in_every_format(tmp_path_factory, kind, suffix, data):
    source_suffix, sample_type, layouts = KINDS[kind]
    rng = np.random.default_rng([data.draw(st.integers(0, 999)), *(kind + suffix).encode()])
    channels = rng.choice([c for c in layouts if c % 2 or suffix != ".jpg"])
    orientation, locate = int(rng.integers(1, 9)), rng.random() < 0.5
    samples = speckle(channels, sample_type, rng.integers(1, 12, 2), rng)
    if samples.itemsize > 1 and rng.random() < 0.5:  # A dark one.
        samples[..., : 1 if channels < 3 else 3] = samples[..., : 1 if channels < 3 else 3] / 40
    if channels % 2 == 0:
        samples[0, 0, -1] = samples.max() / 2 + samples.max() / 4
    folder = tmp_path_factory.mktemp("kinds")
    source, target = folder / f"in{source_suffix}", folder / f"out{suffix}"
    expected = as_shown(write_tagged(source, samples, orientation), orientation)
    flags = ["--keep-location"] * locate + ["--quality", 100] * (suffix == ".jpg")
    assert cli(source, "-o", target, *flags) == 0

    result, profile = stored(target), PROFILES[channels < 3]
    deepest = {".tif": sample_type, ".png": np.uint16}.get(suffix, np.uint8)
    assert result.dtype == (np.uint8 if sample_type is np.uint8 else deepest)
    error = 1e-6 if result.dtype == sample_type else 0.51 / np.iinfo(result.dtype).max
    if suffix == ".webp" and channels < 3:  # Converted from a gamma of 2.2 to sRGB.
        expected, profile, error = expected[..., [0, 0, 0, 1][: channels + 2]], None, 10 / 255
    assert result.shape == expected.shape
    assert np.abs(fractions(result) - fractions(expected)).max() <= error + 0.02 * (
        suffix == ".jpg"
    )
    assert profile_of(target) == profile

    exif, content = exif_of(target), target.read_bytes()
    assert (exif[Tag.Make], exif[Tag.Orientation]) == ("Maker", 1)
    assert exif[Tag.Copyright].encode("latin-1").decode() == CREDIT
    dpi = exif[Tag.XResolution], exif[Tag.YResolution]
    assert dpi == ((150, 300) if orientation > 4 else (300, 150))
    assert b"harbour" in content
    assert (b"Basel" in content, b"47,33.5N" in content) == (locate, locate)
    assert not any(old in content for old in (b"SECRETNOTE", b"OLDPREVIEW", b'"4321"'))
    assert not any(owner in content for owner in (b"SECRETSERIAL", b"SECRETOWNER"))
    if kind not in ("tiff 16", "tiff float"):
        camera = exif.get_ifd(IFD.Exif)
        assert camera[Tag.DateTimeOriginal] == TAKEN
        assert LENS.encode() in content
        assert (camera[Tag.ExifImageHeight], camera[Tag.ExifImageWidth]) == result.shape[:2]
        assert (b"SECRETDATUM" in content, 1 in exif.get_ifd(IFD.GPSInfo)) == (locate, locate)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_size_and_resolution_are_true_after_turning_and_enlarging(tmp_path, suffix):
    picture(speckle()).save(tmp_path / "a.jpg", exif=camera_exif(6), dpi=(300, 150))
    out = tmp_path / f"b{suffix}"
    assert cli(tmp_path / "a.jpg", "-o", out, "--scale", 2, task=None) == 0
    camera = exif_of(out).get_ifd(IFD.Exif)
    assert Image.open(out).size == (20, 28) == (camera[0xA002], camera[0xA003])
    assert (exif_of(out)[Tag.XResolution], exif_of(out)[Tag.YResolution]) == (300, 600)
    if suffix != ".webp":
        assert Image.open(out).info["dpi"] == pytest.approx((300, 600), abs=0.1)


def test_a_deep_tiff_keeps_camera_data_through_two_restorations(tmp_path):
    write_tagged(tmp_path / "a.png", speckle(3, np.uint16), 1)
    assert cli(tmp_path / "a.png", "-o", tmp_path / "b.tif", "--keep-location") == 0
    assert cli(tmp_path / "b.tif", "-o", tmp_path / "c.tif") == 0
    assert exif_of(tmp_path / "c.tif").get_ifd(IFD.Exif)[Tag.DateTimeOriginal] == TAKEN
    assert b"SECRETDATUM" not in (tmp_path / "c.tif").read_bytes()


def test_heic_opens_upright_and_with_its_ten_bits(tmp_path):
    assert cli(FIXTURES / "phone.heic", FIXTURES / "ten_bits.heic", "-o", tmp_path) == 0
    assert np.array_equal(stored(tmp_path / "phone.png"), np.rot90(RAMP // 4, -1))
    assert exif_of(tmp_path / "phone.png").get_ifd(IFD.Exif)[Tag.DateTimeOriginal] == TAKEN
    assert IFD.GPSInfo not in exif_of(tmp_path / "phone.png")
    assert profile_of(tmp_path / "phone.png")
    assert np.array_equal(stored(tmp_path / "ten_bits.png"), (RAMP * 65535 / 1023).round())
    assert png_chunks(tmp_path / "ten_bits.png")["cICP"] == bytes([12, 13, 0, 1])


def test_deep_avif_and_ppm_keep_their_bits(tmp_path):
    (folder := tmp_path / "in").mkdir()
    options = {"level": 100, "speed": 10, "bitspersample": 10, "primaries": 9, "transfer": 16}
    (folder / "a.avif").write_bytes(imagecodecs.avif_encode(RAMP.astype(np.uint16), **options))
    (folder / "b.ppm").write_bytes(b"P6 24 16 1023\n" + RAMP.astype(">u2").tobytes())
    assert cli(folder, "-o", tmp_path) == 0
    for name in ("a.png", "b.png"):
        assert np.array_equal(stored(tmp_path / name), (RAMP * 65535 / 1023).round())
    assert png_chunks(tmp_path / "a.png")["cICP"] == bytes([9, 16, 0, 1])


@pytest.mark.parametrize(
    "options",
    [
        {"byteorder": ">"},
        {"bigtiff": True},
        {"compression": "lzw", "predictor": True},
        {"tile": (16, 16)},
    ],
)
def test_deep_tiffs_are_read_however_they_are_laid_out(tmp_path, options):
    samples = speckle(3, np.uint16, (20, 18))
    planes = np.moveaxis(samples, 2, 0)
    tifffile.imwrite(
        tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate", **options
    )
    assert cli(tmp_path / "a.tif", "-o", tmp_path / "b.png") == 0
    assert np.array_equal(stored(tmp_path / "b.png"), samples)
    assert Tag.ImageDescription not in exif_of(tmp_path / "b.png")


def test_deep_ink_and_premultiplied_alpha_become_plain_colours(tmp_path):
    ink, tinted = np.uint16([[[65535, 30001, 0, 0]]]), np.uint16([[[1000, 3001, 0, 13107]]])
    add_tiff_page(tmp_path / "a.tif", ink, photometric="separated", extrasamples=None)
    add_tiff_page(tmp_path / "b.tif", tinted, extrasamples=["assocalpha"])
    assert cli(tmp_path, "-o", tmp_path / "out") == 0
    assert stored(tmp_path / "out/a.png").tolist() == [[[0, 35534, 65535]]]
    assert stored(tmp_path / "out/b.png").tolist() == [[[5000, 15005, 0, 13107]]]


def test_floats_keep_values_beyond_black_and_white(tmp_path, capsys):
    samples = 9 * speckle(3, np.float32) - 1
    source = add_tiff_page(tmp_path / "a.tif", samples)
    assert cli(source, "-o", tmp_path / "out") == 0
    np.testing.assert_allclose(stored(tmp_path / "out/a.tif"), samples, atol=2e-6)
    assert (cli(source, "-o", tmp_path / "b.png"), Unchanged.calls) == (1, 0)
    assert "outside 0 to 1" in capsys.readouterr().err


def test_every_page_of_a_tiff_is_restored_as_what_it_is(tmp_path, capsys):
    pages = [speckle(3), speckle(1, np.uint16, (7, 5)), speckle(4, np.float32), speckle(1)]
    for page in pages:
        add_tiff_page(source := tmp_path / "book.tif", page)
        add_tiff_page(source, page[::2, ::2], subfiletype=1)
    assert cli(source, "-o", tmp_path / "out", "--samples", 2) == 0
    with tifffile.TiffFile(tmp_path / "out/book.tif") as file:
        for page, result in zip(pages, file.pages, strict=True):
            assert result.dtype == page.dtype
            np.testing.assert_allclose(np.atleast_3d(result.asarray()), page, atol=1e-6)
    assert Image.open(tmp_path / "out/book.uncertainty.tif").n_frames == 4
    assert (cli(source, "-o", tmp_path / "one.png"), Unchanged.calls) == (1, 0)
    assert "several pages" in capsys.readouterr().err


P3 = struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
MEANINGS = [
    ({"gAMA": struct.pack(">I", 100_000)}, (128, 55, 0), (188, 128, 0)),
    ({"gAMA": struct.pack(">I", 45_455), "sRGB": b"\0"}, (20, 55, 200), (20, 55, 200)),
    ({"cHRM": P3}, (200, 100, 50), (215, 93, 31)),
    ({"cICP": bytes([12, 13, 0, 1])}, (200, 100, 50), (215, 93, 31)),
    ({"cICP": bytes([1, 13, 0, 0])}, (16, 126, 235), (0, 128, 255)),
    # 36.5 nits are 18% of the reference white. HLG's signal of 38% is 13% of it.
    ({"cICP": bytes([9, 16, 0, 1])}, (105, 105, 105), (118, 118, 118)),
    ({"cICP": bytes([9, 18, 0, 1])}, (97, 97, 97), (101, 101, 101)),
]


@pytest.mark.parametrize(("chunks", "values", "in_srgb"), MEANINGS)
def test_colours_mean_the_same_in_every_format(tmp_path, chunks, values, in_srgb):
    (source := tmp_path / "in.png").write_bytes(png(np.full((8, 8, 3), values, np.uint8), **chunks))
    for suffix in SUFFIXES:
        target = tmp_path / f"out{suffix}"
        assert cli(source, "-o", target) == 0
        image = Image.open(target)
        if suffix == ".png":
            assert png_chunks(target).items() >= chunks.items()
            assert image.getpixel((0, 0)) == values
            continue
        if profile := profile_of(target):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb)
        assert image.getpixel((0, 0)) == pytest.approx(in_srgb, abs=2.1)


def test_a_cameras_adobe_rgb_becomes_a_profile(tmp_path):
    exif = Image.Exif()
    exif[IFD.Exif] = {Tag.ColorSpace: 0xFFFF, IFD.Interop: {1: "R03"}}
    picture(speckle()).save(tmp_path / "a.jpg", exif=exif)
    assert cli(tmp_path / "a.jpg", "-o", tmp_path / "b.jpg") == 0
    green = ImageCms.ImageCmsProfile(
        io.BytesIO(profile_of(tmp_path / "b.jpg"))
    ).profile.green_colorant
    assert green[0] == pytest.approx((0.205, 0.626, 0.061), abs=0.002)


def test_captions_outside_exif_are_kept(tmp_path):
    (tmp_path / "a.png").write_bytes(png(speckle(), tEXt=b"Copyright\0\xa9 Zo\xeb"))
    record = b"\x1c\x02\x78\0\x08A market"
    resource = b"Photoshop 3.0\08BIM\x04\x04\0\0" + struct.pack(">I", len(record)) + record + b"\0"
    segment = b"\xff\xed" + struct.pack(">H", len(resource) + 2) + resource
    picture(speckle()).save(tmp_path / "b.jpg", extra=segment, comment="Roll 7")
    assert cli(tmp_path, "-o", tmp_path / "out") == 0
    assert Image.open(tmp_path / "out/a.png").text == {"Copyright": CREDIT}
    assert Image.open(tmp_path / "out/b.png").text == {
        "Description": "A market",
        "Comment": "Roll 7",
    }
    assert cli(tmp_path / "a.png", "-o", tmp_path / "c.jpg") == 0
    assert exif_of(tmp_path / "c.jpg")[Tag.Copyright].encode("latin-1").decode() == CREDIT


def test_metadata_too_long_for_a_jpeg_costs_only_itself(tmp_path, caplog):
    exif = camera_exif()
    exif[Tag.ImageDescription] = "long " * 20_000
    picture(speckle()).save(tmp_path / "a.png", exif=exif)
    assert cli(tmp_path / "a.png", "-o", tmp_path / "b.jpg") == 0
    assert exif_of(tmp_path / "b.jpg")[Tag.Make] == "Maker"
    assert "cannot hold the longest" in caplog.text


def test_what_cannot_be_carried_is_named(tmp_path, caplog):
    first, second = picture(speckle()), picture(speckle(seed=1))
    for name, form in (("stereo.jpg", "MPO"), ("film.png", "PNG"), ("film.webp", "WEBP")):
        first.save(tmp_path / name, form, save_all=True, append_images=[second])
    marker = b'xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0" xmp:Rating'
    first.save(tmp_path / "bright.jpg", xmp=XMP.replace(b"xmp:Rating", marker))
    assert cli(tmp_path, "-o", tmp_path / "out") == 0
    assert "stereo.jpg: the result will lack its second picture" in caplog.text
    assert "bright.jpg: the result will lack its gain map" in caplog.text
    assert caplog.text.count("the later frames of its animation") == 2
    assert b"hdrgm:Version" not in (tmp_path / "out/bright.png").read_bytes()


@pytest.mark.parametrize("name", ["shot.NEF", "shot.dng", "renamed.tif"])
def test_a_raw_file_is_not_taken_for_its_preview(tmp_path, capsys, name):
    add_tiff_page(tmp_path / name, speckle(), extratags=[(50706, 1, 4, b"\1\4\0\0", False)])
    assert cli(tmp_path / name, "-o", tmp_path / "out") == 1
    assert "camera raw file. Develop it to a 16-bit TIFF" in capsys.readouterr().err


@pytest.mark.parametrize(
    "chunks",
    [
        {"eXIf": b"garbage"},
        {"gAMA": b"\1"},
        {"cHRM": bytes(32)},
        {"iCCP": b"no profile"},
        {"zTXt": b"Comment\0\7?"},
        {"tEXt": b"transparency\0none"},
        {"iTXt": b"XML:com.adobe.xmp\0\0\0\0\0<cut"},
    ],
)
def test_a_broken_chunk_does_not_cost_the_picture(tmp_path, chunks):
    (tmp_path / "a.png").write_bytes(png(speckle(), **chunks))
    assert cli(tmp_path / "a.png", "-o", tmp_path / "b.tif") == 0
    assert np.array_equal(stored(tmp_path / "b.tif"), speckle())


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".avif"])
@settings(max_examples=12)
@given(seed=st.integers(0, 9999), written=st.sampled_from(SUFFIXES))
def test_scrambled_exif_does_not_cost_the_picture(tmp_path_factory, suffix, seed, written):
    source = tmp_path_factory.mktemp("scrambled") / f"a{suffix}"
    picture(speckle(size=(8, 8))).save(source, exif=camera_exif(), speed=10)
    exif = Image.open(source).info["exif"].removeprefix(b"Exif\0\0")
    rng, broken = np.random.default_rng(seed), np.frombuffer(exif, np.uint8).copy()
    broken[rng.integers(0, 4 if seed == 0 else len(exif), 12)] = rng.integers(0, 13, 12)
    assert exif in source.read_bytes()
    content = source.read_bytes().replace(exif, broken.tobytes())
    source.write_bytes(
        png(speckle(size=(8, 8)), eXIf=broken.tobytes()) if suffix == ".png" else content
    )
    target = source.with_name(f"b{written}")
    assert cli(source, "-o", target) == 0
    assert stored(target).shape == (8, 8, 3)


@pytest.mark.parametrize("sample_type", [np.uint8, np.uint16])
def test_a_tiff_tag_that_points_nowhere_does_not_cost_the_picture(tmp_path, sample_type):
    source = tmp_path / "a.tif"
    add_tiff_page(source, speckle(3, sample_type), description="A market in spring")
    with tifffile.TiffFile(source) as file:
        start = file.pages[0].tags["ImageDescription"].offset + 8
    content = source.read_bytes()
    source.write_bytes(content[:start] + b"\xff\xff\xff\x7f" + content[start + 4 :])
    assert cli(source, "-o", tmp_path / "b.png") == 0
    assert np.array_equal(stored(tmp_path / "b.png"), speckle(3, sample_type))


@pytest.mark.parametrize("text", [TAKEN, "2019-05-06T07:08:09", "Mon, 06 May 2019 07:08:09 +0200"])
def test_a_pngs_date_reaches_other_formats(tmp_path, text):
    (tmp_path / "a.png").write_bytes(png(speckle(), tEXt=b"Creation Time\0" + text.encode()))
    assert cli(tmp_path / "a.png", "-o", tmp_path / "b.jpg") == 0
    assert exif_of(tmp_path / "b.jpg").get_ifd(IFD.Exif)[Tag.DateTimeOriginal] == TAKEN

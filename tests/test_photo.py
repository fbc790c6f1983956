"""Restoring photos that are already degraded, from Python and from the command line."""

from fractions import Fraction

import numpy as np
import pytest
import torch
from helpers import SHAKE, command, face, randn
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from PIL.TiffImagePlugin import PHOTOMETRIC_INTERPRETATION
from scipy import ndimage
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

from restore import RestoreError, Restorer
from restore.files.images import to_pil
from restore.files.reading import read_photo
from restore.photo import tiles
from restore.photo.batch import restore_files
from restore.photo.cli import parser
from restore.photo.damage import Damage
from restore.photo.harms import Reduction
from restore.samplers import Sampler
from restore.samplers.latent import SILO

PHOTO = to_pil(face(48)[0]).crop((0, 4, 48, 40))


class Flat(Sampler):
    def __call__(self, run):
        return torch.zeros(run.shape)


def cli(*arguments):
    return restore_files(parser().parse_args([*map(str, arguments), "--device", "cpu"]))


def gap(a, b):
    return np.abs(np.array(a, float) - np.array(b, float)).mean()


@pytest.mark.parametrize("sampler", ["silo", SILO()])
def test_a_sampler_that_was_trained_for_one_operator_is_refused(sampler):
    with pytest.raises(RestoreError, match="SILO knows only"):
        Restorer(sampler, "compact_latent")


def test_a_blur_by_other_software_is_undone_up_to_the_borders_and_across_tiles(
    restorer, monkeypatch
):
    scene = data.astronaut()[20:200, 150:330] / 255
    blurred = ndimage.convolve(scene, SHAKE[..., None] / SHAKE.sum())[20:151, 20:117]
    truth, noisy = scene[20:151, 20:117], blurred + 0.01 * randn(131, 97, 3).numpy()
    whole = restorer(noisy, kernel=SHAKE)
    assert psnr(truth, whole) > psnr(truth, blurred) + 5
    assert psnr(truth[:, -4:], whole[:, -4:]) > psnr(truth[:, -4:], blurred[:, -4:]) + 1
    monkeypatch.setattr(tiles, "TILE", 48)
    monkeypatch.setattr(tiles, "OVERLAP", 20)
    assert psnr(truth, restorer(noisy, kernel=SHAKE)) > psnr(truth, whole) - 0.15


def test_enlarging_beats_bicubic(restorer):
    truth = Image.fromarray(data.astronaut()[40:160, 170:290])
    small = truth.resize((40, 40), Image.BICUBIC)
    assert gap(restorer(small, scale=3), truth) < 0.9 * gap(
        small.resize((120, 120), Image.BICUBIC), truth
    )


def test_a_white_mask_and_transparency_mark_what_to_fill(restorer):
    scratch = np.zeros((36, 48), bool)
    scratch[:, 20:22] = True
    damaged = Image.fromarray(np.where(scratch[..., None], (255, 0, 255), PHOTO).astype(np.uint8))
    mended = restorer(damaged, mask=scratch)
    assert gap(np.array(mended)[scratch], np.array(PHOTO)[scratch]) < 20
    damaged.putalpha(Image.fromarray(~scratch))
    opaque = restorer(damaged, "inpainting")
    assert (opaque.mode, opaque.tobytes()) == ("RGB", mended.tobytes())


@pytest.mark.parametrize(
    "options",
    [
        {"task": "denoising"},
        {"scale": 5},
        {"kernel": SHAKE},
        {"task": "hdr"},
        {"task": "gamma_blur", "blur_sigma": 1},
    ],
)
@pytest.mark.parametrize("size", [(1, 1), (2, 9)])
def test_the_smallest_photos(restorer, options, size):
    result = restorer(Image.new("RGB", size, (128, 128, 128)), **options)
    assert result.size == tuple(side * options.get("scale", 1) for side in size)
    assert gap(result, 128) < 12


def test_arrays_and_tensors_come_back_as_they_went_in(restorer):
    array = np.array(PHOTO)
    expected = np.array(restorer(PHOTO, "denoising", noise=0.02))
    forms = [
        (array, 1),
        (array / 255, 1 / 255),
        (array.astype(np.uint16) * 257, 257),
        (torch.tensor(array).permute(2, 0, 1) / 255, 1 / 255),
    ]
    for image, unit in forms:
        result = restorer(image, "denoising", noise=0.02)
        assert (type(result), result.dtype, result.shape) == (type(image), image.dtype, image.shape)
        assert (
            gap(
                (result.permute(1, 2, 0).numpy() if torch.is_tensor(result) else result) / unit,
                expected,
            )
            < 0.5
        )
    assert restorer(array[..., 0], "denoising").shape == (36, 48)
    grey_in_colour = np.array(restorer(PHOTO.convert("L").convert("RGB"), scale=2))
    assert (grey_in_colour == grey_in_colour[..., :1]).all()
    with pytest.raises(RestoreError, match="black at 0 and white at 1"):
        restorer(array.astype(float), "denoising")


@given(height=st.integers(1, 1300), width=st.integers(1, 60), scale=st.sampled_from([1, 3, 50]))
def test_tile_weights_sum_to_one(height, width, scale):
    mosaic = tiles.Mosaic((height // scale + 1, width), Damage((Reduction(Fraction(scale)),)))
    for window in mosaic.windows:
        mosaic.add(window, torch.ones(mosaic.tile_size))
    assert (mosaic.image - 1).abs().max() < 1e-5


def test_ordinary_files_keep_what_they_had(tmp_path, capsys):
    (folder := tmp_path / "in").mkdir()
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    turned, alpha = Image.Exif(), Image.linear_gradient("L").resize(PHOTO.size)
    turned[0x0112] = 6
    grey, see_through = PHOTO.convert("L"), PHOTO.copy()
    see_through.putalpha(alpha)
    PHOTO.rotate(90, expand=True).save(
        folder / "turned é.JPG", exif=turned, progressive=True, quality=98, subsampling=0
    )
    PHOTO.convert("CMYK").save(folder / "ink.tif")
    PHOTO.save(folder / "twin.webp", lossless=True)
    PHOTO.save(folder / "twin.png", icc_profile=profile, dpi=(600, 600))
    PHOTO.quantize().save(folder / "palette.png")
    see_through.save(folder / "alpha.png")
    Image.fromarray(np.array(grey).astype(np.uint16) * 257).save(folder / "deep.png")
    (folder / "bad.png").write_bytes(b"not a picture")
    (folder / "notes.txt").write_text("stray")

    assert cli(folder, "-o", tmp_path / "out", "--task", "denoising", "--noise", "0.004") == 1
    assert "bad.png: it is damaged" in capsys.readouterr().err
    outputs = {path.stem: Image.open(path) for path in (tmp_path / "out").iterdir()}
    assert outputs.keys() == {
        "turned é",
        "ink",
        "twin.webp",
        "twin.png",
        "palette",
        "alpha",
        "deep",
    }
    for name, image in outputs.items():
        expected = {"deep": Image.open(folder / "deep.png"), "alpha": see_through}.get(name, PHOTO)
        assert image.mode == expected.mode
        assert gap(image, expected) < 4 * (257 if name == "deep" else 1)
    assert outputs["alpha"].getchannel("A").tobytes() == alpha.tobytes()
    assert outputs["twin.png"].info["icc_profile"] == profile
    assert outputs["twin.png"].info["dpi"] == pytest.approx((600, 600), abs=0.1)


def test_masks_are_matched_by_name(tmp_path):
    for name, column in (("a", 5), ("b", 30)):
        mask = np.zeros((36, 48), bool)
        mask[:, column] = True
        for folder in ("in", "masks"):
            (tmp_path / folder).mkdir(exist_ok=True)
        Image.fromarray(np.array(PHOTO) * ~mask[..., None]).save(tmp_path / "in" / f"{name}.png")
        np.save(tmp_path / "masks" / f"{name}.npy", mask)
    assert (
        cli(
            tmp_path / "in",
            "-o",
            tmp_path / "out",
            "--mask",
            tmp_path / "masks",
            "--samples",
            2,
            "--noise",
            0,
        )
        == 0
    )
    for name, column in (("a", 5), ("b", 30)):
        assert (
            gap(
                np.array(Image.open(tmp_path / "out" / f"{name}.png"))[:, column],
                np.array(PHOTO)[:, column],
            )
            < 20
        )
        spread = np.array(Image.open(tmp_path / "out" / f"{name}.uncertainty.png"))
        assert spread.mean(axis=(0, 2)).argmax() == column


def test_files_are_replaced_only_when_asked_and_inputs_never(tmp_path):
    PHOTO.save(source := tmp_path / "a b.png")
    (target := tmp_path / "out.jpg").write_text("precious")
    assert cli(source, "-o", target, "--scale", 2) == 1
    assert target.read_text() == "precious"
    status, output = command("restore", source, "-o", target, "--scale", 2, "--overwrite")
    assert status == 0, output
    assert Image.open(target).size == (96, 72)
    with pytest.raises(RestoreError, match="one of the inputs"):
        cli(tmp_path, "-o", tmp_path, "--scale", 2, "--overwrite")


def test_a_spread_and_a_result_never_share_a_file(tmp_path):
    for name in ("a.png", "A.uncertainty.png"):
        PHOTO.save(tmp_path / name)
    arguments = tmp_path, "-o", tmp_path / "out", "--task", "denoising", "--overwrite"
    with pytest.raises(RestoreError, match="Rename"):
        cli(*arguments, "--samples", 2)
    assert cli(*arguments) == 0


def test_an_outdated_spread_is_named_and_kept(tmp_path, caplog):
    PHOTO.save(source := tmp_path / "a.png")
    arguments = source, "-o", tmp_path / "b.png", "--task", "denoising", "--overwrite"
    assert cli(*arguments, "--samples", 2) == 0
    assert "earlier result" not in caplog.text
    assert cli(*arguments) == 0
    assert "b.uncertainty.png belongs to an earlier result" in caplog.text
    assert (tmp_path / "b.uncertainty.png").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "motion_blur"}, "needs --kernel"),
        ({"task": "denoising", "scale": 2}, "does not take --scale"),
        ({"task": "super_resolution", "kernel": SHAKE}, "needs --scale"),
        ({"blur_sigma": 30, "defocus": 30}, "Together the blurs span"),
        ({"defocus": 0}, "radius above 0"),
        ({"scale": 0.5}, "from 1 up"),
        ({"scale": float("nan")}, "from 1 up"),
        ({"task": "inpainting"}, "nothing to fill"),
        ({"mask": np.ones((3, 3))}, "same size"),
        ({"mask": PHOTO}, "not black and white"),
        ({"mask": np.arange(36 * 48).reshape(36, 48) % 48 != 5}, "may be inverted"),
        ({"mask": np.ones((48, 36))}, "Turn it"),
        ({"kernel": np.zeros((3, 3))}, "empty"),
        ({"scale": 1000}, "over the limit"),
        ({"task": "denoising", "noise": 5}, "fraction of the pixel range"),
    ],
)
def test_bad_options(restorer, options, message):
    with pytest.raises(RestoreError, match=message):
        restorer(PHOTO, **options)


def test_a_photo_past_the_limit_is_refused_unread(tmp_path):
    Image.new("1", (9000, 8000)).save(tmp_path / "huge.png")
    (tmp_path / "huge.png").write_bytes((tmp_path / "huge.png").read_bytes()[:200])
    with pytest.raises(RestoreError, match="over the limit of 64 megapixels"):
        read_photo(tmp_path / "huge.png")


def test_what_is_left_out_is_named(tmp_path):
    (folder := tmp_path / "in").mkdir()
    PHOTO.save(folder / "film.gif", save_all=True, append_images=[PHOTO.rotate(180)])
    (folder / "notes.txt").write_bytes(b"")
    (folder / "shot.NEF").write_bytes(b"")
    status, output = command("restore", folder, "-o", tmp_path / "out", "--task", "denoising")
    assert status == 0, output
    assert "Passing over notes.txt" in output
    assert "Passing over shot.NEF: camera raw. Develop it" in output
    assert "film.gif: the result will lack the later frames" in output


def test_a_deep_tiff_has_its_own_polarity_and_needs_a_known_white(tmp_path):
    grey = np.array(PHOTO.convert("L"))
    stored = Image.fromarray((255 - grey).astype(np.uint16) * 257)
    stored.save(tmp_path / "scan.tif", tiffinfo={PHOTOMETRIC_INTERPRETATION: 0})
    assert gap(read_photo(tmp_path / "scan.tif").samples(np.uint8)[..., 0], grey) == 0
    Image.fromarray(grey.astype(np.int32)).save(tmp_path / "wide.tif")
    with pytest.raises(RestoreError, match="white is unknown"):
        read_photo(tmp_path / "wide.tif")


def test_numpy_integers_and_byte_orders(restorer):
    deep = np.array(PHOTO).astype(np.uint16) * 257
    two, one = np.int64(2), np.int64(1)
    result = restorer(deep.astype(">u2"), scale=two, samples=one, seed=two)
    assert (result == restorer(deep, scale=2, seed=2)).all()


def test_without_noise_any_sampler_leaves_kept_pixels_alone():
    photo, mask = np.array(PHOTO)[:16, :16], np.eye(16, dtype=bool)
    result = Restorer(Flat(), "compact", "cpu")(photo, mask=mask, noise=0)
    assert (result[~mask] == photo[~mask]).all()
    assert (result[mask] != photo[mask]).any()


@pytest.mark.parametrize(
    "options",
    [
        {"task": "denoising", "noise": "0.02"},
        {"task": "denoising", "seed": None},
        {"task": "denoising", "samples": "2"},
        {"task": SHAKE},
        {"blur_sigma": "1"},
        {"scale": "2"},
        {"defocus": "2"},
        {"kernel": [[1, 2], [3]]},
        {"mask": object()},
        {"task": "denoising", "image": Image.new("RGB", (0, 0))},
        {"task": "denoising", "image": "photo.png"},
    ],
)
def test_values_of_the_wrong_type(restorer, options):
    with pytest.raises(RestoreError):
        restorer(**{"image": PHOTO} | options)


def test_a_bare_module_is_not_a_prior():
    with pytest.raises(RestoreError, match="Prior"):
        Restorer(prior=torch.nn.Identity())


def test_several_samples_show_that_a_hole_is_uncertain(tmp_path):
    PHOTO.save(photo := tmp_path / "a.png")
    hole = np.pad(np.ones((16, 16), bool), ((10, 10), (16, 16)))
    np.save(mask := tmp_path / "m.npy", hole)
    assert cli(photo, "-o", tmp_path / "b.png", "--mask", mask, "--samples", 3) == 0
    spread = np.array(Image.open(tmp_path / "b.uncertainty.png"))
    assert spread[hole].mean() > 20 > spread[~hole].mean()

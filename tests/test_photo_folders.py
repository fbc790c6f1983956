"""Where results go, what a repeat does, and what a full disk leaves."""

import os
import resource
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from photo_files import Unchanged, add_tiff_page, cli, idle_restorer, picture, speckle, stored
from PIL import Image

from restore import RestoreError


def fill(folder, *names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        picture(speckle(seed=seed)).save(folder / name)
    return folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@contextmanager
def disk_full_at(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("samples", [1, 2])
def test_a_full_disk_is_an_error_and_leaves_the_earlier_files(tmp_path, capsys, suffix, samples):
    target = tmp_path / f"b{suffix}"
    arguments = fill(tmp_path, "a.png") / "a.png", "-o", target, "--samples", samples, "--overwrite"
    assert cli(*arguments) == 0
    size = target.stat().st_size
    for result in tmp_path.glob("b.*"):
        result.write_bytes(b"earlier")
    before = contents(tmp_path)
    for limit in (size - 1, 0, 1, *np.random.default_rng(0).integers(2, size, 5).tolist()):
        with disk_full_at(limit):
            failures = cli(*arguments)
        assert (failures, contents(tmp_path)) == (1, before)
        assert f"Cannot write {target}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("width", "name", "scale"), [(16384, "b.webp", 1), (8192, "b.webp", 2), (65501, "b.jpg", 1)]
)
def test_a_result_too_wide_for_its_format_is_refused_first(tmp_path, capsys, width, name, scale):
    Image.new("L", (width, 1)).save(tmp_path / "a.png")
    assert cli(tmp_path / "a.png", "-o", tmp_path / name, "--scale", scale, task=None) == 1
    assert Unchanged.calls == 0
    assert f"would be {width * scale}x{scale}" in capsys.readouterr().err


def test_a_bad_last_page_is_refused_before_the_first_is_restored(tmp_path, capsys):
    add_tiff_page(tmp_path / "a.tif", speckle())
    add_tiff_page(tmp_path / "a.tif", speckle(3, np.float32) * np.nan)
    assert (cli(tmp_path / "a.tif", "-o", tmp_path / "b.tif"), Unchanged.calls) == (1, 0)
    assert "NaN" in capsys.readouterr().err


@pytest.mark.parametrize("form", [None, "jpg", "tif", "webp"])
def test_a_repeat_does_only_what_is_missing(tmp_path, form):
    arguments = fill(tmp_path / "in", "a.png", "b.png", "c.jpg"), "-o", tmp_path / "out"
    arguments += ("--format", form) if form else ()
    assert cli(*arguments) == 0
    whole = contents(tmp_path / "out")
    assert whole.keys() == {f"{stem}.{form or 'png'}" for stem in "abc"}
    # What a kill while writing leaves.
    cut = next((tmp_path / "out").glob("b.*")).rename(tmp_path / "out" / f".{'0' * 32}.partial")
    os.utime(cut, (0, 0))
    assert (cli(*arguments), Unchanged.calls) == (0, 1)
    assert (cli(*arguments), Unchanged.calls) == (0, 0)
    assert contents(tmp_path / "out") == whole
    assert (cli(*arguments, "--overwrite"), Unchanged.calls) == (0, 3)


def test_a_result_of_another_photo_or_other_options_is_not_finished(tmp_path, capsys):
    source, mask = fill(tmp_path, "a.png") / "a.png", tmp_path / "mask.npy"
    arguments = source, "-o", tmp_path / "b.png", "--mask", mask
    np.save(mask, np.eye(10, 14))
    assert cli(*arguments, task=None) == cli(*arguments, task=None) == 0
    assert cli(*arguments, "--noise", 0.1, task=None) == 1
    np.save(mask, np.eye(10, 14, 2))
    assert cli(*arguments, task=None) == 1
    np.save(mask, np.eye(10, 14))
    picture(speckle(seed=5)).save(source)
    assert cli(*arguments, task=None) == 1
    assert capsys.readouterr().err.count("add --overwrite") == 3


@pytest.mark.parametrize("flags", [(), ("--overwrite",), ("--samples", 2)])
def test_a_folder_that_is_its_own_output_is_restored_once(tmp_path, flags):
    fill(tmp_path, "a.jpg", "b.webp")
    assert cli(tmp_path, "-o", tmp_path, *flags) == 0
    once = contents(tmp_path)
    assert cli(tmp_path, "-o", tmp_path, *flags) == 0
    assert cli(*tmp_path.iterdir(), "-o", tmp_path, *flags) == 0
    assert contents(tmp_path) == once


def test_results_can_be_restored_again_into_another_folder(tmp_path):
    assert cli(fill(tmp_path / "in", "a.jpg"), "-o", tmp_path / "clean") == 0
    assert cli(tmp_path / "clean", "-o", tmp_path, "--scale", 2, task=None) == 0
    assert stored(tmp_path / "a.png").shape == (20, 28, 3)


def test_subfolders_keep_their_layout_and_exclude_results(tmp_path):
    fill(tmp_path, "1999/a.png", "2004/a.jpg", "2004/may/a.png", ".cache/a.png")
    with pytest.raises(RestoreError, match="add --recursive"):
        cli(tmp_path, "-o", tmp_path / "out")
    for name in ("out", "out", "other"):
        assert cli(tmp_path, "-o", tmp_path / name, "--recursive") == 0
        assert contents(tmp_path / name).keys() == {"1999/a.png", "2004/a.png", "2004/may/a.png"}
    assert np.array_equal(stored(tmp_path / "out/2004/may/a.png"), speckle(seed=2))


def test_masks_follow_the_layout_of_subfolders(tmp_path):
    fill(tmp_path, "x/a.png", "y/a.png")
    for name, column in (("x", 2), ("y", 9)):
        (tmp_path / "masks" / name).mkdir(parents=True)
        Image.fromarray(np.indices((10, 14))[1] == column).save(tmp_path / "masks" / name / "a.png")
    assert cli(tmp_path, "-ro", tmp_path / "out", "--mask", tmp_path / "masks", task=None) == 0
    assert contents(tmp_path / "out").keys() == {"x/a.png", "y/a.png"}
    for name, column in (("x", 2), ("y", 9)):
        changed = stored(tmp_path / "out" / name / "a.png") != stored(tmp_path / name / "a.png")
        assert set(changed.nonzero()[1]) == {column}


def test_a_final_slash_makes_a_folder(tmp_path):
    assert cli(fill(tmp_path, "a.png") / "a.png", "-o", f"{tmp_path}/res.v2/") == 0
    assert (tmp_path / "res.v2/a.png").is_file()


def test_jpeg_quality_is_chosen(tmp_path):
    assert cli(fill(tmp_path, "a.png"), "-o", tmp_path, "--format", "JPG", "--quality", 50) == 0
    assert Image.open(tmp_path / "a.jpg").quantization[0][:3] == [16, 11, 10]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("b.png", "--quality", 80), "is for JPEG"),
        (("b.jpg", "--quality", 0), "from 1 to 100"),
        (("b.jpg", "--format", "png"), "contradicts"),
        (("b.heic",), "End its name"),
        (("b.png", "--noise", "nan"), "fraction of the pixel range"),
    ],
)
def test_bad_options_stop_the_command(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(fill(tmp_path, "a.png"))
    with pytest.raises(RestoreError, match=message):
        cli("a.png", "-o", *flags)


def test_originals_in_an_inner_output_folder_are_never_replaced(tmp_path):
    before = contents(fill(tmp_path, "a.jpg", "best/a.png"))
    with pytest.raises(RestoreError, match="one of the inputs"):
        cli(tmp_path, "-o", tmp_path / "best", "--recursive", "--overwrite")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("change", ["revision", "code", "weights"])
def test_a_result_of_a_changed_method_is_not_taken_for_finished(tmp_path, monkeypatch, change):
    prior = idle_restorer().engine.prior
    monkeypatch.setattr(prior, "digest", "unknown")
    words = fill(tmp_path / "in", "a.png"), "-o", tmp_path / "out"
    assert cli(*words) == cli(*words) == 0
    if change == "revision":
        monkeypatch.setattr(Unchanged, "revision", 2)
    elif change == "code":
        monkeypatch.setattr(Unchanged, "__module__", "helpers")
    else:
        monkeypatch.setattr(prior, "offset", torch.ones(1), raising=False)
    assert cli(*words) == 1

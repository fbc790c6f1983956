"""`task=blind_motion_blur`: the sampler gets an estimated kernel, and a shift costs nothing."""

import numpy as np
import pytest
import torch
from commands import run_eval
from helpers import face, read_records, write_photos
from hypothesis import given
from hypothesis import strategies as st

from eval.metrics.alignment import best_shift, kernel_similarity, shifted
from eval.report.cli import report
from restore import RestoreError
from restore.operators.kernels import motion_kernel

QUARTERS = st.integers(-12, 12).map(lambda count: count / 4)
SHAKE = [
    "operator.side=9",
    "operator.seed=3",
    "noise.sigma=0.01",
    "sampler=dpir",
    "sampler.steps=4",
]
KERNEL = torch.tensor(motion_kernel(9, 0.5, np.random.default_rng(3)), dtype=torch.float32)


@given(QUARTERS, QUARTERS)
def test_a_shift_is_found(down, across):
    assert best_shift(shifted(face()[0], (down, across)), face()[0]) == (down, across)


def test_a_whole_shift_moves_pixels_unchanged():
    image = face()[0]
    torch.testing.assert_close(shifted(image, (2, -1))[:, 2:, :-1], image[:, :-2, 1:])


def test_similarity_ignores_the_centre_and_the_scale():
    moved = torch.nn.functional.pad(3 * KERNEL, (4, 0, 0, 2))
    assert kernel_similarity(KERNEL, moved) == pytest.approx(1)
    assert kernel_similarity(torch.ones(1, 4), torch.ones(4, 1)) == pytest.approx(0.25)


def test_the_sampler_gets_the_estimate_and_its_centre_does_not_matter(tmp_path, monkeypatch):
    photos = write_photos(tmp_path / "photos", 1, 64)
    line = [*SHAKE, "dataset.size=64"]

    def blind(name, kernel):
        monkeypatch.setattr("eval.blind.estimate_kernel", lambda *_: kernel)
        run_eval(photos, tmp_path / name, "task=blind_motion_blur", *line)
        return read_records(tmp_path / name)["photo0"]

    told = ["task=motion_blur", "operator.boundary=reflect", "operator.cutoff=0"]
    known = run_eval(photos, tmp_path / "told", *told, *line)["metrics"]["psnr"]
    exact, none = blind("exact", KERNEL), blind("none", torch.ones(1, 1))
    moved = blind("moved", torch.nn.functional.pad(KERNEL, (2, 0, 0, 0)))
    assert exact["metrics"]["psnr"] == pytest.approx(known, abs=0.01)
    assert (exact["shift"], moved["shift"]) == ([0, 0], [0, 1])
    assert moved["metrics"]["psnr"] > none["metrics"]["psnr"] + 2
    assert [exact["kernel_similarity"], moved["kernel_similarity"]] == pytest.approx([1, 1])
    assert none["kernel_similarity"] == pytest.approx(float(KERNEL.max() / KERNEL.norm()), abs=1e-4)
    text = (report([tmp_path / "told", tmp_path / "exact"]) / "report.md").read_text()
    assert "## blind_motion_blur, folder" in text and "## motion_blur, folder" in text
    assert text.count("Kernel similarity") == 1


def test_a_real_estimate_is_near_the_kernel(tmp_path):
    photos = write_photos(tmp_path / "photos", 1, 128)
    line = [*SHAKE, "operator.side=21", "operator.seed=4", "dataset.size=128"]
    summary = run_eval(photos, tmp_path / "out", "task=blind_motion_blur", *line)
    assert summary["kernel_similarity"] > 0.8
    assert summary["metrics"]["psnr"] > summary["input_psnr"] + 1


def test_only_a_blur_can_be_blind(photos, tmp_path):
    with pytest.raises(RestoreError, match="needs the operator motion_blur"):
        run_eval(photos, tmp_path, "+task.blind=true")
    with pytest.raises(RestoreError, match="40 pixels a side"):
        run_eval(photos, tmp_path, "task=blind_motion_blur")

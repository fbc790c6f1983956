"""Enlarging pictures that were reduced with little or no smoothing."""

from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import load_file
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

from restore.photo.aliasing import WEIGHTS, Smoothing, smoothing_of
from restore.photo.harms import Reduction
from restore.photo.inputs import as_photo
from train import aliasing

SCENE = data.astronaut()[300:492, 60:252]


def reduced(scene, scale, way):
    side = round(len(scene) / scale)
    if way == "corner":
        kept = (np.arange(side) * scale).astype(int)
        return scene[kept][:, kept]
    return np.array(Image.fromarray(scene).resize((side, side), Image.Resampling[way]))


def judged(picture, scale, unknown=None):
    return smoothing_of(as_photo(picture).pixels, scale, unknown)


@pytest.mark.parametrize("scale", [1.5, 2, 3, 4])
def test_the_smoothing_is_found(scale):
    assert judged(reduced(data.coffee()[:384, :384], scale, "NEAREST"), scale) is Smoothing.NONE
    for way in ("BICUBIC", "BILINEAR", "LANCZOS"):
        assert judged(reduced(data.coffee()[:384, :384], scale, way), scale) is Smoothing.FULL
    assert judged(data.astronaut(), scale) is Smoothing.FULL


@pytest.mark.parametrize(("scale", "way"), [(1.5, "NEAREST"), (2, "NEAREST"), (3, "corner")])
def test_an_unsmoothed_picture_beats_bicubic(restorer, scale, way):
    scene = SCENE[:144, :144]
    small = reduced(scene, scale, way)
    bicubic = np.array(Image.fromarray(small).resize((144, 144), Image.BICUBIC))
    assert psnr(scene, restorer(small, scale=scale)) > psnr(scene, bicubic)


def test_scratches_are_not_taken_for_jagged_edges():
    small, scratches = reduced(SCENE, 2, "BICUBIC"), np.zeros((96, 96), bool)
    scratches[:30] = np.random.default_rng(0).random((30, 96)) < 0.2
    small[scratches] = 255
    assert judged(small, 2) is Smoothing.NONE
    assert judged(small, 2, torch.tensor(scratches)) is Smoothing.FULL


@given(
    height=st.integers(1, 50),
    width=st.integers(1, 50),
    scale=st.fractions(1, 9, max_denominator=20),
)
def test_a_plain_picture_of_any_size_stays_plain(height, width, scale):
    plain = torch.full((3, height, width), 0.3)
    assert Reduction.of(plain, scale, None).smoothing is Smoothing.FULL
    assert (Reduction(scale, Smoothing.NONE).settled(plain) - 0.3).abs().max() < 1e-6


def test_a_reduction_says_what_was_found():
    assert str(Reduction(Fraction(3, 2))) == "enlarging 1.5 times"
    assert "without smoothing" in str(Reduction(Fraction(2), Smoothing.NONE))


def test_training_makes_weights_like_the_packaged_ones():
    with torch.random.fork_rng():
        judge = aliasing.trained([Image.fromarray(data.camera())], examples=64, epochs=4)
    assert all(weights.isfinite().all() for weights in judge.parameters())
    assert {k: v.shape for k, v in judge.state_dict().items()} == {
        k: v.shape for k, v in load_file(WEIGHTS).items()
    }

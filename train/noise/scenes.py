"""Pictures with no noise to remove, many of which hold something that looks like noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageFilter
from scipy import signal
from torch import Tensor

from restore.operators.kernels import gaussian_kernel, motion_kernel
from train.turbo.degradations import log_uniform
from train.turbo.pictures import rendered

MARGIN = 8
MOST_REDUCTION = 5
RESAMPLINGS = ("BICUBIC", "BICUBIC", "LANCZOS", "LANCZOS", "BOX", "BILINEAR", "NEAREST")


class Mix(NamedTuple):
    """The shares of simulated photos that are so."""

    drawn: float = 0.1
    blurred: float = 0.25
    grey: float = 0.17
    compressed: float = 0.5
    brightened: float = 0.3
    overexposes: bool = False
    """Light may lie beyond black and white, where clipping then takes its noise away."""


USUAL, TRICKY = Mix(), Mix(0.22, 0.45, 0.28, 0.4, 0.5, overexposes=True)
FULL_SIZE = Mix(drawn=0.05, blurred=0.55, grey=0.1, compressed=0.6)
"""A camera's photo at its own size is softer than the reduced ones that are trained on."""


def scene(
    photos: Sequence[Image.Image], side: int, grey: bool, mix: Mix, rng: np.random.Generator
) -> Tensor:
    """A (1,3,side,side) picture."""
    wide = side + 2 * MARGIN
    if rng.random() < mix.drawn:
        pixels = _drawing(wide, rng)
    else:
        pixels = _view(photos[int(rng.integers(len(photos)))], wide, rng)
    if rng.random() < mix.brightened:
        pixels = pixels * rng.uniform(0.6, 1.7) + rng.uniform(-0.4, 0.4)
    pixels = pixels if mix.overexposes else pixels.clamp(-1, 1)
    if rng.random() < mix.blurred:
        pixels = _blurred(pixels, rng)
    pixels = pixels[None, :, MARGIN:-MARGIN, MARGIN:-MARGIN]
    return pixels.mean(dim=1, keepdim=True).expand_as(pixels) if grey else pixels


def blob(side: int, share: float, rng: np.random.Generator) -> Tensor:
    """An (H,W) map of a few rounded areas that cover about this share of it."""
    field = F.interpolate(torch.tensor(rng.random((1, 1, 4, 4))), side, mode="bilinear")[0, 0]
    return field < field[::4, ::4].quantile(share)


def _view(photo: Image.Image, side: int, rng: np.random.Generator) -> Tensor:
    """A photo's own grain counts as part of it."""
    most = min(MOST_REDUCTION, min(photo.size) / side)
    seen = side if rng.random() < 0.35 else int(side * log_uniform(rng, min(1, most), most))
    seen = min(seen, *photo.size)
    left, top = (int(rng.integers(length - seen + 1)) for length in photo.size)
    way = Image.Resampling[RESAMPLINGS[rng.integers(len(RESAMPLINGS))]]
    view = photo.resize((side, side), way, (left, top, left + seen, top + seen))
    if rng.random() < 0.15:
        sharpening = ImageFilter.UnsharpMask(rng.uniform(0.5, 1.5), int(rng.integers(30, 150)), 0)
        view = view.filter(sharpening)
    pixels = torch.from_numpy(np.array(view)).permute(2, 0, 1) / 127.5 - 1
    pixels = pixels[rng.permutation(3)] if rng.random() < 0.15 else pixels
    return pixels.rot90(int(rng.integers(4)), (1, 2))


def _drawing(side: int, rng: np.random.Generator) -> Tensor:
    kind = rng.random()
    if kind < 0.15:  # Pixel art and bar codes.
        cell, palette = int(rng.integers(3, 12)), rng.uniform(-1.2, 1.2, (3, rng.integers(2, 5)))
        cells = rng.integers(palette.shape[1], size=(side // cell + 1,) * 2)
        return torch.tensor(palette[:, cells.repeat(cell, 0).repeat(cell, 1)[:side, :side]]).float()
    pixels = rendered(side, rng)
    if kind < 0.3:  # With no antialiasing.
        dark, light = pixels.amin(dim=(1, 2), keepdim=True), pixels.amax(dim=(1, 2), keepdim=True)
        return torch.where(pixels.mean(dim=0) > (dark + light).mean() / 2, light, dark)
    return pixels


def _blurred(pixels: Tensor, rng: np.random.Generator) -> Tensor:
    """By a shake or a lens, which may leave a subject sharp."""
    side, kind = 2 * MARGIN + 1, rng.random()
    if kind < 0.4:
        kernel = motion_kernel(side, rng.uniform(0.2, 1), rng)
    else:
        kernel = gaussian_kernel(side, log_uniform(rng, 0.5, 3.5))
    weights = (kernel / kernel.sum()).astype(np.float32)[None]
    soft = torch.from_numpy(signal.fftconvolve(pixels.numpy(), weights, "same", axes=(1, 2)))
    if kind > 0.8:
        return torch.where(blob(pixels.shape[-1], rng.uniform(0.2, 0.8), rng), pixels, soft)
    return soft

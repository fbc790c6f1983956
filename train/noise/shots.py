"""Simulated photos whose noise is known."""

import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from tqdm import trange

from restore.operators.jpeg import libjpeg_tables
from restore.photo.compression import Compression
from train.cameras import cameras_noise, level_of, processed_noise
from train.noise.scenes import USUAL, Mix, blob, scene
from train.turbo.degradations import log_uniform

SIDE = 112
SUBSAMPLINGS = {"4:4:4": (1, 1), "4:2:2": (1, 2), "4:2:0": (2, 2)}


class Shot(NamedTuple):
    """The pictures are (3,H,W), and the levels are those of a `Reading`, but not logs."""

    truth: Tensor
    pixels: Tensor
    unknown: Tensor | None
    compression: Compression | None
    """None also where it would not be found."""
    level: float
    coarse: float
    error: float
    storage: str


def shots(photos: Sequence[Image.Image], count: int, seed: int, mix: Mix = USUAL) -> Iterator[Shot]:
    for number in trange(count, desc="Simulating", disable=None):
        yield shoot(photos, mix, np.random.default_rng([seed, number]))


def shoot(photos: Sequence[Image.Image], mix: Mix, rng: np.random.Generator) -> Shot:
    grey, compressed = rng.random() < mix.grey, rng.random() < mix.compressed
    truth = scene(photos, SIDE, grey, mix, rng)
    noise = _noise(truth, grey, compressed, rng)
    level, coarse = level_of(noise, 2), level_of(noise.mean(dim=1), 4) * (1 if grey else 3**0.5)
    truth, pixels, plain = truth.clamp(-1, 1), (truth + noise).clamp(-1, 1), _plain_area(rng)
    if plain is not None:
        tone = float(rng.choice([-1, 1, 1, rng.uniform(-1, 1)]))
        truth, pixels = truth.masked_fill(plain, tone), pixels.masked_fill(plain, tone)

    compression, error, storage = None, level, "Lossless"
    if compressed:
        pixels, compression = _compressed(pixels[0], grey, rng)
        storage = "Lossy, with no known tables"
        if compression:
            storage = f"JPEG {'below' if compression.quality < 60 else 'from'} quality 60"
        share = 1 if plain is None else float((~plain).float().mean())
        error = level_of(pixels - truth[0], 2) / share**0.5
    else:
        pixels = pixels[0] if rng.random() < 0.1 else _bytes(pixels[0]) / 127.5 - 1
    return Shot(truth[0], pixels, _holes(rng), compression, level, coarse, error, storage)


def _noise(truth: Tensor, grey: bool, compressed: bool, rng: np.random.Generator) -> Tensor:
    if rng.random() < (0.35 if compressed else 0.25):
        return torch.zeros_like(truth)
    kind = rng.random()
    if kind < (0.5 if compressed else 0.25):
        return log_uniform(rng, 0.008, 0.15) * processed_noise(truth, grey, rng)
    if kind < (0.85 if compressed else 0.6):
        return log_uniform(rng, 0.006, 0.25) * cameras_noise(truth, grey, rng)
    white = torch.from_numpy(rng.standard_normal(truth.shape, np.float32))
    return log_uniform(rng, 0.005, 0.6) * (white[:, :1].expand_as(white) if grey else white)


def _plain_area(rng: np.random.Generator) -> Tensor | None:
    """A frame or a burnt-out sky, which has no noise whatever the rest has."""
    kind = rng.random()
    if kind < 0.05:
        return blob(SIDE, rng.uniform(0.1, 0.8), rng)
    if kind > 0.15:
        return None
    top, left, bottom, right = rng.integers(SIDE // 3, size=4) * (rng.random(4) < 0.8)
    frame = torch.ones(SIDE, SIDE, dtype=torch.bool)
    frame[top : SIDE - bottom, left : SIDE - right] = False
    return frame


def _holes(rng: np.random.Generator) -> Tensor | None:
    """Scattered pixels or lines, which leave no patch whole."""
    if rng.random() > 0.04:
        return None
    shape = [(SIDE, SIDE), (SIDE, 1), (1, SIDE)][rng.integers(3)]
    return torch.from_numpy(rng.random(shape) < rng.uniform(0.02, 0.75)).expand(SIDE, SIDE)


def _compressed(
    pixels: Tensor, grey: bool, rng: np.random.Generator
) -> tuple[Tensor, Compression | None]:
    quality = int(log_uniform(rng, 5, 60) if rng.random() < 0.25 else rng.uniform(60, 100))
    name = "4:4:4" if grey else str(rng.choice(list(SUBSAMPLINGS), p=(0.2, 0.15, 0.65)))
    found = rng.random() < 0.85
    kind = "JPEG" if found or rng.random() < 0.7 else "WEBP"
    top, left = (0, 0) if found else map(int, rng.integers(16, size=2))
    samples = np.pad(_bytes(pixels).permute(1, 2, 0), ((top, 0), (left, 0), (0, 0)), "reflect")
    Image.fromarray(samples).save(file := io.BytesIO(), kind, quality=quality, subsampling=name)
    decoded = np.array(Image.open(file).convert("L" if grey else "RGB").convert("RGB"))
    pixels = torch.from_numpy(decoded[top:, left:]).permute(2, 0, 1) / 127.5 - 1
    tables = torch.tensor(libjpeg_tables(quality)).float()
    return pixels, Compression(tables, SUBSAMPLINGS[name]) if found else None


def _bytes(pixels: Tensor) -> Tensor:
    return (127.5 * pixels + 127.5).round().byte()

"""Trains the network that tells how a photo was reduced: `python -m train.aliasing PHOTOS OUTPUT`."""

import argparse
import io
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageFilter
from PIL.Image import Resampling
from safetensors.torch import save_file
from torch import Tensor

from restore.photo.aliasing import PATCH, Judge, Smoothing, detail

BATCH = 64
LEARNING_RATE = 6e-3
MARGIN = 4
"""Room for a filter's taps, in the small picture's pixels."""
FULL_SHARES = {"BICUBIC": 0.24, "LANCZOS": 0.12, "BILINEAR": 0.04, "ordinary": 0.12}
SHARES = FULL_SHARES | {"BOX": 0.16, "NEAREST": 0.22, "plain BILINEAR": 0.06, "plain BICUBIC": 0.04}
"""Of the ways to reduce. A plain one has no antialiasing, and an ordinary photo was not reduced."""
LARGEST_LIGHT_SCALE = {"BOX": math.inf, "NEAREST": 0, "plain BILINEAR": 2.5, "plain BICUBIC": 1.8}
"""Beyond it, the filter is so narrow that a single pixel stands for it best."""


def smoothing(way: str, scale: float) -> Smoothing:
    if way in FULL_SHARES:
        return Smoothing.FULL
    return Smoothing.LIGHT if scale <= LARGEST_LIGHT_SCALE[way] else Smoothing.NONE


def reduced(photo: Image.Image, way: str, scale: float, rng: np.random.Generator) -> Image.Image:
    """A random part of a grey photo, as a patch with its margins."""
    side = PATCH + 2 * MARGIN
    length = side if way == "ordinary" else round(side * scale)
    left, top = (int(rng.integers(max(1, full - length))) for full in photo.size)
    part = photo.crop((left, top, left + length, top + length))
    if way == "ordinary":
        return part.filter(ImageFilter.UnsharpMask(rng.uniform(0.5, 2), int(rng.integers(80)), 0))
    if rng.random() < 0.35:  # A camera's own pixels are softer than the training photos'.
        part = part.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.7)))
    resampling = Resampling[way.removeprefix("plain ")]
    if way.startswith("plain"):
        affine = length / side, 0, 0, 0, length / side, 0
        return part.transform((side, side), Image.Transform.AFFINE, affine, resampling)
    return part.resize((side, side), resampling)


def recorded(picture: Image.Image, rng: np.random.Generator) -> Tensor:
    """Its middle in [-1,1], after any noise and compression."""
    values = np.array(picture, dtype=np.float32)
    if rng.random() < 0.3:
        values += rng.normal(0, 12 ** rng.random(), values.shape)
    picture = Image.fromarray(values.round().clip(0, 255).astype(np.uint8))
    if rng.random() < 0.3:
        picture.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(60, 98)))
        picture = Image.open(file)
    return torch.tensor(np.array(picture))[None, MARGIN:-MARGIN, MARGIN:-MARGIN] / 127.5 - 1


def example(photos: Sequence[Image.Image], rng: np.random.Generator) -> tuple[Tensor, float, int]:
    way = str(rng.choice(list(SHARES), p=list(SHARES.values())))
    photo = photos[int(rng.integers(len(photos)))]
    scale = float(rng.choice([1.5, 2, 2, 2, 3, 4, 4, *(1.1 * 6 ** rng.random(3))]))
    # The more detailed of two, since such patches decide.
    parts = [reduced(photo, way, scale, rng) for _ in range(2)]
    best = max(parts, key=lambda part: float(detail(torch.tensor(np.array(part)).float()).sum()))
    return recorded(best, rng), scale, list(Smoothing).index(smoothing(way, scale))


def trained(photos: Sequence[Image.Image], examples: int = 40_000, epochs: int = 12) -> Judge:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    drawn = list(zip(*(example(photos, rng) for _ in range(examples)), strict=True))
    patches, scales, kinds = torch.stack(drawn[0]), torch.tensor(drawn[1]), torch.tensor(drawn[2])
    judge = Judge().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(judge.parameters(), weight_decay=0.02)
    steps = epochs * math.ceil(examples / BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, steps)
    for _ in range(epochs):
        for batch in torch.randperm(examples).split(BATCH):
            turned = patches[batch].rot90(int(rng.integers(4)), (2, 3)) * float(rng.choice([-1, 1]))
            optimizer.zero_grad()
            F.cross_entropy(judge(turned, scales[batch]), kinds[batch]).backward()
            optimizer.step()
            schedule.step()
    return judge


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of clean photos of 300 pixels and up")
    parser.add_argument("output", type=Path, help="a .safetensors file")
    arguments = parser.parse_args()
    judge = trained([Image.open(path).convert("L") for path in sorted(arguments.photos.iterdir())])
    save_file({k: v.contiguous() for k, v in judge.state_dict().items()}, arguments.output)


if __name__ == "__main__":
    main()

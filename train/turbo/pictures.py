"""The clean pictures to train on: varied views of photos, and rendered text and drawings."""

import string
from functools import cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

MOST_REDUCTION = 2
"""A photo's crop is this many times the side that is trained on."""
SMALLEST_CROP = 32
RENDERED_SHARE = 0.05
OVERSAMPLING = 3
FONTS = ("DejaVuSans", "DejaVuSerif", "DejaVuSansMono", "DejaVuSans-Bold", "STIXGeneral", "cmr10")
LETTERS = list(
    4 * string.ascii_lowercase + string.ascii_uppercase + string.digits + 24 * " " + ".,"
)


def picture(crop: Tensor, rng: np.random.Generator) -> Tensor:
    """A (C,S,S) picture from a photo's crop of `MOST_REDUCTION` times that side."""
    side = crop.shape[-1] // MOST_REDUCTION
    if rng.random() < RENDERED_SHARE:
        return rendered(side, rng).to(crop)
    seen = side if rng.random() < 0.35 else int(side * rng.uniform(1.2, MOST_REDUCTION))
    top, left = rng.integers(crop.shape[-1] - seen + 1, size=2)
    view = crop[None, :, top : top + seen, left : left + seen]
    view = F.interpolate(view, (side, side), mode="bicubic", antialias=True)[0].clamp(-1, 1)
    return view.mT if rng.random() < 0.3 else view


def rendered(side: int, rng: np.random.Generator) -> Tensor:
    """Lines of random letters, or shapes, on a plain ground."""
    size, on_paper = OVERSAMPLING * side, rng.random() < 0.6

    def colour(low: int, high: int) -> tuple[int, ...]:
        grey = rng.integers(low, high)
        return tuple(map(int, [grey] * 3 if rng.random() < 0.5 else rng.integers(low, high, 3)))

    canvas = Image.new("RGB", (size, size), colour(215 if on_paper else 0, 280))
    pen = ImageDraw.Draw(canvas)
    if rng.random() < 0.5:
        height = OVERSAMPLING * int(rng.integers(8, 30))
        font, ink = _font(str(rng.choice(FONTS)), height), colour(0, 60 if on_paper else 256)
        for top in range(-int(rng.integers(height)), size, int(1.3 * height)):
            pen.text((-height, top), "".join(rng.choice(LETTERS, 4 * size // height)), ink, font)
    else:
        for _ in range(rng.integers(4, 20)):
            points = rng.uniform(-size / 4, 1.25 * size, (rng.integers(3, 6), 2))
            width, kind = int(rng.integers(2, 12)), rng.integers(3)
            if kind == 0:
                pen.line(points.flatten().tolist(), colour(0, 160), width, "curve")
            elif kind == 1:
                pen.polygon(points.flatten().tolist(), colour(0, 256))
            else:
                box = np.sort(points[:2], axis=0).flatten().tolist()
                pen.ellipse(box, colour(0, 256), colour(0, 80), width)
    pixels = np.array(canvas.reduce(OVERSAMPLING))
    return torch.from_numpy(pixels).permute(2, 0, 1) / 127.5 - 1


@cache
def _font(name: str, height: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", f"{name}.ttf"), height)

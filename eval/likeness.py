"""Knowing an image again after it was renamed, resized or compressed."""

from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import torch.nn.functional as F

from restore.files.images import read_image

SIDE, CELL = 12, 16
MOST_DIFFERENCE = 0.06
"""Between two copies' thumbnails, as a share of their contrast."""


def thumbnail(path: Path) -> str:
    """The central square in grey, as a few hexadecimal bytes."""
    grey = F.avg_pool2d(read_image(path, SIDE * CELL).mean(dim=0, keepdim=True), CELL)
    return (127.5 * (grey + 1)).round().byte().numpy().tobytes().hex()


def first_copy(paths: Iterable[Path], thumbnails: Collection[str]) -> tuple[Path, int] | None:
    """A file that shows one of the thumbnails' pictures, with that thumbnail's number."""
    known = np.array([_levels(each) for each in thumbnails])
    for path in paths:
        differences = np.sqrt(((known - _levels(thumbnail(path))) ** 2).mean(axis=1))
        if (alike := differences <= MOST_DIFFERENCE * known.std(axis=1)).any():
            return path, int(alike.argmax())
    return None


def _levels(text: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(text), np.uint8).astype(float)

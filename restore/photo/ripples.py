"""Reading a kernel from a JPEG, whose ripples around it would count as blur.

The decoder cut off the ripples that were darker than black, so those that remain add up to much
light. With the lost ones put back, the file's coefficients tell the kernel well, as it is not negative.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from restore.files.photo import JpegCoding, upright
from restore.operators.jpeg import BLOCK

Levels = NDArray[np.float64]

WHITE, MIDDLE = 255, 128
ROUNDS, STEPS = 40, 100
MEMORY = 0.5
"""How much of a round's misfit the next one starts with, which frees it from a wrong rounding."""
LEVEL_SHARE = 0.6
"""A border with this share of equal pixels is a background."""


def without_ripples(picture: Levels, coding: JpegCoding, longest: int) -> Levels:
    """Of an upright grey picture in levels of 255. One too busy for a kernel of `longest` stays."""
    shape = picture.shape[::-1] if coding.orientation > 4 else picture.shape
    stored = np.empty(shape)
    upright(stored, coding.orientation)[:] = picture
    padded = np.pad(stored, [(0, -side % BLOCK) for side in shape], "edge")
    busy = np.ptp(_blocks(padded), axis=(2, 3)) > 0
    if not 0 < busy.sum() <= (longest // BLOCK + 2) ** 2:
        return picture

    border = np.concatenate([stored[0], stored[-1], stored[:, 0], stored[:, -1]])
    black = np.median(border) * (np.mean(border == np.median(border)) > LEVEL_SHARE)
    table = np.reshape(coding.tables[0], (BLOCK, BLOCK)).clip(min=1).astype(float)
    decoded = _unclipped(_blocks(padded)[busy], table)
    _blocks(padded)[busy] = _nearest_above(black, decoded, table)
    # What is fainter than its block's deepest ripple, and far from anything brighter, is one too.
    lit = padded > black
    depths = black - decoded.min(axis=(1, 2), keepdims=True)
    _blocks(lit)[busy] &= _blocks(padded)[busy] > black + depths
    padded[~ndimage.binary_dilation(lit, np.ones((3, 3)))] = black
    return upright(padded[: shape[0], : shape[1]], coding.orientation).copy()


def _unclipped(blocks: Levels, table: Levels) -> Levels:
    """Blocks that a file can hold, and that a decoder would clip to the given ones."""
    least, most = np.where(blocks <= 0, -np.inf, blocks), np.where(blocks >= WHITE, np.inf, blocks)
    misfit = np.zeros_like(blocks)
    for _ in range(ROUNDS):
        decoded = _pixels((_cosines(blocks - misfit - MIDDLE) / table).round() * table) + MIDDLE
        blocks = (decoded + misfit).clip(least, most)
        misfit = MEMORY * (decoded + misfit - blocks)
    return decoded


def _nearest_above(black: float, blocks: Levels, table: Levels) -> Levels:
    """Each coefficient's distance counts in its own steps. Accelerated projected gradients."""
    weights = (table.min() / table) ** 2
    found = ahead = blocks.clip(black, WHITE)
    for step in range(STEPS):
        moved = (ahead - _pixels(weights * _cosines(ahead - blocks))).clip(black, WHITE)
        found, ahead = moved, moved + step / (step + 3) * (moved - found)
    return found


def _blocks(plane: NDArray[np.generic]) -> NDArray:
    """A view of shape (rows, columns, 8, 8)."""
    return plane.reshape(len(plane) // BLOCK, BLOCK, -1, BLOCK).swapaxes(1, 2)


def _cosines(blocks: Levels) -> Levels:
    return fft.dctn(blocks, axes=(1, 2), norm="ortho")


def _pixels(cosines: Levels) -> Levels:
    return fft.idctn(cosines, axes=(1, 2), norm="ortho")

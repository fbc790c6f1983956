"""The orthonormal cosine transform of square blocks."""

import math

import numpy as np
from torch import Tensor


def cosine_basis(side: int, like: Tensor) -> Tensor:
    """A row for each frequency."""
    rows = np.cos(np.outer(np.arange(side), np.arange(side) + 0.5) * (math.pi / side))
    return like.new_tensor(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def blocks_of(planes: Tensor, side: int) -> Tensor:
    """From (...,H,W) to (...,rows,columns,side,side)."""
    return planes.unfold(-2, side, side).unfold(-2, side, side)


def planes_of(blocks: Tensor) -> Tensor:
    return blocks.transpose(-3, -2).flatten(-2).flatten(-3, -2)


def spectra(blocks: Tensor) -> Tensor:
    basis = cosine_basis(blocks.shape[-1], blocks)
    return basis @ blocks @ basis.T

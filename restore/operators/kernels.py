"""Blur kernels: square arrays that sum to 1."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from restore.errors import require

Kernel = NDArray[np.float64]

MAX_SIDE = 1025


def gaussian_kernel(side: int, std: float) -> Kernel:
    """Cut off at four standard deviations, as `scipy.ndimage.gaussian_filter` is."""
    _check_side(side)
    require(std > 0, f"The blur's standard deviation must be positive; it is {std}.")
    offsets = np.arange(side) - side // 2
    taps = np.exp(-0.5 * (offsets / std) ** 2) * (np.abs(offsets) <= int(4 * std + 0.5))
    return np.outer(taps, taps) / taps.sum() ** 2


def motion_kernel(side: int, intensity: float, rng: np.random.Generator) -> Kernel:
    """The trace of a shaking camera. `intensity` runs from 0 (a straight line) to 1 (erratic).

    The path follows the distribution of Levi Borodenko's `motionblur`, which DPS and its successors
    use. It is drawn at twice the size and then shrunk.
    """
    _check_side(side)
    require(0 <= intensity <= 1, f"operator.intensity must lie in [0,1]; it is {intensity}.")
    diagonal = 2 * side * math.sqrt(2)
    while True:
        path = _shake(diagonal, intensity, rng) + complex(side, side)
        canvas = Image.new("L", (2 * side, 2 * side))
        points = [(point.real, point.imag) for point in path]
        ImageDraw.Draw(canvas).line(points, fill=255, width=max(1, int(diagonal / 150)))
        canvas = canvas.filter(ImageFilter.GaussianBlur(int(diagonal / 100)))
        kernel = np.array(canvas.resize((side, side), Image.Resampling.LANCZOS), dtype=np.float64)
        if kernel.any():  # A path can miss the canvas.
            return kernel / kernel.sum()


def _shake(diagonal: float, intensity: float, rng: np.random.Generator) -> NDArray[np.complex128]:
    """The vertices of a random path, centred on 0."""
    length = 0.75 * diagonal * (rng.random() + rng.uniform(0, intensity**2))
    strides: list[float] = []
    while sum(strides) < length:
        stride = rng.beta(1, 30) * (1.1 - intensity) * diagonal
        if stride < length:
            strides.append(stride)

    widest, flip_chance = rng.uniform(0, intensity * math.pi), rng.beta(2, 20)
    headings = [rng.uniform(-widest, widest)]
    for _ in strides[1:]:
        size = rng.triangular(0, intensity * widest, widest + 0.1)
        headings.append(
            math.copysign(size, headings[-1]) * (-1 if rng.random() < flip_chance else 1)
        )
    vertices = np.cumsum(np.array(strides) * np.exp(1j * np.array(headings)))
    return (vertices - vertices.mean()) * np.exp(1j * rng.uniform(0, math.pi))


def _check_side(side: int) -> None:
    require(
        isinstance(side, int) and 1 <= side <= MAX_SIDE,
        f"A kernel's side must be from 1 to {MAX_SIDE}; it is {side}.",
    )

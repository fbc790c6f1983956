"""Winograd's method (Lavin and Gray, 2016), as matrix products: float32, with a fifth of the
multiplications.

An image is cut into overlapping squares. Each is transformed, has its channels mixed at each
position, and is transformed back. The squares are dealt out into one lane for each thread, and the
lane is the outermost axis of every step, since handing data between cores is slow.
"""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from restore.engine.convolutions.routing import Kernel

POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)
"""Where the polynomials are evaluated, besides at infinity. These keep the rounding small."""
BAND_SQUARES = 160
"""A thread transforms at most this many at a time, so that they stay in its cache."""
LEAST_LANE, LARGE_LANE = 12, 40
"""In pixels for each channel. The first repays a lane's own copy of the transformed weights, and
the second repays squares of 6 in place of 4, whose weights are larger."""


class _Band(NamedTuple):
    """Some rows of squares. The first three fields number pixels."""

    sources: Tensor
    """In the image, in the order: lane, row and column within a square, square."""
    outside: Tensor
    """Those of the sources that lie in the padding."""
    results: Tensor
    """In the lanes' output, in the image's order."""
    start: int


def _convolve(image: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    (outputs, inputs), (height, width) = weight.shape[:2], image.shape[2:]
    threads, share = torch.get_num_threads(), height * width / max(inputs, outputs)
    lanes = threads if share >= LEAST_LANE * threads else 1
    side = 6 if share >= LARGE_LANE * lanes else 4
    forth, spread, back = _transforms(side)
    span = side + 2
    taps = weight.permute(2, 3, 0, 1).reshape(1, 9, -1).expand(lanes, -1, -1)
    mixers = torch.bmm(spread.expand(lanes, -1, -1), taps).view(-1, outputs, inputs).mT

    result = torch.empty(
        1, outputs, height, width, dtype=image.dtype, memory_format=torch.channels_last
    )
    pixels, written = (each[0].permute(1, 2, 0).flatten(0, 1) for each in (image, result))
    pixels = pixels.contiguous()
    for band in _bands(height, width, side, lanes, BAND_SQUARES * threads):
        squares = pixels.index_select(0, band.sources).index_fill_(0, band.outside, 0)
        mixed = torch.bmm(_both_ways(forth, squares, lanes).view(len(mixers), -1, inputs), mixers)
        if bias is not None:  # What stands at the point 1 reaches every pixel of its square.
            mixed[span + 1 :: span**2] += bias
        squares = _both_ways(back, mixed, lanes).view(-1, outputs)
        rows = written[band.start : band.start + len(band.results)]
        torch.index_select(squares, 0, band.results, out=rows)
    return result


def _both_ways(matrix: Tensor, squares: Tensor, lanes: int) -> Tensor:
    """Applies `matrix` to each square's columns, and then to its rows."""
    for count in (lanes, lanes * len(matrix)):
        squares = torch.bmm(matrix.expand(count, -1, -1), squares.view(count, matrix.shape[1], -1))
    return squares


@cache
def _transforms(side: int) -> tuple[Tensor, ...]:
    """For the input, for the nine weights, and for the output."""

    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(POINTS[: side + 1], count, True), np.eye(count)[-1]])

    matrices = np.linalg.inv(powers(side + 2)).T, np.kron(powers(3), powers(3)), powers(side).T
    return tuple(torch.from_numpy(np.ascontiguousarray(each, np.float32)) for each in matrices)


@lru_cache(64)
def _bands(height: int, width: int, side: int, lanes: int, most_squares: int) -> list[_Band]:
    down, across = -(-height // side), -(-width // side)
    count = min(down, -(-down * across // most_squares))
    offsets, bands = np.arange(-1, side + 1), []
    for band in np.array_split(np.arange(down), count):
        top, in_lane = int(band[0]) * side, -(-len(band) * across // lanes)
        square_row, square_column = np.divmod(np.arange(lanes * in_lane), across)
        rows = top + side * square_row.reshape(lanes, 1, 1, -1) + offsets[:, None, None]
        columns = side * square_column.reshape(lanes, 1, 1, -1) + offsets[:, None]
        outside = (rows < 0) | (rows >= height) | (columns < 0) | (columns >= width)
        sources = np.where(outside, 0, rows * width + columns)

        y, x = np.ogrid[: min(height - top, len(band) * side), :width]
        lane, square = np.divmod(y // side * across + x // side, in_lane)
        results = ((lane * side + y % side) * side + x % side) * in_lane + square
        numbers = sources.ravel(), np.flatnonzero(outside), results.ravel()
        bands.append(_Band._make([*map(torch.from_numpy, numbers), top * width]))
    return bands


class _Convolution(torch.autograd.Function):
    """The image's gradient is a convolution too, with the weights turned round."""

    @staticmethod
    def forward(context: Any, image: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(weight)
        return _convolve(image, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (weight,) = context.saved_tensors
        return _Convolution.apply(gradient, weight.flip(2, 3).transpose(0, 1), None), None, None


WINOGRAD = Kernel("winograd", _Convolution.apply, least_pixels=2, differentiable=True)

"""Running a network on overlapping tiles, for models that were trained on small images."""

from collections.abc import Callable

import torch
from torch import Tensor

from restore.maths.scaling import size_of

TILES_PER_CALL = {"cpu": 4}
"""A few tiles stay in a CPU's cache; other devices take many at once."""


def tile_spans(length: int, tile: int, overlap: int) -> list[slice]:
    """The fewest evenly spread spans of `tile` that cover `length` and share at least `overlap`."""
    if length <= tile:
        return [slice(0, length)]
    gaps = -(-(length - tile) // (tile - overlap))
    starts = (index * (length - tile) // gaps for index in range(gaps + 1))
    return [slice(start, start + tile) for start in starts]


def blend_weights(height: int, width: int, like: Tensor) -> Tensor:
    """Positive weights that fade to nearly nothing at a tile's edges, where it knows least."""
    rows, columns = (
        torch.hann_window(length + 2, periodic=False, device=like.device)[1:-1]
        for length in (height, width)
    )
    return rows[:, None] * columns


def run_tiled(
    network: Callable[[Tensor, Tensor], Tensor],
    x: Tensor,
    timestep: Tensor,
    tile: int,
    overlap: int,
) -> Tensor:
    """Cross-fade the outputs of `network(images, timesteps)` on overlapping tiles of `x`."""
    rows, columns = (tile_spans(side, tile, overlap) for side in size_of(x))
    windows = [(..., row, column) for row in rows for column in columns]
    tiles = torch.cat([x[window] for window in windows])
    chunk = TILES_PER_CALL.get(x.device.type, 256)
    chunks = zip(
        tiles.split(chunk), timestep.expand(len(x)).repeat(len(windows)).split(chunk), strict=True
    )
    outputs = torch.cat([network(*inputs) for inputs in chunks])

    weights = blend_weights(*size_of(tiles), like=x)
    total = weights.new_zeros(len(x), outputs.shape[1], *size_of(x))
    coverage = weights.new_zeros(size_of(x))
    for window, output in zip(windows, outputs.split(len(x)), strict=True):
        total[window] += weights * output
        coverage[window] += weights
    return total / coverage

"""Cutting images into overlapping tiles, and blending the tiles again."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from restore.maths.scaling import size_of

Window = tuple[slice, slice]

TILES_PER_CALL = {"cpu": 4}
"""A few tiles stay in a CPU's cache; other devices take many at once."""


def tile_spans(length: int, tile: int, overlap: int) -> list[slice]:
    """The fewest evenly spread spans of `tile` that cover `length` and share at least `overlap`."""
    if length <= tile:
        return [slice(0, length)]
    gaps = -(-(length - tile) // (tile - overlap))
    starts = (index * (length - tile) // gaps for index in range(gaps + 1))
    return [slice(start, start + tile) for start in starts]


class Blend:
    """Cross-fades equally large tiles at all pairs of `rows` and `columns`.

    A tile's weight falls to nearly nothing at its edges, where it knows least.
    """

    def __init__(
        self, rows: Sequence[slice], columns: Sequence[slice], device: torch.device | None = None
    ) -> None:
        self.windows: list[Window] = [(row, column) for row in rows for column in columns]
        self._shares = [_shares(spans, device) for spans in (rows, columns)]

    def add(self, canvas: Tensor, window: Window, tile: Tensor) -> None:
        """Once every window has been added to a canvas of zeros, it holds the blend."""
        (rows, columns), (down, across) = window, self._shares
        canvas[..., rows, columns] += tile * (down[rows.start][:, None] * across[columns.start])


def _shares(spans: Sequence[slice], device: torch.device | None) -> dict[int, Tensor]:
    """Each span's weights, by its start. At each position they sum to 1."""
    length = spans[0].stop
    steps = torch.arange(1, length + 1, dtype=torch.float32, device=device)
    window = (steps * (math.pi / (length + 1))).sin().square()
    total = window.new_zeros(spans[-1].stop)
    for span in spans:
        total[span] += window
    return {span.start: window / total[span] for span in spans}


def run_tiled(
    network: Callable[[Tensor, Tensor], Tensor],
    x: Tensor,
    timestep: Tensor,
    tile: int,
    overlap: int,
) -> Tensor:
    """Cross-fade the outputs of `network(images, timesteps)` on overlapping tiles of `x`."""
    rows, columns = (tile_spans(side, tile, overlap) for side in size_of(x))
    blend = Blend(rows, columns, x.device)
    windows = blend.windows
    tiles = torch.cat([x[..., down, across] for down, across in windows])
    chunk = TILES_PER_CALL.get(x.device.type, 256)
    chunks = zip(
        tiles.split(chunk), timestep.expand(len(x)).repeat(len(windows)).split(chunk), strict=True
    )
    outputs = torch.cat([network(*inputs) for inputs in chunks])

    dtype = torch.promote_types(outputs.dtype, torch.float32)
    total = outputs.new_zeros(len(x), outputs.shape[1], *size_of(x), dtype=dtype)
    for window, output in zip(windows, outputs.split(len(x)), strict=True):
        blend.add(total, window, output)
    return total

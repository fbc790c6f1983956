"""Cutting a photo into overlapping tiles that are restored apart, and blending the results."""

import torch
from torch import Tensor

from restore.maths.scaling import Size
from restore.maths.tiling import Blend, Window, tile_spans
from restore.photo.damage import Damage
from restore.priors import Prior
from restore.samplers import Sampler

TILE = 512
"""The side of a restored tile, before overlaps."""
OVERLAP = 48
LIGHT_WEIGHTS = 10**7
"""A network with fewer weights needs so little memory that its tiles can be larger."""
LARGER = 2
HEAVY_PIXELS = 25 * 10**6
"""A result of more pixels needs the memory for itself."""


def tile_side(prior: Prior, sampler: Sampler, size: Size = (1, 1)) -> int:
    """The larger a tile, the smaller the share of the work that overlaps take."""
    light = 0 < sum(p.numel() for p in prior.parameters()) < LIGHT_WEIGHTS
    light &= size[0] * size[1] <= HEAVY_PIXELS
    return LARGER * TILE if light and not (sampler.backpropagates or sampler.latent) else TILE


class Mosaic:
    """Tiles all have one size, so that they batch and so that time grows with the pixels."""

    def __init__(self, size: Size, damage: Damage, side: int | None = None) -> None:
        self.scale = damage.scale
        overlap = max(8, OVERLAP // self.scale) + damage.reach
        longest = max((side or TILE) // self.scale, 2 * overlap) + overlap
        rows, columns = (_spans(length, longest, overlap, damage.period) for length in size)
        self.windows: list[Window] = [(row, column) for row in rows for column in columns]
        self._blend = Blend([*map(self._scaled, rows)], [*map(self._scaled, columns)])
        self.image = torch.zeros(3, *damage.restored_size(size))

    @property
    def tile_size(self) -> Size:
        """Of a restored tile."""
        rows, columns = map(self._scaled, self.windows[0])
        return rows.stop, columns.stop

    def add(self, window: Window, tile: Tensor) -> None:
        rows, columns = map(self._scaled, window)
        self._blend.add(self.image, (rows, columns), tile)

    def _scaled(self, span: slice) -> slice:
        return slice(int(span.start * self.scale), int(span.stop * self.scale))


def _spans(length: int, longest: int, overlap: int, period: int) -> list[slice]:
    """All start a multiple of `period` after the photo's start, and end one before its end."""
    periods, shared = length // period, -(-overlap // period)
    stride = max(1, (longest - overlap) // period)
    count = -(-(periods - shared) // stride)
    if count <= 1:
        return [slice(0, length)]
    spans = tile_spans(periods, -(-(periods - shared) // count) + shared, shared)
    return [slice(span.start * period, span.stop * period + length % period) for span in spans]

"""The part of a photo that is analysed, at each size."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from restore.maths.scaling import block_mean, dilate, size_of
from restore.maths.tiling import Window
from restore.operators.nonlinear import ToLight

WHITE = 0.97
RIM, MOST_LIGHTS = 2, 0.45
CELL = 8
"""Windows start at multiples of this many pixels."""


@dataclass(frozen=True)
class Sample:
    """`brightness` is (H,W). The two maps mark what is missing and what may have been clipped."""

    brightness: Tensor
    missing: Tensor
    white: Tensor

    @classmethod
    def of(cls, pixels: Tensor, missing: Tensor | None) -> Sample:
        # Most channels, since a strong colour clips one without being a light.
        white = (pixels > WHITE).sum(dim=0, dtype=torch.uint8) > len(pixels) // 2
        missing = torch.zeros_like(white) if missing is None else missing
        return cls(pixels.mean(dim=0), missing, white & ~missing)

    def lights(self, reach: int) -> Tensor:
        """What lies within `reach` of a clipped light. If that is much, it is paper or sky."""
        near = dilate(self.white, reach)
        return near & (near.float().mean() < MOST_LIGHTS)

    def in_light(self) -> Sample:
        return replace(self, brightness=as_light(self.brightness))

    def reduced(self, factor: float) -> Sample:
        if factor == 1:
            return self
        size = [max(1, round(side / factor)) for side in size_of(self.brightness)]
        planes = torch.stack([self.brightness, self.missing, self.white])[None]
        small = F.interpolate(planes, size, mode="bicubic", antialias=True)[0]
        return Sample(small[0], small[1] > 0.5, small[2] > 0.25)

    def best_part(self, side: int, detail: int = 2) -> Sample:
        return self[self.best_window(side, detail)]

    def __getitem__(self, window: Window) -> Sample:
        return Sample(self.brightness[window], self.missing[window], self.white[window])

    def best_window(self, side: int, detail: int = 2) -> Window:
        """Its edges are the strongest in their weakest direction, at `detail` pixels."""
        if max(size_of(self.brightness)) <= side:
            return slice(None), slice(None)
        small = block_mean(self.brightness[None], detail)[0]
        spoilt = block_mean((self.missing | self.white)[None].float(), detail)[0] > 0
        down = small.diff(dim=0, append=small[-1:])
        across = small.diff(dim=1, append=small[:, -1:])
        products = torch.stack([down * down, across * across, down * across]) * ~dilate(spoilt, 2)
        cells = [min(side, length) // (CELL * detail) or 1 for length in size_of(self.brightness)]
        a, b, c = F.avg_pool2d(block_mean(products, CELL), cells, 1)
        weakest = a + b - (a - b).hypot(2 * c)
        corner = divmod(int(weakest.argmax()), weakest.shape[1])
        top, left = (
            max(0, min(cell * CELL * detail, length - side))
            for cell, length in zip(corner, size_of(self.brightness), strict=True)
        )
        return slice(top, top + side), slice(left, left + side)


def as_light(plane: Tensor) -> Tensor:
    """Linear light, from -1 to 1."""
    return 2 * ToLight(size_of(plane))(plane) - 1

"""All that happened to a photo, as one operator for any rectangle of it."""

import math
from dataclasses import dataclass
from fractions import Fraction

import torch
from torch import Tensor

from restore import operators
from restore.maths.filling import fill_smoothly
from restore.maths.scaling import Size, size_of
from restore.maths.tiling import Window
from restore.operators import Operator
from restore.photo.harms import Blur, Harm, Reduction, Tiles


@dataclass(frozen=True)
class Damage:
    """`harms` are in the order in which they happened. With none, there is only noise."""

    harms: tuple[Harm, ...] = ()

    def find[Kind: Harm](self, kind: type[Kind]) -> Kind | None:
        return next((harm for harm in self.harms if isinstance(harm, kind)), None)

    @property
    def scale(self) -> Fraction:
        return reduction.scale if (reduction := self.find(Reduction)) else Fraction(1)

    @property
    def reach(self) -> int:
        """How far the damage spreads light, in the photo's pixels."""
        return max(blur.kernel.shape) // 2 if (blur := self.find(Blur)) else 0

    @property
    def period(self) -> int:
        return math.lcm(*(harm.period for harm in self.harms))

    def restored_size(self, size: Size) -> Size:
        return Reduction(self.scale).size_before(size)

    def problem(
        self, guess: Tensor, windows: list[Window], device: torch.device
    ) -> tuple[Operator, Tensor]:
        """The operator and the measurement of equally large windows of `first_guess`'s result."""
        y = torch.stack([guess[:, rows, columns] for rows, columns in windows]).to(device)
        own_noise = math.hypot(*(harm.own_noise for harm in self.harms))
        tiles, sizes = Tiles(windows, y, own_noise), [size_of(y)]
        for harm in self.harms:
            tiles = harm.corrected(tiles)
        y = tiles.pixels
        if not self.harms:
            return operators.identity(tiles.draw(sizes[0])), y
        for harm in reversed(self.harms):
            y = harm.measured(y, tiles)
            sizes.insert(0, harm.size_before(sizes[0]))
        operator = self.harms[0].operator(sizes[1], tiles)
        for harm, size in zip(self.harms[1:], sizes[2:], strict=True):
            operator = harm.after(operator, size, tiles)
        return operator, y

    def settled(self, pixels: Tensor) -> Tensor:
        for harm in reversed(self.harms):
            pixels = harm.settled(pixels)
        return pixels

    def in_frame(self, scenes: Tensor, size: Size) -> Tensor:
        """The part of restored `size` that lay inside the frame."""
        margins = blur.margins if (blur := self.find(Blur)) else (0, 0)
        top, left = self.restored_size(margins)
        return scenes[..., top : top + size[0], left : left + size[1]]


def first_guess(pixels: Tensor, unknown: Tensor | None) -> Tensor:
    """Holes are filled from the whole photo, since one may be larger than a tile."""
    if unknown is None:
        return pixels
    guess = torch.empty_like(pixels)
    for channel, plane in enumerate(pixels):  # One at a time, to need less memory.
        guess[channel] = fill_smoothly(plane[None, None], ~unknown[None, None])[0, 0]
    return guess

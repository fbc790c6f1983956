"""Pixel ranges other than the library's [-1,1]."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

from torch import Tensor

from restore.errors import require


@dataclass(frozen=True)
class PixelRange:
    middle: float = 0
    half_width: float = 1

    @classmethod
    def of(cls, ends: Sequence[float]) -> PixelRange:
        require(
            isinstance(ends, Sequence)
            and len(ends) == 2
            and all(isinstance(end, Real) and math.isfinite(end) for end in ends)
            and ends[0] < ends[1],
            f"A range is the values of black and of white, such as (0, 1); it is {ends}.",
        )
        return cls(float(ends[0] + ends[1]) / 2, float(ends[1] - ends[0]) / 2)

    def from_signed(self, images: Tensor) -> Tensor:
        return images * self.half_width + self.middle

    def to_signed(self, images: Tensor) -> Tensor:
        return (images - self.middle) / self.half_width

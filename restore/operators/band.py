"""A smooth, symmetric blur in the few dimensions that it lets through.

Each cosine and sine wave of its grid is only scaled by it. On the image, which is a part of that
grid, those waves span fewer dimensions still.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from restore.maths.scaling import Size
from restore.operators.base import LinearOperator
from restore.operators.downsampling import Separable

MOST_WAVES = 160
"""Along one axis. With more, matrix products take longer than FFTs."""


class _Core(LinearOperator):
    """From coordinates to waves, times their gains, and to coordinates again."""

    def __init__(self, before: Separable, gains: Tensor, after: Separable) -> None:
        super().__init__(before.size)
        self.before, self.gains, self.after = before, gains, after

    def __call__(self, x: Tensor) -> Tensor:
        return self.after.adjoint(self.before(x) * self.gains)

    def adjoint(self, y: Tensor) -> Tensor:
        return self.before.adjoint(self.after(y) * self.gains)


@dataclass(frozen=True)
class BandLimited:
    """measurements^T core images, where the outer two give coordinates in orthonormal bases."""

    images: Separable
    core: LinearOperator
    measurements: Separable

    def conjugate_steps(
        self, y: Tensor, estimate: Tensor, weight: float, iterations: int
    ) -> Tensor:
        start = self.images(estimate)
        end = self.core.conjugate_steps(self.measurements(y), start, weight, iterations)
        return estimate + self.images.adjoint(end - start)


def band_limited(
    spectrum: Tensor, grid: Size, size: Size, output: Size, scale: int
) -> BandLimited | None:
    """A `Convolution` after an enlargement by `scale`, which must divide `size`. None unless its
    band is narrow and its kernel symmetric along both axes."""
    band, resolution = spectrum.shape[-2], 10 * torch.finfo(spectrum.real.dtype).eps
    if spectrum.device.type != "cpu" or 2 * band > min(MOST_WAVES, min(grid) // 3):
        return None
    gains = spectrum.real.mT
    mirrored = gains.flip(-2).roll(1, -2)
    asymmetry = max(spectrum.imag.abs().max(), (gains - mirrored).abs().max())
    if asymmetry > resolution * gains.abs().max() or gains[..., band : grid[0] - band + 1, :].any():
        return None

    frequencies = torch.cat([torch.arange(band), torch.arange(1, band)])

    def factors(lengths: Size, scale: int) -> tuple[Separable, Separable]:
        """The amplitudes of the waves, as the product of a small matrix and a basis."""
        parts = []
        for length, period in zip(lengths, grid, strict=True):
            waves = _waves(band, length, period).unflatten(1, (-1, scale)).sum(dim=2)
            left, values, right = torch.linalg.svd(waves, full_matrices=False)
            kept = values > resolution * values[0]
            parts.append([(left * values)[:, kept].to(gains), right[kept].to(gains)])
        (small_rows, rows), (small_columns, columns) = parts
        return Separable(small_rows, small_columns, 1), Separable(rows, columns, 1)

    (before, images), (after, measurements) = factors(size, scale), factors(output, 1)
    core = _Core(before, gains[..., frequencies, :][..., frequencies], after)
    return BandLimited(images, core, measurements)


def _waves(band: int, length: int, period: int) -> Tensor:
    """The first `length` samples of the cosines, and then the sines, that are orthonormal on `period`."""
    angles = torch.arange(band).double().outer(torch.arange(length).double()) * (
        2 * math.pi / period
    )
    waves = torch.cat([angles.cos(), angles[1:].sin()]) * math.sqrt(2 / period)
    waves[0] /= math.sqrt(2)
    return waves

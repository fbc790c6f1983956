"""Parallel-beam CT of a grey image, by the Fourier slice theorem.

A view's spectrum is the image's along a line. That is summed exactly, so nothing is interpolated,
and A^T A is a convolution.
"""

import math

import torch
from torch import Tensor, fft

from restore.errors import require
from restore.operators.base import Draw, LinearOperator
from restore.solvers.conjugate_gradient import Map, Weight

MOST_ENTRIES = 2**27
"""Of a table with a wave for each view, frequency and row: 2 GB while it is made."""


class ParallelBeam(LinearOperator):
    """Measures (B,1,views,detectors) line integrals, times `gain`, which makes the norm about 1.

    Views are spread evenly over half a turn, and the first sums columns. Detectors are one pixel
    apart, and span the diagonal.
    """

    channels = 1

    def __init__(self, draw: Draw, views: int) -> None:
        super().__init__(draw.size)
        height, width = draw.size
        self.views, self.detectors = views, math.ceil(math.hypot(height, width)) | 1
        self.gain, self.grid = (views * max(draw.size)) ** -0.5, (2 * height, 2 * width)
        require(
            views * self.detectors * max(draw.size) <= MOST_ENTRIES,
            f"CT of {width}x{height} pixels from {views} views is too large. Lower either.",
        )

        def placed(values: Tensor) -> Tensor:
            dtype = draw.dtype.to_complex() if values.is_complex() else draw.dtype
            return values.to(dtype).to(draw.device)

        rows, columns = (_count(side) - (side - 1) / 2 for side in draw.size)
        self._down, self._across = map(placed, self._waves(rows, columns))
        self._delay = placed(torch.exp(-1j * self._frequencies() * (self.detectors // 2)))
        self._weights = placed(self._multiplicities())
        self._ramp = placed(_ramp_filter(self.detectors) * math.pi / views / self.gain**2)
        self._power, self._smooth_power = map(placed, self._normal_spectra())

    def __call__(self, x: Tensor) -> Tensor:
        slices = (torch.complex(x @ self._across[0], x @ self._across[1]) * self._down).sum(dim=-2)
        slices = slices.unflatten(-1, (self.views, -1)) * self._delay
        return self.gain * fft.irfft(slices, self.detectors)

    def adjoint(self, y: Tensor) -> Tensor:
        slices = (fft.rfft(y).conj() * self._delay * self._weights).flatten(-2)
        rows = slices[..., None, :] * self._down
        return self.gain * (rows.real @ self._across[0].mT - rows.imag @ self._across[1].mT)

    def gives_pictures(self) -> bool:
        return False

    def lift(self, y: Tensor) -> Tensor:
        """Filtered back-projection."""
        return self.adjoint(y @ self._ramp)

    def normal(self, x: Tensor) -> Tensor:
        return self._filter(x, self._power)

    def preconditioner(self, c: Weight) -> Map:
        """Evens out the low frequencies, where the views overlap. One view alone gives 1 / views."""
        response = 1 / (self._smooth_power.clamp(min=1 / self.views) + c)
        return lambda x: self._filter(x, response)

    def _filter(self, x: Tensor, response: Tensor) -> Tensor:
        filtered = fft.irfft2(fft.rfft2(x, self.grid) * response, self.grid)
        return filtered[..., : self.size[0], : self.size[1]]

    def _frequencies(self) -> Tensor:
        return 2 * math.pi * _count(self.detectors // 2 + 1) / self.detectors

    def _multiplicities(self) -> Tensor:
        """The inverse transform's weights: each frequency but 0 stands for its negative too."""
        return (1 + self._frequencies().sign()) / self.detectors

    def _waves(self, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
        """The two factors of each view's waves, as (positions, views * frequencies) tables."""
        angles = math.pi * _count(self.views)[:, None] / self.views
        down = rows[:, None] * (angles.sin() * self._frequencies()).flatten()
        across = columns[:, None] * (angles.cos() * self._frequencies()).flatten()
        return torch.exp(-1j * down), torch.stack([across.cos(), -across.sin()])

    def _normal_spectra(self) -> tuple[Tensor, Tensor]:
        """Of the kernel of A^T A, and of that kernel tapered so that none of it is negative."""
        rows, columns = (fft.ifftshift(_count(2 * side) - side) for side in self.size)
        down, across = self._waves(rows, columns)
        down = down * (self.gain**2 * self._multiplicities()).repeat(self.views)
        kernel = down.real @ across[0].mT - down.imag @ across[1].mT
        taper = torch.outer(1 - rows.abs() / self.size[0], 1 - columns.abs() / self.size[1])
        return fft.rfft2(kernel).real, fft.rfft2(kernel * taper).real


def _count(length: int) -> Tensor:
    return torch.arange(length, dtype=torch.float64)


def _ramp_filter(length: int) -> Tensor:
    """The Ram-Lak filter, as a matrix."""
    lags = (_count(length)[:, None] - _count(length)).abs()
    return torch.where(lags == 0, 1 / 4, -(lags % 2) / (math.pi * lags) ** 2)


def parallel_beam(draw: Draw, views: int = 30) -> ParallelBeam:
    require(
        isinstance(views, int) and views >= 1,
        f"operator.views must be a whole number from 1 up; it is {views}.",
    )
    return ParallelBeam(draw, views)

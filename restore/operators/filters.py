"""Convolution with one kernel for each image, through FFTs."""

import math
from functools import cached_property, reduce

import torch
import torch.nn.functional as F
from torch import Tensor, fft

from restore.maths.scaling import Size, size_of
from restore.operators.band import BandLimited, band_limited
from restore.operators.base import (
    SOLVE_ITERATIONS,
    SOLVE_TOLERANCE,
    Enlarge,
    LinearChain,
    LinearOperator,
    Operator,
)
from restore.solvers.conjugate_gradient import Map, Weight

PRECONDITIONER_FLOOR = 0.01
"""Where the gain is small, the borders matter more than a circulant matrix can show."""
PRECONDITIONER_MARGIN = 32
FAST_ODD_PARTS = (1, 3, 5, 7, 9, 15)
SKEW = 8
"""Lines that lie a power of two apart share a CPU's cache set, and take thrice as long to transpose."""


class Convolution(LinearOperator):
    """Pads with zeros to `grid`, convolves there with wrap-around, and keeps the top left `output`.

    `kernel` has shape (B or 1,1,h,w); its entry `origin` weighs the pixel at the output's position.
    Frequencies whose gain is below `cutoff` are removed.
    """

    def __init__(
        self, size: Size, output: Size, grid: Size, kernel: Tensor, origin: Size, cutoff: float = 0
    ) -> None:
        super().__init__(size)
        self.output, self.grid = output, grid
        spectrum = fft.rfft2(_wrap(kernel.cpu().double(), origin, grid))
        spectrum = spectrum * (spectrum.abs() >= cutoff)
        # The cut leaves a smooth kernel only a few columns of frequencies; the rest are skipped.
        used = spectrum.abs().amax(dim=(0, 1, 2)).nonzero()
        band = int(used.max()) + 1 if len(used) else 1
        self.spectrum = (
            spectrum[..., :band].mT.contiguous().to(kernel.device, kernel.dtype.to_complex())
        )
        self._forward = self.spectrum / (grid[0] * grid[1])
        self._backward = self._forward.conj().resolve_conj()
        self._powers: dict[Size, Tensor] = {}
        self._bands: dict[int, BandLimited | None] = {}

    def __call__(self, x: Tensor) -> Tensor:
        return self._filter(x, self._forward, self.output)

    def adjoint(self, y: Tensor) -> Tensor:
        return self._filter(y, self._backward, self.size)

    def _filter(self, x: Tensor, response: Tensor, output: Size) -> Tensor:
        """One axis at a time, so that no transform runs on padding or on what will be cropped."""
        frequencies = self.analyse(x)
        multiply = frequencies.mul_ if len(x) >= len(response) else frequencies.mul
        return self.synthesise(multiply(response), output)

    def analyse(self, x: Tensor, scale: int = 1) -> Tensor:
        """The frequencies of x that `spectrum` has, and in its layout: across, then down.

        With a `scale`, x has that many times fewer rows, and so has the grid.
        """
        height, width = self.grid
        return fft.fft(fft.rfft(x, width)[..., : self.spectrum.shape[-2]].mT, height // scale)

    def synthesise(self, frequencies: Tensor, output: Size) -> Tensor:
        """The inverse of `analyse`, times the grid's area."""
        columns = fft.ifft(frequencies, norm="forward")[..., : output[0] + SKEW].contiguous()
        return fft.irfft(columns[..., : output[0]].mT, self.grid[1], norm="forward")[
            ..., : output[1]
        ]

    def at_scale(self, scale: int) -> Operator:
        if scale == 1 or any(side % scale for side in (*self.size, *self.grid)):
            return super().at_scale(scale)
        return _ReducedConvolution(self, scale)

    def conjugate_steps(
        self, y: Tensor, estimate: Tensor, weight: float, iterations: int
    ) -> Tensor:
        band = self.in_band(1)
        steps = band.conjugate_steps if band else super().conjugate_steps
        return steps(y, estimate, weight, iterations)

    def in_band(self, scale: int) -> BandLimited | None:
        """A(U x) in few dimensions, for a kernel that is smooth and symmetric enough."""
        if scale not in self._bands:
            self._bands[scale] = band_limited(
                self.spectrum, self.grid, self.size, self.output, scale
            )
        return self._bands[scale]

    def solve(
        self,
        r: Tensor,
        c: Weight,
        iterations: int = SOLVE_ITERATIONS,
        tolerance: float = SOLVE_TOLERANCE,
    ) -> Tensor:
        if self.size == self.output == self.grid:
            return self._filter(r, self._backward / (self._power + c), self.size)
        return super().solve(r, c, iterations, tolerance)

    def preconditioner(self, c: Weight) -> Map:
        """On a slightly larger grid, so that opposite borders do not meet."""
        rows, columns = (
            min(period, fast_length(side + PRECONDITIONER_MARGIN, FAST_ODD_PARTS))
            for side, period in zip(self.size, self.grid, strict=True)
        )
        power = self.circulant_power((rows, columns))
        return circulant_inverse(power + c + PRECONDITIONER_FLOOR, (rows, columns))

    def circulant_power(self, size: Size) -> Tensor:
        """The eigenvalues of the circulant matrix nearest to A^T A on `size` (T. Chan, 1988)."""
        if size not in self._powers:
            correlation = fft.irfft2(self._power.mT, self.grid)
            for dim, length, period in zip((-2, -1), size, self.grid, strict=True):
                lag = torch.arange(length, device=correlation.device)
                share = (lag / length).reshape(-1, *[1] * (-1 - dim))
                ahead, behind = (
                    correlation.index_select(dim, i % period) for i in (lag, lag - length)
                )
                correlation = ahead * (1 - share) + behind * share
            self._powers[size] = fft.rfft2(correlation).real.clamp(min=0)
        return self._powers[size]

    @cached_property
    def _power(self) -> Tensor:
        return self.spectrum.abs() ** 2


class _ReducedConvolution(LinearChain):
    """Repeating rows repeats their spectrum, times that of a block. So they need no transform."""

    first: Enlarge
    second: Convolution

    def __init__(self, full: Convolution, scale: int) -> None:
        super().__init__(Enlarge(full.size, scale), full)
        block = fft.fft(full.spectrum.new_ones(scale), full.grid[0])
        self._forward = (full.spectrum * block / math.prod(full.grid)).unflatten(-1, (scale, -1))
        self._backward = self._forward.conj().resolve_conj().unbind(-2)

    def __call__(self, x: Tensor) -> Tensor:
        full, scale = self.second, self.first.scale
        period = full.analyse(F.interpolate(x, scale_factor=(1, scale)), scale)
        return full.synthesise((period[..., None, :] * self._forward).flatten(-2), full.output)

    def adjoint(self, y: Tensor) -> Tensor:
        full, scale = self.second, self.first.scale
        periods = map(torch.mul, full.analyse(y).chunk(scale, dim=-1), self._backward, strict=True)
        wide = full.synthesise(reduce(torch.add, periods), (self.size[0], full.size[1]))
        return reduce(torch.add, wide.unflatten(-1, (-1, scale)).unbind(-1))

    def normal(self, x: Tensor) -> Tensor:
        return self.adjoint(self(x))

    def conjugate_steps(
        self, y: Tensor, estimate: Tensor, weight: float, iterations: int
    ) -> Tensor:
        band = self.second.in_band(self.first.scale)
        steps = band.conjugate_steps if band else super().conjugate_steps
        return steps(y, estimate, weight, iterations)


def fast_length(length: int, odd_parts: tuple[int, ...] = (1, 3, 5)) -> int:
    """The least length from `length` up that is one of `odd_parts` times a power of two."""
    return min(odd << (-(-length // odd) - 1).bit_length() for odd in odd_parts)


def _wrap(kernel: Tensor, origin: Size, grid: Size) -> Tensor:
    """Lay the kernel on a periodic grid, with its entry `origin` at (0,0)."""
    (height, width), (rows, columns) = size_of(kernel), grid
    padded = F.pad(kernel, (0, -width % columns, 0, -height % rows))
    folded = padded.unflatten(3, (-1, columns)).sum(dim=3).unflatten(2, (-1, rows)).sum(dim=2)
    return folded.roll((-origin[0], -origin[1]), dims=(2, 3))


def circulant_inverse(eigenvalues: Tensor, grid: Size) -> Map:
    """Pads with zeros to `grid`, divides each frequency by its eigenvalue, and crops again."""
    response = 1 / eigenvalues

    def apply(x: Tensor) -> Tensor:
        height, width = size_of(x)
        return fft.irfft2(fft.rfft2(x, grid) * response, grid)[..., :height, :width]

    return apply

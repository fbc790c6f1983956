"""Convolution with one kernel for each image, through FFTs."""

import math
from functools import cached_property, partial

import torch
import torch.nn.functional as F
from torch import Tensor, fft

from restore.errors import require
from restore.maths.scaling import Size, mirror, size_of
from restore.operators.base import (
    SOLVE_ITERATIONS,
    SOLVE_TOLERANCE,
    Draw,
    LinearChain,
    LinearOperator,
)
from restore.operators.kernels import gaussian_kernel, motion_kernel
from restore.solvers.conjugate_gradient import Map, Weight, conjugate_gradient

BOUNDARIES = ("zero", "reflect", "circular")
PRECONDITIONER_FLOOR = 0.01
"""Where the gain is small, the borders matter more than a circulant matrix can show."""
PRECONDITIONER_MARGIN = 32
CROPPING_FLOOR = 0.08
"""The floor where what lies beyond the borders is unknown."""
FAST_ODD_PARTS = (1, 3, 5, 7, 9, 15)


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

    def __call__(self, x: Tensor) -> Tensor:
        return self._filter(x, self._forward, self.output)

    def adjoint(self, y: Tensor) -> Tensor:
        return self._filter(y, self._backward, self.size)

    def _filter(self, x: Tensor, response: Tensor, output: Size) -> Tensor:
        """One axis at a time, so that no transform runs on padding or on what will be cropped."""
        height, width = self.grid
        columns = fft.rfft(x, width)[..., : response.shape[-2]].mT
        columns = fft.ifft(fft.fft(columns, height) * response, norm="forward")
        return fft.irfft(columns[..., : output[0]].mT, width, norm="forward")[..., : output[1]]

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

    @cached_property
    def _powers(self) -> dict[Size, Tensor]:
        return {}


class MirrorPad(LinearOperator):
    """Extends an image by reflection, without repeating its edge pixels."""

    def __init__(self, size: Size, before: Size, after: Size, device: torch.device) -> None:
        super().__init__(size)
        self.rows, self.columns = (
            mirror(torch.arange(-start, length + end, device=device), length, repeat_edge=False)
            for length, start, end in zip(size, before, after, strict=True)
        )

    def __call__(self, x: Tensor) -> Tensor:
        return x.index_select(-1, self.columns).index_select(-2, self.rows)

    def adjoint(self, y: Tensor) -> Tensor:
        folded = y.new_zeros(*y.shape[:2], self.size[0], y.shape[3]).index_add_(2, self.rows, y)
        return y.new_zeros(*y.shape[:2], *self.size).index_add_(3, self.columns, folded)


class ReflectingConvolution(LinearChain):
    second: Convolution

    def lift(self, y: Tensor) -> Tensor:
        return y

    def preconditioner(self, c: Weight) -> Map:
        power = self.second.circulant_power(self.size)
        return circulant_inverse(power + c + PRECONDITIONER_FLOOR, self.size)


def convolution(
    size: Size, kernel: Tensor, boundary: str = "zero", cutoff: float = 0
) -> LinearOperator:
    """True convolution that keeps the image's size. The kernel's centre is its entry (h//2, w//2)."""
    require(boundary in BOUNDARIES, f"operator.boundary must be one of {', '.join(BOUNDARIES)}.")
    require(0 <= cutoff < 1, f"operator.cutoff must be at least 0 and below 1; it is {cutoff}.")
    height, width = size_of(kernel)
    centre = height // 2, width // 2
    if boundary == "circular":
        return Convolution(size, size, size, kernel, centre, cutoff)
    full = size[0] + height - 1, size[1] + width - 1
    # The cut depends on the grid, so it uses the benchmark's: the next power of two.
    grid = tuple(1 << (side - 1).bit_length() if cutoff else fast_length(side) for side in full)
    if boundary == "zero":
        return Convolution(size, size, (grid[0], grid[1]), kernel, centre, cutoff)
    last = height - 1, width - 1
    pad = MirrorPad(size, (last[0] - centre[0], last[1] - centre[1]), centre, kernel.device)
    return ReflectingConvolution(
        pad, Convolution(full, size, (grid[0], grid[1]), kernel, last, cutoff)
    )


class CroppingConvolution(Convolution):
    """Keeps only the pixels that the whole kernel covers, so it assumes nothing beyond the image."""

    def lift(self, y: Tensor) -> Tensor:
        rows, columns = (full - kept for full, kept in zip(self.size, self.output, strict=True))
        return F.pad(y, (columns // 2, -(-columns // 2), rows // 2, -(-rows // 2)), "replicate")

    def solve(
        self,
        r: Tensor,
        c: Weight,
        iterations: int = SOLVE_ITERATIONS,
        tolerance: float = SOLVE_TOLERANCE,
    ) -> Tensor:
        """Among measurements: A A^T has no unknown border, so its inverse is nearly a filter."""
        gram = partial(
            self._filter, response=self._power / math.prod(self.grid), output=self.output
        )
        precondition = self._inverse(c, self.output)
        return self.adjoint(conjugate_gradient(gram, c, r, iterations, tolerance, precondition))

    def preconditioner(self, c: Weight) -> Map:
        return self._inverse(c + CROPPING_FLOOR, self.size)

    def _inverse(self, c: Weight, size: Size) -> Map:
        """On the padded grid: a photo's own sides may be primes, whose FFTs are many times slower."""
        response = 1 / ((self._power + c) * math.prod(self.grid))
        return lambda x: self._filter(x, response, size)


def cropping_convolution(size: Size, kernel: Tensor) -> CroppingConvolution:
    """A real photo's blur: light from just outside the frame falls into it."""
    last = kernel.shape[-2] - 1, kernel.shape[-1] - 1
    output = size[0] - last[0], size[1] - last[1]
    rows, columns = (fast_length(side, FAST_ODD_PARTS) for side in size)
    return CroppingConvolution(size, output, (rows, columns), kernel, last)


def gaussian_blur(
    draw: Draw, side: int = 61, std: float = 3.0, boundary: str = "zero", cutoff: float = 0
) -> LinearOperator:
    return convolution(
        draw.size, draw.tensor(gaussian_kernel(side, std))[None, None], boundary, cutoff
    )


def motion_blur(
    draw: Draw,
    side: int = 61,
    intensity: float = 0.5,
    boundary: str = "zero",
    cutoff: float = 0,
    seed: int | None = None,
) -> LinearOperator:
    kernels = draw.each(lambda rng: motion_kernel(side, intensity, rng)[None], seed)
    return convolution(draw.size, kernels, boundary, cutoff)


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

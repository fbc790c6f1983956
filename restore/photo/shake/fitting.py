"""The two steps that alternate: the edges that a kernel implies, and the kernel that edges imply."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, fft

from restore.maths.scaling import Size, dilate, size_of
from restore.operators.blur import FAST_ODD_PARTS, fast_length
from restore.photo.shake.sample import Sample

SEAM = 8
"""Pixels between opposite borders, beyond the kernel's reach."""
STIFFENING, STIFFEST = 3, 200
RIDGE, SMOOTHING = 0.05, 0.075
"""Penalties on a kernel's values and slopes, as shares of the edges' energy."""
FIT_ITERATIONS = 25
WEIGHT_COST = 3
"""What each non-zero weight of a kernel adds to the surprise of a whole sample."""
MOST_AVOIDED = 0.6
"""Where more of a sample is near white, it is paper or sky rather than lights."""


class Canvas:
    """A sample on a periodic grid. What lies beyond its borders is filled in by each estimate."""

    def __init__(self, sample: Sample, kernel_size: Size) -> None:
        self.size, reach = size_of(sample.brightness), max(kernel_size) // 2
        rows, columns = (
            fast_length(side + extent + SEAM, FAST_ODD_PARTS)
            for side, extent in zip(self.size, kernel_size, strict=True)
        )
        self.grid = rows, columns
        self.blurred = _wrapped(sample.brightness, self.grid)
        down, across = fft.fftfreq(rows)[:, None], fft.rfftfreq(columns)
        self.roughness = 4 * ((math.pi * down).sin() ** 2 + (math.pi * across).sin() ** 2)
        self.known = self._laid(~sample.missing)

        lights = dilate(sample.white, 2)
        near_lights = dilate(lights, reach)
        if near_lights.float().mean() > MOST_AVOIDED:
            lights = near_lights = torch.zeros_like(lights)
        top, left = (extent // 2 + 1 for extent in kernel_size)
        inner = torch.zeros_like(lights)
        inner[top:-top, left:-left] = True
        self.compared = self._laid(inner & ~near_lights & ~dilate(sample.missing, 1))
        self.trusted = self._laid(~lights)
        self.trusted[self.size[0] - 1] = self.trusted[:, self.size[1] - 1] = False

    def strong_edge(self) -> float:
        """The squared gradient that a tenth of the pixels pass."""
        squares = _gradients(self.blurred).square().sum(dim=0)[self.trusted]
        return float(squares.quantile(0.9)) if len(squares) else 0.0

    def surprise(self, kernel: Tensor, noise: float) -> float:
        """Up to a constant, minus twice the log-likelihood of each pixel, if `kernel` is right.

        The right kernel explains which frequencies are weak, and undoing its phases gathers the
        whitened sample into few places. Unlike a fit's residual, this does not favour no blur.
        """
        response = self._spectrum(kernel)
        spectrum = fft.rfft2(self.blurred - self.blurred.mean(), norm="ortho")
        power, shape = _power(spectrum), _power(response) / self.roughness.clamp(min=1e-3)
        variance = min(
            (2.0**contrast * shape + noise**2 for contrast in range(-14, 1)),
            key=lambda variance: float((variance.log() + power / variance).mean()),
        )
        spectrum *= response.conj().sgn() * variance.rsqrt()
        white = fft.irfft2(spectrum, self.grid, norm="ortho")
        local = F.avg_pool2d(white[None].square(), 3, 1, 1)[0][self.compared]
        total = (local + 0.02).log().sum() + WEIGHT_COST * kernel.count_nonzero()
        return float(variance.log().mean() + total / max(1, len(local)))

    def edges(self, kernel: Tensor, price: float) -> Tensor:
        """The gradients of a picture of flat areas, in which each edge pixel costs `price`.

        This is the L0 sharpening of Xu et al. (2013), by half-quadratic splitting.
        """
        response = self._spectrum(kernel)
        power, data = _power(response), response.conj() * fft.rfft2(self.blurred)
        sharp, stiffness = self.blurred, 2 * price
        while stiffness < STIFFEST:
            slopes = _gradients(sharp)
            slopes *= slopes[0].square().addcmul_(slopes[1], slopes[1]).gt_(price / stiffness)
            pull = slopes[0].roll(1, 0) + slopes[1].roll(1, 1) - slopes[0] - slopes[1]
            spectrum = data.add(fft.rfft2(pull), alpha=stiffness)
            spectrum *= power.add(self.roughness, alpha=stiffness).reciprocal_()
            sharp = fft.irfft2(spectrum, self.grid)
            stiffness *= STIFFENING
        self.blurred = self.blurred.where(self.known, fft.irfft2(spectrum * response, self.grid))
        return _gradients(sharp)

    def edges_of(self, sharp: Tensor, least: float) -> Tensor:
        """The gradients of a restored sample, without those below `least`."""
        slopes = _gradients(self._laid(sharp))
        return slopes * (slopes[0].hypot(slopes[1]) > least)

    def fit(self, edges: Tensor, kernel: Tensor, caution: float) -> Tensor:
        """The non-negative kernel that best blurs `edges` into the sample's gradients.

        What the edges miss is texture, blurred like them, so frequencies that the blur weakens
        count for more; a higher `caution` limits that. Pixels that are not compared take their
        values from `kernel`, so that the normal equations are a convolution of the kernel's size.
        """
        spectra, response = fft.rfft2(edges * self.trusted), self._spectrum(kernel)
        expected = fft.irfft2(spectra * response, self.grid)
        target = fft.rfft2(_gradients(self.blurred).where(self.compared, expected))
        weight = 1 / (_power(response) + caution * (0.3 + self.roughness))
        own = fft.irfft2(weight * _power(spectra).sum(dim=0), self.grid)
        cross = fft.irfft2(weight * (spectra.conj() * target).sum(dim=0), self.grid)
        if own[0, 0] < 1e-6:
            return kernel
        height, width = size_of(kernel)
        fitted = _non_negative_solution(
            _about_origin(own, height - 1, width - 1) / own[0, 0],
            _about_origin(cross, height // 2, width // 2) / own[0, 0],
            kernel,
        )
        return fitted / fitted.sum() if fitted.sum() > 0 else kernel

    def _laid(self, plane: Tensor) -> Tensor:
        return F.pad(plane, (0, self.grid[1] - plane.shape[1], 0, self.grid[0] - plane.shape[0]))

    def _spectrum(self, kernel: Tensor) -> Tensor:
        return fft.rfft2(self._laid(kernel).roll([-(side // 2) for side in kernel.shape], (0, 1)))


def _wrapped(plane: Tensor, grid: Size) -> Tensor:
    """Extended by a fade from each far border to the near one."""
    for length in grid:
        fade = torch.linspace(0, 1, length - len(plane))[:, None]
        plane = torch.cat([plane, plane[-1].lerp(plane[0], fade)]).T
    return plane.contiguous()


def _gradients(plane: Tensor) -> Tensor:
    return torch.stack([plane.roll(-1, 0), plane.roll(-1, 1)]).sub_(plane)


def _power(spectrum: Tensor) -> Tensor:
    return spectrum.real.square() + spectrum.imag.square()


def _about_origin(periodic: Tensor, rows: int, columns: int) -> Tensor:
    return periodic[torch.arange(-rows, rows + 1)][:, torch.arange(-columns, columns + 1)]


def _non_negative_solution(correlation: Tensor, target: Tensor, start: Tensor) -> Tensor:
    """Of correlation * k = target, with k's penalties, by accelerated projected gradients."""
    height, width = size_of(start)
    grid = [fast_length(side, FAST_ODD_PARTS) for side in correlation.shape]
    slopes = torch.tensor([[0, -1, 0], [-1, 4, -1], [0, -1, 0]])
    correlation[height - 2 : height + 1, width - 2 : width + 1] += SMOOTHING * slopes
    correlation[height - 1, width - 1] += RIDGE
    response = fft.rfft2(correlation, grid)
    rate = 1 / float(response.abs().max())
    kernel = ahead = start
    for step in range(FIT_ITERATIONS):
        product = fft.irfft2(fft.rfft2(ahead, grid) * response, grid)
        descent = target - product[height - 1 : 2 * height - 1, width - 1 : 2 * width - 1]
        kernel, earlier = descent.mul_(rate).add_(ahead).relu_(), kernel
        ahead = kernel.lerp(earlier, -step / (step + 3))
    return kernel

"""A sample on a periodic grid, and the sharp edges that a kernel implies for it."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, fft

from restore.maths.scaling import Size, dilate, size_of
from restore.operators.blur import FAST_ODD_PARTS, fast_length
from restore.photo.blind.sample import RIM, Sample

SEAM = 8
"""Pixels between opposite borders, beyond the kernel's reach."""
STIFFENING, STIFFEST = 3, 40


class Canvas:
    """What lies beyond the sample's borders is filled in by each estimate."""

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
        self.known = self.laid(~sample.missing)

        lights, near_lights = sample.lights(RIM), sample.lights(RIM + reach) | sample.white
        top, left = (extent // 2 + 1 for extent in kernel_size)
        inner = torch.zeros_like(lights)
        inner[top:-top, left:-left] = True
        self.compared = self.laid(inner & ~near_lights & ~dilate(sample.missing, 1))
        self.trusted = self.laid(~lights)
        self.trusted[self.size[0] - 1] = self.trusted[:, self.size[1] - 1] = False
        squares = steepness(gradients(self.blurred))[self.trusted]
        self.strong_edge = float(squares.quantile(0.9)) if len(squares) else 0.0
        """The squared gradient that a tenth of the pixels pass."""

    def flat_areas(self, kernel: Tensor, price: float) -> Tensor:
        """The sharp picture with few edges, if each edge pixel costs `price`.

        This is the L0 sharpening of Xu et al. (2013), by half-quadratic splitting.
        """
        response = self.spectrum(kernel)
        gain, data = power(response), response.conj() * fft.rfft2(self.blurred)
        sharp, stiffness = self.blurred, 2 * price
        while stiffness < STIFFEST:
            slopes = gradients(sharp)
            slopes *= steepness(slopes).gt_(price / stiffness)
            pull = slopes[0].roll(1, 0) + slopes[1].roll(1, 1) - slopes[0] - slopes[1]
            spectrum = data.add(fft.rfft2(pull), alpha=stiffness)
            spectrum *= gain.add(self.roughness, alpha=stiffness).reciprocal_()
            sharp = fft.irfft2(spectrum, self.grid)
            stiffness *= STIFFENING
        self.blurred = self.blurred.where(self.known, fft.irfft2(spectrum * response, self.grid))
        return sharp

    def laid(self, plane: Tensor) -> Tensor:
        return F.pad(plane, (0, self.grid[1] - plane.shape[1], 0, self.grid[0] - plane.shape[0]))

    def spectrum(self, kernel: Tensor) -> Tensor:
        return fft.rfft2(self.laid(kernel).roll([-(side // 2) for side in kernel.shape], (0, 1)))


def gradients(plane: Tensor) -> Tensor:
    return torch.stack([plane.roll(-1, 0), plane.roll(-1, 1)]).sub_(plane)


def steepness(slopes: Tensor) -> Tensor:
    """The squared length of `gradients`."""
    return slopes[0].square().addcmul_(slopes[1], slopes[1])


def power(spectrum: Tensor) -> Tensor:
    return spectrum.real.square().addcmul_(spectrum.imag, spectrum.imag)


def _wrapped(plane: Tensor, grid: Size) -> Tensor:
    """Extended by a fade from each far border to the near one."""
    for length in grid:
        fade = torch.linspace(0, 1, length - len(plane))[:, None]
        plane = torch.cat([plane, plane[-1].lerp(plane[0], fade)]).T
    return plane.contiguous()

"""The kernel that blurs given edges into a sample."""

from typing import NamedTuple

import torch
from torch import Tensor, fft

from restore.maths.scaling import size_of
from restore.operators.blur import FAST_ODD_PARTS, fast_length
from restore.photo.blind.canvas import Canvas, gradients, power
from restore.photo.blind.shapes import softened

RIDGE = SMOOTHING = 0.005
"""Penalties on a kernel's values and slopes, as shares of the edges' energy."""
ESTABLISHED = 0.1
"""A weight with this share of the usual one around it pays half of `Fit`'s price."""


class Fit(NamedTuple):
    sparsity: float
    """What a new weight must pass, as a share of the kernel's usual one..."""
    significance: float
    """...plus this many times the chance correlation of the edges with what they miss."""
    caution: float = 0.1
    """What the edges miss is blurred like them, so frequencies that the blur weakens count for
    more. This limits that."""
    tilt: float = 0.0
    """From 0, which compares gradients, to 1, which compares brightness."""
    iterations: int = 20


def fitted(canvas: Canvas, edges: Tensor, kernel: Tensor, fit: Fit) -> Tensor:
    """The non-negative kernel that best blurs the gradients `edges` into the sample's.

    Pixels that are not compared take their values from `kernel`, so that the normal equations are a
    convolution of the kernel's size.
    """
    spectra, response = fft.rfft2(edges * canvas.trusted), canvas.spectrum(kernel)
    missed = gradients(canvas.blurred) - fft.irfft2(spectra * response, canvas.grid)
    weight = 1 / (power(response) + fit.caution * (0.3 + canvas.roughness))
    if fit.tilt:
        weight *= (canvas.roughness + 0.02) ** -fit.tilt
    energy = weight * power(spectra).sum(dim=0)
    error = weight * (spectra.conj() * fft.rfft2(missed * canvas.compared)).sum(dim=0)
    own, unexplained, explained = (
        fft.irfft2(part, canvas.grid) for part in (energy, error, energy * response)
    )
    if (unit := own[0, 0]) < 1e-6:
        return kernel
    height, width = size_of(kernel)
    lags = (
        min(side + 4, length // 2) for side, length in zip(kernel.shape, canvas.grid, strict=True)
    )
    chance = _about_origin(unexplained, *lags).square().mean().sqrt() / unit
    usual = kernel.square().sum()
    around = softened(kernel).lerp(kernel, 0.3)
    price = (fit.sparsity * usual + fit.significance * chance) / (
        1 + around / (ESTABLISHED * usual)
    )
    solution = _non_negative_solution(
        _about_origin(own, height - 1, width - 1) / unit,
        _about_origin(explained + unexplained, height // 2, width // 2) / unit - price,
        kernel,
        fit.iterations,
    )
    return solution / solution.sum() if solution.sum() > 0 else kernel


def _about_origin(periodic: Tensor, rows: int, columns: int) -> Tensor:
    return periodic[torch.arange(-rows, rows + 1)][:, torch.arange(-columns, columns + 1)]


def _non_negative_solution(
    correlation: Tensor, target: Tensor, start: Tensor, iterations: int
) -> Tensor:
    """Of correlation * k = target, with k's penalties, by accelerated projected gradients."""
    height, width = size_of(start)
    grid = [fast_length(side, FAST_ODD_PARTS) for side in correlation.shape]
    slopes = torch.tensor([[0, -1, 0], [-1, 4, -1], [0, -1, 0]])
    correlation[height - 2 : height + 1, width - 2 : width + 1] += SMOOTHING * slopes
    correlation[height - 1, width - 1] += RIDGE
    response = fft.rfft2(correlation, grid)
    rate = 1 / float(response.abs().max())
    kernel = ahead = start
    for step in range(iterations):
        product = fft.irfft2(fft.rfft2(ahead, grid) * response, grid)
        descent = target - product[height - 1 : 2 * height - 1, width - 1 : 2 * width - 1]
        kernel, earlier = descent.mul_(rate).add_(ahead).relu_(), kernel
        ahead = kernel.lerp(earlier, -step / (step + 3))
    return kernel

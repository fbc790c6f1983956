"""Whether a photo can have the blur that a user states."""

import math

import torch
from torch import Tensor, fft

from restore.maths.scaling import size_of
from restore.photo.blind.canvas import Canvas, gradients, steepness
from restore.photo.blind.lenses import Spectrum
from restore.photo.blind.sample import Sample
from restore.photo.blind.shapes import centred, width_of
from restore.photo.blind.trial import Trial
from restore.photo.harms import Blur

LEAST_SIDE = 64
EDGES_SIDE, EDGES_PRICE, RAMP = 256, 0.2, 20
SUSPICIOUS, CLEAR = 0.015, 0.05
"""By how much a rival must lead in a quick test, and then in the trial."""
DEARER_EDGES = 0.2
"""Flat areas favour a weaker blur a little, even if it is the wrong one."""
KERNELS_WIDTH, ADDED_NOISE = 16, 0.01


def contradicts(sample: Sample, kernel: Tensor, noise: float) -> bool:
    """Its rivals are a lens that blurs no more, and the kernel turned by half a circle.

    Too weak a blur is no contradiction, since the scene may be soft. Most kernels pass the two quick
    tests, and cost no trial.
    """
    if min(size_of(sample.brightness)) < LEAST_SIDE or kernel.count_nonzero() == 1:
        return False
    kernel = centred(kernel.relu(), 0, max(kernel.shape))
    spectrum, turned, width = Spectrum(sample, noise), kernel.flip(0, 1), width_of(kernel)
    lens, _ = min((spectrum.best_lens(disc, width) for disc in (False, True)), key=lambda x: x[1])
    part, weaker = sample.best_part(EDGES_SIDE), lens.kernel()
    cost, rivals = _cost_of_edges(part, kernel), []
    if (
        spectrum.excess(kernel, weaker) > SUSPICIOUS
        or cost - _cost_of_edges(part, weaker) > DEARER_EDGES
    ):
        rivals.append(weaker)
    if not torch.allclose(kernel, turned) and cost - _cost_of_edges(part, turned) > SUSPICIOUS:
        rivals.append(turned)
    if not rivals:
        return False
    trial = Trial(sample, noise, max(1, width / KERNELS_WIDTH), ADDED_NOISE)

    def surprise(kernel: Tensor) -> float:
        """Programs blur the stored values, and cameras blur the light. Either will do."""
        return min(trial.surprise(Blur(kernel, in_light)) for in_light in (False, True))

    return surprise(kernel) > min(map(surprise, rivals)) + CLEAR


def _cost_of_edges(sample: Sample, kernel: Tensor) -> float:
    """The logarithm of what flat areas pay for their edges and their misfit."""
    canvas = Canvas(sample, size_of(kernel))
    price = EDGES_PRICE * canvas.strong_edge + 1e-6
    sharp = canvas.flat_areas(kernel, price)
    missed = canvas.blurred - fft.irfft2(fft.rfft2(sharp) * canvas.spectrum(kernel), canvas.grid)
    cost = missed.square() + (RAMP * steepness(gradients(sharp))).clamp(max=price)
    return math.log(float(cost[canvas.compared].sum()) + 1e-9)

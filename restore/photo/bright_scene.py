"""A rough deblurring that lets the scene be brighter than white, which no prior of photos does."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, fft

from restore.maths.scaling import size_of
from restore.operators.filters import FAST_ODD_PARTS, fast_length

ITERATIONS = 50
FLATNESS = 3.0
"""The weight of the scene's steps, for each unit of the noise's variance."""
FAINT = 0.005
"""Below this noise, that weight falls only as the deviation does."""
HIGH_STEP = 1.0
"""Steps cost less and less beyond this height, so that a light keeps its brightness and its edge."""
BLUR_PULL, STEP_PULL, RANGE_PULL = 0.03, 2.0, 0.6
"""ADMM's penalties. The first is relative to the data's weight, and the others to that of the steps."""
RELAXATION = 1.7
REWEIGHING = 10
"""Iterations between updates of the pixels' weights."""
DOUBT = 0.06
"""The error of the blurred excess, as a share of it. No kernel or tone curve is exact."""


def bright_scene(y: Tensor, known: Tensor, clipped: Tensor, kernel: Tensor, sigma: float) -> Tensor:
    """The scene, no darker than black and with few steps, whose blur fits the `known` pixels of y.

    A `clipped` entry says only that the blur was at least as bright. The scene is larger than y by
    the kernel's margins.
    """
    (height, width), (rows, columns) = size_of(y), kernel.shape
    size = height + rows - 1, width + columns - 1
    grid = [fast_length(side, FAST_ODD_PARTS) for side in size]
    top, left = (rows - 1) // 2, (columns - 1) // 2
    margins = left, grid[1] - width - left, top, grid[0] - height - top
    known = F.pad(known, margins)
    share = known / (1 + BLUR_PULL)
    fall = F.pad((~clipped).to(y), margins)
    y = F.pad(y, margins, "replicate")

    wrapped = F.pad(kernel, (0, grid[1] - columns, 0, grid[0] - rows))
    spectrum = fft.rfft2(wrapped.roll((-(rows // 2), -(columns // 2)), (0, 1)))
    down, across = (torch.arange(n, device=y.device) for n in spectrum.shape)
    roughness = (math.pi / grid[0] * down[:, None]).sin() ** 2
    roughness = 4 * (roughness + (math.pi / grid[1] * across).sin() ** 2)
    weight = FLATNESS * sigma * (sigma + FAINT)
    divisor = BLUR_PULL * spectrum.abs() ** 2 + weight * (STEP_PULL * roughness + RANGE_PULL)
    from_blur, from_rest = BLUR_PULL * spectrum.conj() / divisor, weight / divisor

    def fitted(blurred: Tensor) -> Tensor:
        pull = y - blurred
        return blurred.addcmul(share, torch.maximum(pull, pull * fall))

    # Relaxed ADMM in its Douglas-Rachford form, with a state for each of the three terms.
    states = [y.clone(), y.new_zeros(2, *y.shape), y.clone()]
    for iteration in range(1, ITERATIONS + 1):
        kept = fitted(states[0]), _shrunk(states[1]), states[2].clamp(min=-1)
        blurred, steps, bounded = (s.lerp(k, 2) for s, k in zip(states, kept, strict=True))
        rest = _steps_adjoint(steps).mul_(STEP_PULL).add_(bounded, alpha=RANGE_PULL)
        frequencies = fft.rfft2(blurred).mul_(from_blur).add_(fft.rfft2(rest).mul_(from_rest))
        scene = fft.irfft2(frequencies, grid)
        found = fft.irfft2(frequencies.mul_(spectrum), grid), _steps(scene), scene
        for state, new, old in zip(states, found, kept, strict=True):
            state.add_(new - old, alpha=RELAXATION)
        if iteration % REWEIGHING == 0:
            excess = fft.irfft2(fft.rfft2((scene - 1).relu_()) * spectrum, grid)
            trusted = known * trust(excess, sigma)
            share = trusted / (trusted + BLUR_PULL)
    return scene[..., : size[0], : size[1]]


def trust(excess: Tensor, sigma: float) -> Tensor:
    """The noise's share of each pixel's variance, beside the error of the blurred `excess`.

    A kernel's errors move light to neighbouring pixels, so theirs counts too.
    """
    nearby = F.max_pool2d(excess.amax(dim=1, keepdim=True), 3, 1, 1)
    return 1 / (1 + (DOUBT / sigma * nearby) ** 2)


def _steps(scene: Tensor) -> Tensor:
    return torch.stack([scene.roll(-1, -1), scene.roll(-1, -2)]).sub_(scene)


def _steps_adjoint(steps: Tensor) -> Tensor:
    return steps[0].roll(1, -1).add_(steps[1].roll(1, -2)).sub_(steps[0]).sub_(steps[1])


def _shrunk(steps: Tensor) -> Tensor:
    """Both directions and all channels shrink together."""
    heights = (steps[0].square() + steps[1].square()).mean(dim=1, keepdim=True).sqrt_()
    return steps * (1 - 1 / (STEP_PULL * heights * (1 + heights / HIGH_STEP))).relu_()

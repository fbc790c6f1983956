"""Trying kernels with the trained sampler.

Noise is added to a sample, which is then restored and blurred again. The right kernel removes that
noise best, since it says what the sample can hold. Unlike a plain fit's residual, this favours neither
no blur nor too much. For the same reason, a fit to such a restoration does not just repeat its kernel.
"""

import math
from dataclasses import replace
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from restore.config.named import load_named
from restore.engine import Engine, EngineSettings
from restore.maths.colour import RGB
from restore.maths.scaling import size_of
from restore.photo.blind.canvas import Canvas, gradients
from restore.photo.blind.fitting import Fit, fitted
from restore.photo.blind.sample import RIM, Sample, as_light
from restore.photo.blind.shapes import centred, reduced, thinned, without_specks
from restore.photo.damage import Damage
from restore.photo.harms import Blur, Gaps
from restore.photo.noise_level import SHARED
from restore.samplers.turbo import SubDAPSTurbo

SIDE = 144
TRIAL_WIDTH = 11
"""A sample is best made so much smaller that its kernels are about this wide."""
ADDED_NOISE = 0.04
REFIT_NOISES = 0.04, 0.03
REFIT = Fit(0.02, 0.0, 0.05, tilt=0.7, iterations=60)
MARGIN, FAINTEST = 5, 0.01
THINNING = 0.15
"""A scene's own softness widens each estimate a little."""


class Trial:
    """On the best part of `region`, made `factor` times smaller."""

    def __init__(
        self, region: Sample, noise: float, factor: float, added: float = ADDED_NOISE
    ) -> None:
        self.sample, self.factor = region.reduced(factor).best_part(SIDE), factor
        self.noise, self.added = noise / factor, max(added, 2 * noise / factor)

    def surprise(self, blur: Blur) -> float:
        """The logarithm of the squared error that is left."""
        small = replace(blur, kernel=centred(reduced(blur.kernel, self.factor)))
        _, squares = _restored(self.sample, small, self.noise, self.added, 0)
        return math.log(max(float(squares.sum()) / max(1, len(squares)), 1e-9))


def refitted(sample: Sample, blur: Blur, noise: float) -> Blur:
    """Flat areas and restorations err in different ways, so their kernels are averaged."""
    kernel = start = F.pad(blur.kernel, [MARGIN] * 4)
    canvas = Canvas(sample.in_light() if blur.in_light else sample, size_of(kernel))
    for seed, added in enumerate(REFIT_NOISES):
        sharp, _ = _restored(sample, replace(blur, kernel=kernel), noise, added, seed)
        edges = gradients(canvas.laid(as_light(sharp) if blur.in_light else sharp))
        kernel = fitted(canvas, edges, fitted(canvas, edges, kernel, REFIT), REFIT)
        kernel = without_specks(kernel, FAINTEST)
    return replace(blur, kernel=centred(thinned((start + kernel) / 2, THINNING)))


@cache
def _engine() -> Engine:
    """Whichever sampler and device restore the photo, so that they all get the same kernel."""
    return Engine(load_named("turbo"), EngineSettings("cpu", precision="float32"))


def _restored(
    sample: Sample, blur: Blur, noise: float, added: float, seed: int
) -> tuple[Tensor, Tensor]:
    """The scene in a noised sample's frame, and the squared errors of its blur where those count."""
    plane, unknown = sample.brightness, sample.missing | sample.lights(RIM)
    damage, whole = Damage((blur, Gaps(unknown))), (slice(None), slice(None))
    draw = torch.randn(plane.shape, generator=torch.Generator().manual_seed(seed))
    noised = plane.add(draw, alpha=added).expand(RGB, -1, -1)
    operator, y = damage.problem(noised, [whole], plane.device)
    engine, sigma = _engine(), math.hypot(noise, added) * SHARED
    scene = engine.restore(SubDAPSTurbo(texture=0), operator, y, sigma, [0]).images
    scene = scene.mean(dim=1, keepdim=True)
    missed = operator(scene)[0, 0] - plane
    counted = ~(unknown | sample.lights(TRIAL_WIDTH // 2 + RIM))
    # Stein's correction, so that following the sample's own noise earns nothing.
    errors = (missed * missed.add(draw, alpha=2 * noise**2 / added))[counted]
    return damage.in_frame(scene, size_of(plane))[0, 0], errors

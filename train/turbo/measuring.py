"""From a degradation to a measurement: noise, clipping and compression as cameras add them."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from restore.operators import Draw, Operator
from restore.operators.jpeg import Compressed, standard_tables
from restore.run import MIN_NOISE
from train.turbo.degradations import Degradation, log_uniform

PAPERS_NOISE = 0.05


class Measurement(NamedTuple):
    operator: Operator
    y: Tensor
    sigma: float
    """What the sampler is told."""


def measure(
    truth: Tensor, degradation: Degradation, grey: bool, draw: Draw, rng: np.random.Generator
) -> Measurement:
    operator = degradation.operator
    clean = (degradation.actual or operator)(truth)
    camera_share = 0.55 if operator.pointwise or degradation.margin else 0.25
    if not (degradation.photographic and rng.random() < camera_share):
        low, high = degradation.noise_range
        sigma = rng.uniform(low, high) if rng.random() < 0.25 else log_uniform(rng, low, high)
        sigma = PAPERS_NOISE if rng.random() < degradation.usual_share else sigma
        noise = draw.tensor(rng.standard_normal(clean.shape))
        return Measurement(operator, clean + sigma * noise, sigma)

    compressed = rng.random() < 0.55
    most = 0.2 if operator.pointwise else 0.08
    sigma = 0.0 if compressed and rng.random() < 0.5 else log_uniform(rng, 0.004, most)
    y = (clean + sigma * _cameras_noise(clean, grey, draw, rng)).clamp(-1, 1)
    told = max(MIN_NOISE, sigma * rng.lognormal(0, 0.12) * (math.sqrt(3) if grey else 1))
    if not compressed:
        return Measurement(operator, (127.5 * y + 0.5).round().sub(0.5) / 127.5, told)
    quality = log_uniform(rng, 8, 70) if operator.pointwise and not sigma else rng.uniform(50, 96)
    jpeg = Compressed(operator, standard_tables(draw, int(quality)), 1 + (rng.random() < 0.8))
    return Measurement(jpeg, jpeg.compress(y), told)


def _cameras_noise(clean: Tensor, grey: bool, draw: Draw, rng: np.random.Generator) -> Tensor:
    """Spread over neighbours and channels, and varying with brightness.

    Its level is that of the white noise with the same variance in the means of 2x2 blocks.
    """
    noise = rng.standard_normal(clean.shape)
    shared = noise.sum(axis=1, keepdims=True) / math.sqrt(noise.shape[1])
    if grey:
        noise = np.broadcast_to(shared, noise.shape)
    if rng.random() < 0.35:
        return draw.tensor(noise)
    if not grey:
        brightness = noise.mean(axis=1, keepdims=True)
        spread = rng.uniform(0, 1.5)
        colour = ndimage.gaussian_filter(noise - brightness, (0, 0, spread, spread), mode="wrap")
        noise = brightness + colour * rng.uniform(0.5, 1.2) * (1 + spread)
    spread = rng.uniform(0, 0.9)
    noise = ndimage.gaussian_filter(noise, (0, 0, spread, spread), mode="wrap")
    noise /= 2 * ndimage.uniform_filter(noise, (1, 1, 2, 2), mode="wrap").std()
    variance = torch.exp(rng.uniform(-1.2, 1.0) * clean.clamp(-1, 1))
    return draw.tensor(noise) * (variance / variance.mean()).sqrt()

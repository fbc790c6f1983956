"""From a degradation to a measurement: noise, clipping and compression as cameras add them."""

import math
from typing import NamedTuple

import numpy as np
from torch import Tensor

from restore.operators import Draw, Operator
from restore.operators.jpeg import Compressed, standard_tables
from restore.run import MIN_NOISE
from train.cameras import cameras_noise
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
    if rng.random() >= degradation.camera_share:
        low, high = degradation.noise_range
        sigma = rng.uniform(low, high) if rng.random() < 0.25 else log_uniform(rng, low, high)
        sigma = PAPERS_NOISE if rng.random() < degradation.usual_share else sigma
        noise = draw.tensor(rng.standard_normal(clean.shape))
        return Measurement(operator, clean + sigma * noise, sigma)

    compressed = degradation.noiseless or rng.random() < 0.45
    most = 0.2 if operator.pointwise else 0.08
    noiseless = degradation.noiseless or (compressed and rng.random() < 0.15)
    sigma = 0.0 if noiseless else log_uniform(rng, 0.004, most)
    y = (clean + sigma * cameras_noise(clean, grey, rng)).clamp(-1, 1)
    told = max(MIN_NOISE, sigma * rng.lognormal(0, 0.12) * (math.sqrt(3) if grey else 1))
    if not compressed:
        return Measurement(operator, (127.5 * y + 0.5).round().sub(0.5) / 127.5, told)
    quality = log_uniform(rng, 8, 70) if degradation.noiseless else rng.uniform(50, 99)
    jpeg = Compressed(operator, standard_tables(draw, int(quality)), 1 + (rng.random() < 0.8))
    return Measurement(jpeg, jpeg.compress(y), told)

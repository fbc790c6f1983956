"""The noise of simulated cameras."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

WHITE_SHARE = 0.25


def cameras_noise(clean: Tensor, grey: bool, rng: np.random.Generator) -> Tensor:
    """Spread over neighbours and channels, and varying with brightness.

    The means of its 2x2 blocks vary as those of white noise of deviation 1 do.
    """
    noise = rng.standard_normal(clean.shape)
    if grey:
        noise = np.broadcast_to(noise[:, :1], noise.shape)
    if rng.random() < WHITE_SHARE:
        return clean.new_tensor(noise)
    if not grey:  # Cameras smooth colour more than brightness, which leaves blotches.
        brightness = noise.mean(axis=1, keepdims=True)
        spread = 3 * rng.random() ** 1.5
        colour = _smoothed(noise - brightness, spread)
        noise = brightness + colour * rng.uniform(0.25, 1.2) * (1 + spread)
    noise = _smoothed(noise, rng.uniform(0, 1.1))
    if rng.random() < 0.3:  # Sharpening.
        noise = noise + rng.uniform(0, 1.5) * (noise - _smoothed(noise, rng.uniform(0.8, 2)))
    noise /= 2 * ndimage.uniform_filter(noise, (1, 1, 2, 2), mode="wrap").std()
    variance = torch.exp(rng.uniform(-1.2, 1.0) * clean.clamp(-1, 1))
    return clean.new_tensor(noise) * (variance / variance.mean()).sqrt()


def _smoothed(noise: NDArray[np.float64], spread: float) -> NDArray[np.float64]:
    return ndimage.gaussian_filter(noise, (0, 0, spread, spread), mode="wrap")

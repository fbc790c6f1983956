"""The noise of simulated cameras."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy import fft, ndimage
from torch import Tensor

from restore.maths.scaling import size_of

WHITE_SHARE = 0.25
OPPONENTS = np.array([[1, 1, 1], [1, 0, -1], [-1, 2, -1]]) / np.sqrt([[3], [2], [6]])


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


def processed_noise(clean: Tensor, grey: bool, rng: np.random.Generator) -> Tensor:
    """What a camera's own denoising leaves: little that is fine, more of it beside edges, and
    mottles many pixels wide. It is scaled as `cameras_noise` is."""
    height, width = size_of(clean)
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))

    def response(knee: float, softness: float) -> NDArray[np.float64]:
        left = 0.5 * rng.random() ** 2
        gain = left + (1 - left) / (1 + (frequency / knee) ** 2) ** rng.uniform(0.5, 1.5)
        return gain * np.exp(-2 * (np.pi * softness * frequency) ** 2)

    brightness = response(np.exp(rng.uniform(-2.6, -0.5)), rng.uniform(0.1, 0.7))
    brightness *= 1 + 1.5 * rng.random() ** 2 * (1 - np.exp(-30 * frequency**2))  # Sharpening.
    colour = response(np.exp(rng.uniform(-3.6, -1.4)), rng.uniform(0.5, 1.5))
    colours = colour * rng.uniform(0.4, 2.2) * rng.uniform(0.75, 1.3, (2, 1, 1)) * (not grey)
    white = fft.rfft2(rng.standard_normal(clean.shape, np.float32))
    planes = fft.irfft2(white * np.stack([brightness, *colours]), (height, width))
    planes[:, 0] *= np.abs(planes[:, 0] / planes[:, 0].std()) ** (0.4 * rng.random() ** 3)
    noise = clean.new_tensor(np.einsum("pc,bphw->bchw", OPPONENTS, planes))

    light = clean.clamp(-1, 1)
    strength = torch.exp(rng.uniform(-0.6, 0.2) * light - rng.uniform(0, 0.5) * light**2)
    mean = light.mean(dim=1, keepdim=True)
    edges = F.avg_pool2d((mean - F.avg_pool2d(mean, 3, 1, 1, False, False)).abs(), 3, 1, 1)
    noise *= strength * (1 + rng.random() ** 2 * (edges / 0.02).tanh())
    return noise / level_of(noise, 2)


def level_of(noise: Tensor, side: int) -> float:
    """The deviation of the white noise whose means of blocks of this side vary as much."""
    return side * float(F.avg_pool2d(noise, side).square().mean().sqrt())

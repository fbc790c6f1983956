"""Scenes whose own pattern would be taken for a shake."""

import math

import torch
from torch import fft

from restore.maths.scaling import block_mean
from restore.photo.blind.canvas import power
from restore.photo.blind.sample import Sample

ONE_SIDED, REPEATED = 0.9, 0.45
"""A shake that doubles the picture makes it repeat by half, and most make it repeat far less."""
COARSE = 8
DIRECTIONS, LEAST_PERIOD, SMOOTHING = 8, 8, 1.2


def patterned(sample: Sample) -> bool:
    return _one_sidedness(sample) > ONE_SIDED or _repetition(sample) > REPEATED


def _one_sidedness(sample: Sample) -> float:
    """From 0, if the coarse edges run every way, to 1, if they all run one way, as a blind's do."""
    down, across = torch.gradient(block_mean(sample.brightness[None], COARSE)[0])
    a, b, c = (down * down).sum(), (across * across).sum(), (down * across).sum()
    return float((a - b).hypot(2 * c) / (a + b + 1e-12))


def _repetition(sample: Sample) -> float:
    """The highest correlation of the edges with those that lie further across them, as in tiles."""
    plane = sample.brightness
    height, width = plane.shape
    window = torch.hann_window(height).outer(torch.hann_window(width)).sqrt()
    down, across = fft.fftfreq(height)[:, None], fft.rfftfreq(width)
    spectrum = power(fft.rfft2((plane - plane.mean()) * window))
    spectrum *= torch.exp(-((2 * math.pi * SMOOTHING) ** 2) * (down**2 + across**2))
    rows, columns = down * height, fft.fftfreq(width) * width
    lag, highest = rows.hypot(columns), 0.0
    for step in range(DIRECTIONS):
        sine, cosine = (f(step * math.pi / DIRECTIONS) for f in (math.sin, math.cos))
        correlation = fft.irfft2(spectrum * (down * sine + across * cosine) ** 4, plane.shape)
        along = (lag >= LEAST_PERIOD) & ((rows * sine + columns * cosine).abs() > 0.97 * lag)
        highest = max(highest, float(correlation[along].max() / (correlation[0, 0] + 1e-12)))
    return highest

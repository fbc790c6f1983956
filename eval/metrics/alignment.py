"""Comparing what is known only up to a shift: a blind restoration, and its kernel."""

from itertools import product

import torch
import torch.nn.functional as F
from scipy.signal import correlate
from skimage.registration import phase_cross_correlation
from torch import Tensor

Shift = tuple[float, float]
"""Down and across, in pixels."""
STEPS = (1.0, 0.5, 0.25)


def kernel_similarity(truth: Tensor, estimate: Tensor) -> float:
    """The normalised correlation at the best shift (Hu and Yang, 2012): 1 for equal shapes."""
    first, second = ((k.double() / k.double().norm()).cpu().numpy() for k in (truth, estimate))
    return min(1.0, float(correlate(first, second).max()))


def shifted(image: Tensor, shift: Shift) -> Tensor:
    """A (C,H,W) image, moved with bicubic interpolation. Its edge pixels fill the gap."""
    if not any(shift):
        return image
    rows, columns = (
        (2 * (torch.arange(side, dtype=image.dtype) - move) + 1) / side - 1
        for side, move in zip(image.shape[1:], shift, strict=True)
    )
    grid = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)
    moved = F.grid_sample(image[None], grid[None], "bicubic", "border", align_corners=False)
    return moved[0].clamp(-1, 1)


def best_shift(truth: Tensor, image: Tensor) -> Shift:
    """The shift of least squared error, to a quarter of a pixel, near the correlation's peak."""

    def error(shift: Shift) -> float:
        return float((shifted(image, shift) - truth).square().mean())

    greys = [(x - x.mean()).mean(dim=0).numpy() for x in (truth, image)]
    best: Shift = (0.0, 0.0)
    if all(grey.any() for grey in greys):
        down, across = phase_cross_correlation(*greys, normalization=None)[0].tolist()
        best = min(best, (down, across), key=error)
    for step in STEPS:
        moves = product((0, -step, step), repeat=2)
        best = min([(best[0] + down, best[1] + across) for down, across in moves], key=error)
    return best

"""Measuring a photo's grain in its flattest small patches."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from restore.maths.scaling import dilate

SIDE = 4
MOST_PATCHES = 150_000
FLATTEST_SHARE, FEWEST_FLATTEST = 0.02, 60
LEAST_SURVIVING = 0.3
"""Of the noise's variance. A patch that clipping leaves less is saturated."""
PAGE_BLANK, PAGE_EXTREME = 0.1, 0.55
"""Near a page's text, more patches are blank, or more pixels about white or black, than in a photo."""
MOST_COARSE = 4
"""A coarse band that is more times the fine one holds detail, not only noise."""


class Grain(NamedTuple):
    """Standard deviations in two bands of frequencies. For white noise they are equal."""

    fine: float
    coarse: float

    @property
    def rise(self) -> float:
        return self.coarse / self.fine if self.fine else 1.0


def measure_grain(
    pixels: Tensor, unknown: Tensor | None, mix: tuple[float, ...], sharp: bool
) -> Grain:
    """The noise in one unit-length `mix` of a (3,H,W) image's channels; 0 if the image is too small."""
    if min(pixels.shape[1:]) < SIDE:
        return Grain(0, 0)
    stride = max(1, math.isqrt(pixels[0].numel() // MOST_PATCHES)) | 1  # Odd, to miss JPEG's grid.
    patches = _cut(pixels, stride)
    blank = (patches == patches[..., :1]).all(dim=-1).all(dim=0)
    # A frame or a burnt-out sky has no noise, whatever the photo has. Paper between letters counts.
    near_detail = dilate(~blank, -(-(SIDE - 1) // stride))
    if unknown is not None:
        near_detail &= ~_cut(unknown, stride).any(dim=-1)
    patches, blank, weights = patches[:, near_detail], blank[near_detail], pixels.new_tensor(mix)

    surviving = weights**2 @ (patches.abs() != 1).float().mean(dim=-1) ** 1.5
    energy = _spectra(torch.tensordot(weights, patches, dims=1))
    energy /= surviving[:, None].clamp(min=LEAST_SURVIVING)
    counted = surviving > LEAST_SURVIVING
    if (blank & counted).float().mean() < PAGE_BLANK:
        counted &= ~blank
    grain = _flattest(energy[counted])

    extreme = (patches.amin(dim=0) > 0.8) | (patches.amax(dim=0) < -0.8)
    only_edges = sharp or grain.coarse > MOST_COARSE * grain.fine
    return _flattest(energy) if only_edges and extreme.float().mean() > PAGE_EXTREME else grain


def _cut(planes: Tensor, stride: int) -> Tensor:
    return planes.unfold(-2, SIDE, stride).unfold(-2, SIDE, stride).flatten(-2)


def _spectra(patches: Tensor) -> Tensor:
    """The squared cosine transform of each row's patch."""
    angles = torch.arange(SIDE)[:, None] * (torch.arange(SIDE) + 0.5) * (math.pi / SIDE)
    basis = F.normalize(angles.cos(), dim=1)
    return (patches @ torch.kron(basis, basis).T).square()


def _flattest(energy: Tensor) -> Grain:
    """Each band's patches are chosen by the other frequencies, so as not to favour weak noise."""
    if len(energy) < 2 * FEWEST_FLATTEST:
        return Grain(0, 0)
    frequency = (torch.arange(SIDE)[:, None] + torch.arange(SIDE)).flatten()
    count = max(FEWEST_FLATTEST, round(FLATTEST_SHARE * len(energy)))

    def measure(band: Tensor) -> float:
        chosen = energy[:, (frequency > 0) & ~band].sum(dim=1).topk(count, largest=False).indices
        # The median ignores stray edges. For noise alone it is this share of the mean.
        usual = (1 - 2 / (9 * int(band.sum()))) ** 3
        return math.sqrt(energy[chosen][:, band].mean(dim=1).median() / usual)

    return Grain(measure(frequency >= 4), measure(frequency == 2))

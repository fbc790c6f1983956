"""Telling from a small photo how much it was smoothed when it was reduced.

Too little smoothing leaves jagged edges and stray pixels. A small network looks for them in the
patches with the most detail; `python -m train.aliasing` trains it.
"""

from enum import Enum
from functools import cache
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from restore.maths.colour import LUMA
from restore.networks.hollow import hollow

WEIGHTS = Path(__file__).with_suffix(".safetensors")
PATCH, SMALLEST_PATCH = 32, 12
MOST_PATCHES = 128
FAINT = 0.004
"""Half an 8-bit level."""


class Smoothing(Enum):
    """A value is the width of the cubic filter that stands for the kind, in the photo's pixels."""

    FULL = 1.0
    """Antialiased bicubic, bilinear or Lanczos, or a camera's own optics."""
    LIGHT = 0.8
    """A box, or at small scales an interpolation without antialiasing."""
    NONE = 0.0
    """Nearest neighbour, or at large scales an interpolation without antialiasing."""


class Judge(nn.Module):
    """From (B,1,H,W) brightness and (B,) scales to a logit for each kind of `Smoothing`."""

    def __init__(self, width: int = 24) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2d(1, width // 2, 3, bias=False), nn.ReLU()),
            *(nn.Conv2d(width // 2, width, 3, stride=2), nn.ReLU()),
            *(nn.Conv2d(width, width, 3), nn.ReLU()),
        )
        self.head = nn.Sequential(
            nn.Linear(width + 2, 2 * width), nn.SiLU(), nn.Linear(2 * width, len(Smoothing))
        )

    def forward(self, patches: Tensor, scales: Tensor) -> Tensor:
        contrast = detail(patches).mean(dim=(2, 3)).sqrt() + FAINT
        first = self.features[0].get_parameter("weight")
        # Filters that sum to zero see no brightness, only its changes.
        changes = F.conv2d(patches, first - first.mean(dim=(2, 3), keepdim=True))
        found = self.features[1:](changes * (4 / contrast[..., None, None])).mean(dim=(2, 3))
        known = [(found + 0.02).log() + 1, contrast.log() + 2, scales[:, None].log() - 1]
        return self.head(torch.cat(known, dim=1))


def detail(planes: Tensor) -> Tensor:
    """The squared steps to each pixel's neighbours. The result is a row and a column smaller."""
    return planes.diff(dim=-1)[..., 1:, :].square_() + planes.diff(dim=-2)[..., 1:].square_()


def smoothing_of(pixels: Tensor, scale: float, unknown: Tensor | None = None) -> Smoothing:
    """Of a (3,H,W) photo. Patches count by their detail, as the errors of a wrong answer do."""
    side = min(PATCH, *pixels.shape[1:])
    if side < SMALLEST_PATCH:
        return Smoothing.FULL
    plane, stride = torch.tensordot(pixels.new_tensor(LUMA), pixels, dims=1)[None], side // 2
    details = F.avg_pool2d(detail(plane), side - 1, stride)[0]
    if unknown is not None:
        details *= 1 - F.max_pool2d(unknown[None].float(), side, stride)[0]
    weights, places = details.flatten().topk(min(MOST_PATCHES, details.numel()))
    if weights[0] < FAINT**2:
        return Smoothing.FULL
    windows = plane[0].unfold(0, side, stride).unfold(1, side, stride)
    patches = windows[places // details.shape[1], places % details.shape[1]][:, None]
    logits = _judge()(patches, torch.full_like(weights, scale))
    return list(Smoothing)[int((weights @ logits).argmax())]


@cache
def _judge() -> Judge:
    with hollow():
        judge = Judge()
    judge.load_state_dict(load_file(WEIGHTS), assign=True)
    return judge.requires_grad_(False)

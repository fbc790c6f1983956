"""A quick look at a whole photo for edges that no blur would have left."""

import torch
import torch.nn.functional as F
from torch import Tensor

from restore.maths.scaling import dilate
from restore.photo.blind.sample import Sample

DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
CELL = 8
LEAST_CONTRAST, NOISE_CONTRAST = 0.16, 10
"""An edge spans this much of the range from -1 to 1, and this many deviations of the noise."""
CRISPEST_SHARE, FEWEST_CRISP = 0.02, 3


def sharpness(photo: Sample, noise: float) -> float:
    """How much of the contrast around them the crispest edges cross within two pixels.

    It is that of the worst direction: near 1 for a sharp subject, however soft its background, and
    1 too for a photo without edges, which shows no blur.
    """
    plane = photo.brightness[None]
    highest, lowest = (F.max_pool2d(_cells(part), 3, 1, 1) for part in (plane, -plane))
    contrast = highest + lowest
    # Clipping sharpens the rim of a light.
    spoilt = dilate(_cells((photo.missing | photo.white)[None].float())[0] > 0, 1)
    edges = contrast > max(LEAST_CONTRAST, NOISE_CONTRAST * noise)
    if (edges & ~spoilt).sum() > edges.sum() / 4:
        edges &= ~spoilt
    if (count := int(edges.sum())) < 4 * FEWEST_CRISP:
        return 1.0
    rank = max(FEWEST_CRISP, int(CRISPEST_SHARE * count**0.85))
    steps = (_cells(_step(plane, *direction)) - 3 * noise for direction in DIRECTIONS)
    return min(float((step / contrast)[edges].topk(rank).values[-1]) for step in steps)


def _cells(plane: Tensor) -> Tensor:
    return F.max_pool2d(plane, CELL, ceil_mode=True)


def _step(plane: Tensor, down: int, across: int) -> Tensor:
    step = plane.roll((down, across), (1, 2)).sub_(plane.roll((-down, -across), (1, 2))).abs_()
    step[:, [0, -1]] = step[:, :, [0, -1]] = torch.tensor(0.0)
    return step

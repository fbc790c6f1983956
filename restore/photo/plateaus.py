"""How far beyond the clip the clipped parts of a photo lay.

A sampler sees only a neighbourhood, so it puts the inside of a large clipped area halfway to the end
of the range: paper turns grey, and a strong colour pales. The whole photo says more. The more pixels
of a colour are clipped, for each that comes close to the clip, the further beyond it they lay.
"""

from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from restore.solvers.batched import ratio

CLIP = 0.5
CLOSE = 0.3
"""A pixel comes close if it and its neighbours are above this, which the side of an edge is not."""
USUAL_DEPTH, DEPTH_PER_DECADE = 0.06, 0.12
"""The mean depth where as many pixels are close as are clipped, and its growth with their ratio.
Fitted to the training photos."""
MOST_GAIN = 3


def deepened(pixels: Tensor) -> Tensor:
    """Move what lies beyond the clip in a restored (3,H,W) photo further out, in place."""
    for channel, sign in product(range(3), (1, -1)):
        plane = sign * pixels[channel]
        clipped = plane > CLIP
        close = ~clipped & (F.max_pool2d(-plane[None], 3, 1, 1)[0] < -CLOSE)
        depths, colours = plane[clipped] - CLIP, _colours(pixels, channel, clipped)
        counts = colours.sum(dim=1)
        ratios = (counts + 1) / (_colours(pixels, channel, close).sum(dim=1) + 1)
        expected = counts * (USUAL_DEPTH + DEPTH_PER_DECADE * ratios.log10())
        gains = ratio(expected, colours @ depths).clamp(1, MOST_GAIN)
        pixels[channel][clipped] = sign * (CLIP + depths * (gains @ colours)).clamp(max=1)
    return pixels


def _colours(pixels: Tensor, channel: int, chosen: Tensor) -> Tensor:
    """The chosen pixels' shares in four colours: each of the other two channels dark or bright."""
    first, second = (
        (pixels[channel - step][chosen] / (2 * CLIP) + 0.5).clamp(0, 1) for step in (1, 2)
    )
    return torch.stack([a * b for a in (first, 1 - first) for b in (second, 1 - second)])

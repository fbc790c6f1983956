"""A tiny network that reads the noise off a set of a photo's patches."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

POOLS = 8
USUAL_LEVEL = 0.02
DOUBT = 0.15
"""The chance that the noise is below a reading's `low`, and also that it is above its `high`."""


class Reading(NamedTuple):
    """Logs of levels, one for each set. A level is the deviation of the white noise whose block
    means vary as much. The first three are quantiles of that of 2x2 blocks, before compression."""

    low: Tensor
    level: Tensor
    high: Tensor
    coarse: Tensor
    """Of the brightness in 4x4 blocks."""
    error: Tensor
    """Of the noise and the compression together, in 2x2 blocks."""


class Mix(nn.Conv2d):
    """A 1x1 convolution, which Muon trains, over features in the last dimension."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight.flatten(1), self.bias)


class Vote(nn.Module):
    """Refines each patch's features, and averages them with the confidences that it gives them."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.refine = nn.Sequential(Mix(width, width), nn.SiLU(), Mix(width, width))
        self.confidence = Mix(width, POOLS)

    def forward(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        patches = patches + self.refine(patches)
        weights = (4 * self.confidence(patches)).mT.softmax(dim=2)
        # Each pool keeps its own share of the features.
        pooled = (weights @ patches).unflatten(2, (POOLS, -1)).diagonal(dim1=1, dim2=2)
        return patches, pooled.flatten(1)[:, None]


class NoiseMeter(nn.Module):
    """Two rounds of voting. In the second, each patch knows the outcome of the first, so it can
    tell whether it holds only what all hold, which is noise, or has more or less than that."""

    def __init__(self, features: int, facts: int, width: int) -> None:
        super().__init__()
        self.embed, self.inform = Mix(features, width), Mix(facts + 1, width)
        self.first, self.second = Vote(width), Vote(width)
        self.share = nn.Sequential(Mix(width, width), nn.SiLU(), Mix(width, width))
        self.conclude = nn.Sequential(Mix(3 * width, width), nn.SiLU())
        self.out = Mix(2 * width, len(Reading._fields))

    def forward(self, patches: Tensor, facts: Tensor) -> Reading:
        """`patches` is (B,N,features), and `facts` (B,facts) holds what is known of each photo."""
        facts = F.pad(facts, (0, 1), value=1 / math.sqrt(patches.shape[1]))
        known = self.inform(facts[:, None])
        x, first = self.first(self.embed(patches) + known)
        _, second = self.second(x + self.share(first))
        hidden = self.conclude(torch.cat([first, second, known], dim=2))
        below, level, above, coarse, error = self.out(torch.cat([hidden, second], 2))[:, 0].T
        level = level + math.log(USUAL_LEVEL)
        low, high = level - F.softplus(2 * below - 1), level + F.softplus(2 * above - 1)
        return Reading(low, level, high, level + coarse, level + error)

"""How much several restorations of one image disagree."""

import torch
from torch import Tensor

WHITE = 0.25
"""The standard deviation, on the [-1,1] scale, that is drawn white: 32 of 255 levels."""


class SampleMoments:
    """The running mean and spread of samples, in memory that does not grow with their number."""

    def __init__(self) -> None:
        self.count = 0
        self.mean = self._squares = torch.zeros(())

    def add(self, sample: Tensor) -> None:
        self.count += 1
        deviation = sample - self.mean
        self.mean = self.mean + deviation / self.count
        self._squares = self._squares + deviation * (sample - self.mean)

    def picture(self) -> Tensor:
        """Each pixel's standard deviation as a grey image in [-1,1]; black is none."""
        std = (self._squares.mean(dim=-3, keepdim=True) / (self.count - 1)).sqrt()
        return (2 * std / WHITE - 1).clamp(max=1).expand_as(self.mean)

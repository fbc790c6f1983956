"""The steps to which JPEG rounded a set of blocks, read from their cosine coefficients."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

from restore.operators.jpeg import BLOCK, libjpeg_tables

FREQUENCIES, MOST_STEP = BLOCK**2, 255
BINS = 4
"""For each level."""
STRAY_SHARE = 0.05
"""Of coefficients, which may lie anywhere."""
BY_CHANCE = 9.0
"""A score that the best of a frequency's steps hardly ever reaches without cause."""
AS_GOOD = 0.9
"""A usual table is believed if it scores this share of what freely chosen steps do."""


@cache
def usual_tables() -> Tensor:
    """libjpeg's for each quality from 100 down, and again for a picture that was turned since."""
    tables = torch.tensor(np.stack([libjpeg_tables(q) for q in range(100, 0, -1)]))
    return torch.cat([tables, tables.mT]).flatten(2)


def nearest_usual(steps: Tensor, known: Tensor | slice = slice(None)) -> int:
    """The place in `usual_tables` of the one most like the `known` of 64 steps of the brightness."""
    return int((usual_tables()[:, 0] / steps).log()[:, known].abs().sum(dim=1).argmin())


def quality_of(tables: Tensor) -> int:
    return 100 - nearest_usual(tables[0].flatten()) % 100


class StepScores:
    """For each frequency and step, the log of how much likelier the (N,64) `coefficients` are if
    they were rounded to it than if they were not. They count in levels of 255.

    `errors` holds the deviations of what was added since, and `least` the steps to consider.
    """

    def __init__(self, coefficients: Tensor, errors: Tensor, least: Tensor) -> None:
        bins = (coefficients.abs() * BINS).round().long() * FREQUENCIES + torch.arange(FREQUENCIES)
        counts = bins.flatten().bincount()
        used = counts.nonzero()[:, 0]
        frequency, value = used % FREQUENCIES, (used // FREQUENCIES / BINS)[:, None]
        steps, error = torch.arange(1.0, MOST_STEP + 1), errors[frequency, None]
        multiple = (value / steps).round()
        misfit = ((value - multiple * steps) / error).square().clamp(max=50)
        odds = (-misfit / 2).exp() * steps / (math.sqrt(2 * math.pi) * error)
        # Most coefficients of any picture are near 0, so those are no evidence.
        odds = torch.where(multiple > 0, odds, (value < 6 * error).float())
        scores = counts[used, None] * (STRAY_SHARE + (1 - STRAY_SHARE) * odds).log()
        self.scores = torch.zeros(FREQUENCIES, MOST_STEP).index_add_(0, frequency, scores)
        self.scores *= steps >= torch.maximum(least, 4 * errors)[:, None]
        best, places = self.scores.max(dim=1)
        self.steps, self._gains = places + 1, (best - BY_CHANCE).clamp(min=0)

    @property
    def known(self) -> Tensor:
        """The frequencies whose step shows."""
        return self._gains > 0

    @property
    def evidence(self) -> float:
        return float(self._gains.sum())

    def of(self, tables: Tensor) -> Tensor:
        """The score of each of (...,64) tables."""
        return self.scores[torch.arange(FREQUENCIES), tables - 1].sum(dim=-1)

    def bear_out(self, table: Tensor) -> bool:
        return bool(self.of(table) >= AS_GOOD * self.evidence)

    def amended(self, table: Tensor) -> Tensor:
        """`table` if it fits, and else with the steps that show in place of its own."""
        return table if self.bear_out(table) else torch.where(self.known, self.steps, table)

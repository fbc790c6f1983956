"""Fitting the noise meter to simulated photos."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from restore.learning.muon import Muon
from restore.networks.noise_meter import DOUBT, NoiseMeter, Reading
from restore.photo.noise_level import FLOOR, GROUP
from restore.photo.spectra import FACTS, FEATURES, observe
from train.noise.shots import Shot

WIDTH, BATCH, RATE, DECAY = 64, 96, 6e-3, 0.02
SET_SIZES = (4, 9, 16, 16, 24, 24, 24, 32, 32, 40, GROUP)
QUANTILES = Reading(*torch.tensor([DOUBT, 0.5, 1 - DOUBT, 0.5, 0.5]))


class Examples(NamedTuple):
    patches: Tensor
    facts: Tensor
    targets: Tensor
    """A column for each field of a `Reading`."""

    @classmethod
    def of(cls, shots: Iterable[Shot], count: int) -> Examples:
        patches = torch.empty(count, GROUP, FEATURES, dtype=torch.float16)
        facts, levels = torch.empty(count, FACTS), torch.empty(count, len(Reading._fields))
        for row, shot in zip(range(count), shots, strict=True):
            seen, facts[row] = observe(shot.pixels, shot.unknown, shot.compression)
            patches[row] = seen[torch.arange(GROUP) % len(seen)]
            levels[row] = torch.tensor([*[shot.level] * 3, shot.coarse, shot.error])
        return cls(patches, facts, (levels**2 + FLOOR**2).log() / 2)


def loss_of(reading: Reading, targets: Tensor) -> Tensor:
    """The negative log likelihood of skewed Laplace distributions, which is least at quantiles.

    A sure reading's error counts for more, or the cases that cannot be told would drown it.
    """
    errors, quantiles = targets - torch.stack(reading, dim=1), torch.stack(QUANTILES)
    losses = torch.maximum(quantiles * errors, (quantiles - 1) * errors).mean(dim=1)
    return (losses / (reading.high - reading.low + 0.1).detach().sqrt()).mean()


def fit(examples: Examples, steps: int, seed: int) -> NoiseMeter:
    torch.manual_seed(seed)
    network, rng = NoiseMeter(FEATURES, FACTS, WIDTH), np.random.default_rng(seed)
    mean, whitening = _whitening(examples.patches[:, 0].float())
    optimizer = Muon(network.parameters(), RATE, DECAY)
    for step in trange(steps, desc="Training", disable=None):
        optimizer.param_groups[0]["lr"] = RATE * min((step + 1) / 100, 1 - step / steps)
        rows = torch.randint(len(examples.facts), (BATCH,))
        chosen = torch.randperm(GROUP)[: rng.choice(SET_SIZES)]
        patches = (examples.patches[rows[:, None], chosen] - mean) @ whitening
        reading = network(patches, examples.facts[rows])
        optimizer.zero_grad()
        loss_of(reading, examples.targets[rows]).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
    with torch.no_grad():  # From now on it takes plain features.
        weight = network.embed.weight[..., 0, 0]
        weight.copy_(weight @ whitening)
        network.embed.get_parameter("bias").sub_(weight @ mean)
    return network


def _whitening(features: Tensor) -> tuple[Tensor, Tensor]:
    """All energies rise and fall together, and what tells lies in their small differences."""
    variances, axes = torch.linalg.eigh(features.T.cov())
    return features.mean(dim=0), axes * (variances + 0.01).rsqrt() @ axes.T

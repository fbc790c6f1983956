"""Simulated measurements. An image's mask, kernel and noise depend on the seed, the task and it alone."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from restore.engine.host import float32_arithmetic
from restore.files.images import read_image
from restore.maths.colour import RGB, with_channels
from restore.maths.scaling import Size, size_of
from restore.maths.seeds import derive_seed
from restore.noise import Noise
from restore.operators import Degradation, Draw, Operator


@dataclass(frozen=True)
class Item:
    """A test image that has been read once. It is known by its pixels, whatever its name."""

    name: str
    path: Path
    size: Size
    digest: str

    @classmethod
    def inspect(cls, name: str, path: Path, side: int | None) -> Item:
        pixels = read_image(path, side)
        digest = hashlib.sha256(repr(size_of(pixels)).encode() + pixels.numpy().tobytes())
        return cls(name, path, size_of(pixels), digest.hexdigest()[:16])


@dataclass(frozen=True)
class Task:
    name: str
    degradation: Degradation
    noise: Noise
    seed: int
    blind: bool = False
    """Whether samplers get an estimate of the operator in its place."""

    def operator(self, items: Sequence[Item], device: torch.device) -> Operator:
        operator = self.degradation(Draw(items[0].size, self._streams("operator", items), device))
        operator.channels = operator.channels or RGB  # Test images have colour, whatever the prior.
        return operator

    @float32_arithmetic()
    def measure(self, items: Sequence[Item], truth: Tensor) -> tuple[Operator, Tensor]:
        operator = self.operator(items, truth.device)
        truth = with_channels(truth, operator.channels or RGB)
        pairs = zip(operator(truth), self._streams("noise", items), strict=True)
        return operator, torch.stack([self.noise(clean, rng) for clean, rng in pairs])

    def sampler_seeds(self, items: Sequence[Item], sample: int) -> list[int]:
        return [derive_seed(self.seed, "sampler", item.digest, sample) for item in items]

    def _streams(self, purpose: str, items: Sequence[Item]) -> list[np.random.Generator]:
        return [
            np.random.default_rng(derive_seed(self.seed, purpose, self.name, i.digest))
            for i in items
        ]

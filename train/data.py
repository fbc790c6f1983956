"""Training examples. Each depends only on the seed and its number in the run.

So a resumed run continues exactly, and the number of devices does not change what is trained on.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from lightning import LightningDataModule
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from restore.errors import RestoreError, require
from restore.files.images import read_image
from restore.files.photo import on_byte_levels
from restore.jobs.processes import cpus_for_each
from restore.learning.example import Example
from restore.maths.scaling import block_mean, mirror, size_of
from restore.maths.seeds import derive_seed

GOLDEN = (math.sqrt(5) - 1) / 2
MAX_VALIDATION_IMAGES = 16
MAX_WORKERS = 8
CACHE_BYTES = 1 << 30
"""For decoded images, over all the loaders of a machine."""


@dataclass(frozen=True)
class Framing:
    """Images are brought to `size`; then a square of max(crop / scale, min_crop) is cut per scale."""

    size: int | None
    crop: int | None
    min_crop: int = 1

    def side(self, scale: int) -> int:
        side = self.crop or self.size
        if side is None:
            raise RestoreError(
                "Images of their own size cannot share a batch. Set crop or dataset.size."
            )
        return max(-(-side // scale), self.min_crop)


class Examples(Dataset[Example]):
    def __init__(
        self, paths: Sequence[Path], framing: Framing, scales: Sequence[int], seed: int
    ) -> None:
        self.paths, self.framing, self.scales, self.seed = paths, framing, scales, seed
        self._cache: dict[int, Tensor] = {}
        self.cache_room = CACHE_BYTES

    def __getitem__(self, number: int) -> Example:
        epoch, position = divmod(number, len(self.paths))
        rng = np.random.default_rng([self.seed, number])
        try:
            image, problem = self._read(_shuffled(len(self.paths), self.seed, epoch)[position]), ""
        except RestoreError as error:
            image, problem = torch.zeros(3, 1, 1), str(error)
        corner, flip = rng.random(2), rng.random() < 0.5
        images = {}
        for scale in self.scales:
            side = self.framing.side(scale)
            view = block_mean(_square(image, side * scale, corner).float(), scale)
            images[scale] = view.flip(-1) if flip else view
        generator = torch.Generator().manual_seed(derive_seed(self.seed, number))
        noises = {s: torch.randn(view.shape, generator=generator) for s, view in images.items()}
        # Consecutive examples spread evenly over the noise levels, which steadies the gradient.
        quantile = torch.tensor((0.5 + number * GOLDEN) % 1, dtype=torch.float32)
        return Example(images, noises, quantile, problem, str(number))

    def _read(self, index: int) -> Tensor:
        if (image := self._cache.get(index)) is None:
            image = read_image(self.paths[index], self.framing.size)
            if on_byte_levels(image):  # Half precision holds 8 bits, but not 16.
                image = image.half()
            if image.nbytes <= self.cache_room:
                self._cache[index] = image
                self.cache_room -= image.nbytes
        return image


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch, count]).permutation(count)


def _square(image: Tensor, side: int, corner: NDArray[np.float64]) -> Tensor:
    """A square at the relative position `corner`. An image that is too small is mirrored."""
    for dim, length, place in zip((-2, -1), size_of(image), corner, strict=True):
        if length >= side:
            image = image.narrow(dim, int(place * (length - side + 1)), side)
        else:
            image = image.index_select(dim, mirror(torch.arange(side), length))
    return image


class ImageData(LightningDataModule):
    """Holds out a few evenly spaced files for validation. `batch_size` counts a whole step."""

    def __init__(
        self,
        paths: Sequence[Path],
        framing: Framing,
        scales: Sequence[int],
        batch_size: int,
        workers: int | None,
        seed: int,
    ) -> None:
        super().__init__()
        require(
            len(paths) > 1, "Training needs at least two images: one is held out for validation."
        )
        count = min(MAX_VALIDATION_IMAGES, max(1, len(paths) // 20))
        held_out = {paths[index * len(paths) // count] for index in range(count)}
        self.training = Examples([p for p in paths if p not in held_out], framing, scales, seed)
        self.validation = Examples(sorted(held_out), framing, scales, seed=0)
        self.batch_size, self.workers = batch_size, workers

    def train_dataloader(self) -> DataLoader[Example]:
        trainer = self.trainer
        assert trainer is not None
        parts = trainer.world_size * trainer.accumulate_grad_batches
        require(
            self.batch_size % parts == 0,
            f"batch_size={self.batch_size} must be a multiple of {parts}, the number of devices "
            "times trainer.accumulate_grad_batches.",
        )
        each = self.batch_size // parts
        start = trainer.global_step * self.batch_size + trainer.global_rank * each
        return self._loader(self.training, _Counter(start, each, trainer.world_size), each)

    def val_dataloader(self) -> DataLoader[Example]:
        trainer = self.trainer
        assert trainer is not None
        batch = max(1, self.batch_size // (trainer.world_size * trainer.accumulate_grad_batches))
        return DataLoader(self.validation, batch, sampler=range(MAX_VALIDATION_IMAGES))

    def on_before_batch_transfer(self, batch: Example, dataloader_idx: int) -> Example:
        require(not any(batch.problem), max(batch.problem))
        return batch

    def _loader(self, examples: Examples, numbers: _Counter, batch: int) -> DataLoader[Example]:
        assert self.trainer is not None
        on_gpu = self.trainer.strategy.root_device.type == "cuda"
        devices, workers = self.trainer.num_devices, self.workers
        if workers is None:
            workers = min(MAX_WORKERS, cpus_for_each(devices)) if on_gpu else 0
        examples.cache_room = CACHE_BYTES // (devices * max(1, workers))
        return DataLoader(examples, batch, sampler=numbers, num_workers=workers, pin_memory=on_gpu)


@dataclass(frozen=True)
class _Counter:
    """An endless sampler, so that the whole run is one epoch.

    The devices take turns, each with a run of numbers, since neighbours may share one damage.
    """

    start: int
    run: int
    devices: int

    def __iter__(self) -> Iterator[int]:
        for first in itertools.count(self.start, self.run * self.devices):
            yield from range(first, first + self.run)

"""Running a sampler over a photo's tiles."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from torch import Tensor

from restore.engine import Engine
from restore.errors import RestoreError
from restore.jobs.samples import restore_samples
from restore.maths.scaling import size_of
from restore.maths.seeds import derive_seed
from restore.photo.damage import first_guess
from restore.photo.preparation import Prepared
from restore.photo.tiles import Mosaic, tile_side
from restore.run import MIN_NOISE
from restore.samplers import Sampler

Progress = Callable[[float], object]


class Sampled(NamedTuple):
    pixels: Tensor
    spread: Tensor | None
    """A picture of it, for several samples."""
    misfit: float
    """How far the result, damaged again, lies from the photo, in deviations of the noise."""


def sample_tiles(
    engine: Engine,
    sampler: Sampler,
    prepared: Prepared,
    samples: int = 1,
    seed: int = 0,
    progress: Progress = lambda share: None,
) -> Sampled:
    damage, sigma = prepared.damage, prepared.sigma
    guess = first_guess(prepared.photo.pixels, prepared.omissions.unknown)
    side = tile_side(engine.prior, sampler, damage.restored_size(size_of(guess)))
    mosaics = [Mosaic(size_of(guess), damage, side) for _ in range(min(samples, 2))]
    windows, tile_size = mosaics[0].windows, mosaics[0].tile_size
    misfits: dict[int, float] = {}

    def work(numbers: Sequence[int], batches_left: int) -> list[Tensor]:
        operator, y = damage.problem(guess, [windows[n] for n in numbers], engine.device)
        seeds = [[derive_seed(int(seed), sample, n) for n in numbers] for sample in range(samples)]
        result, spread = restore_samples(
            engine,
            sampler,
            operator,
            y,
            sigma,
            seeds,
            lambda done: progress(done * len(numbers) / len(windows)),
            batches_left,
        )
        if failure := next(filter(None, result.failures), None):
            raise RestoreError(f"The sampler {failure}. Try a higher --noise, or another sampler.")
        errors = operator(result.images.to(y)).sub(y).square_().mean(dim=(1, 2, 3))
        variance = max(sigma, MIN_NOISE) ** 2 + operator.own_noise**2
        misfits.update(zip(numbers, (errors / variance).tolist(), strict=True))
        return [result.images] if spread is None else [result.images, spread]

    for numbers, layers in engine.in_batches(range(len(windows)), sampler, tile_size, work):
        for mosaic, tiles in zip(mosaics, layers, strict=True):
            for number, tile in zip(numbers, damage.in_frame(tiles, tile_size), strict=True):
                mosaic.add(windows[number], tile)
    misfit = math.sqrt(sum(misfits.values()) / len(misfits))
    return Sampled(
        mosaics[0].image.clamp_(-1, 1), mosaics[1].image if samples > 1 else None, misfit
    )

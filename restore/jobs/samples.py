"""Restoring one batch several times over."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from torch import Tensor

from restore.engine.core import Engine, Restoration
from restore.maths.uncertainty import SampleMoments
from restore.operators import Operator
from restore.samplers import Sampler


def restore_samples(
    engine: Engine,
    sampler: Sampler,
    operator: Operator,
    y: Tensor,
    noise_sigma: float,
    seeds: Sequence[Sequence[int]],
    progress: Callable[[float], object],
    batches_left: int = 1,
    keep_frames: bool = False,
    each: Callable[[Tensor], object] = lambda images: None,
) -> tuple[Restoration, Tensor | None]:
    """The samples' mean with their total cost and, if there are several, a picture of their spread.

    `seeds` has a row for each sample, with a seed for each image. `progress` gets shares of the
    whole, and `each` gets every sample. Notes and frames are those of the first.
    """
    moments, total = SampleMoments(), None
    for number, row in enumerate(seeds):
        draw = engine.restore(
            sampler,
            operator,
            y,
            noise_sigma,
            row,
            progress=lambda share: progress(share / len(seeds)),
            keep_frames=keep_frames and number == 0,
            batches_left=max(1, batches_left * len(seeds) - number),
        )
        moments.add(draw.images)
        each(draw.images)
        total = draw if total is None else _added(total, draw)
        if all(total.failures):
            break
    assert total is not None
    return replace(total, images=moments.mean), moments.picture() if len(seeds) > 1 else None


def _added(total: Restoration, draw: Restoration) -> Restoration:
    return replace(
        total,
        failures=[old or new for old, new in zip(total.failures, draw.failures, strict=True)],
        seconds=total.seconds + draw.seconds,
        warmup_seconds=total.warmup_seconds + draw.warmup_seconds,
        network_calls=total.network_calls + draw.network_calls,
        backward_passes=total.backward_passes + draw.backward_passes,
        full_size_passes=total.full_size_passes + draw.full_size_passes,
    )

"""The engine runs samplers on a denoiser: it owns the batches and the clock."""

import copy
import gc
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from restore.engine.denoiser import PlainDenoiser
from restore.engine.devices import clock
from restore.engine.fast_denoiser import FastDenoiser
from restore.engine.host import float32_arithmetic, usual_defaults
from restore.engine.memory import OutOfMemoryError, is_out_of_memory, peak_megabytes, reset_peak
from restore.engine.settings import EngineSettings
from restore.errors import require
from restore.maths.scaling import Size
from restore.operators import Operator
from restore.priors import Prior
from restore.run import Run
from restore.samplers import Sampler
from restore.schedule import Level

log = logging.getLogger(__name__)

PIXELS_PER_BATCH = {"cuda": 32 * 256**2}
USUAL_PIXELS = 256**2
"""On a CPU or a Mac a larger batch would swap, long before it raised an error."""
MAX_BATCH = 64
WILD = 10
"""A result whose values are this large on average has diverged, though clipping would hide it."""


@dataclass(frozen=True)
class Restoration:
    """One batch's result, on the CPU. Calls and passes count for each image."""

    images: Tensor
    failures: list[str | None]
    """For each image, why it must not be used."""
    seconds: float
    warmup_seconds: float
    network_calls: int
    backward_passes: int
    full_size_passes: float
    notes: list[dict[str, int | None]]
    frames: list[tuple[int, Level, Tensor]]


class Engine:
    """Is handed a denoiser, or a prior from which it makes the one that `settings` describe."""

    def __init__(
        self, denoiser: PlainDenoiser | Prior, settings: EngineSettings | None = None
    ) -> None:
        self.settings = settings or EngineSettings()
        self.denoiser = (
            FastDenoiser(denoiser, self.settings) if isinstance(denoiser, Prior) else denoiser
        )
        self.device = self.denoiser.device
        self._batch_limits: dict[tuple[type[Sampler], Size], int] = {}

    @property
    def prior(self) -> Prior:
        return self.denoiser.prior

    @property
    def dtype(self) -> torch.dtype:
        return self.denoiser.dtype

    @property
    def precision(self) -> str:
        """The network's arithmetic in the last run, such as float32+winograd or bfloat16+int8."""
        return "+".join([str(self.dtype).removeprefix("torch."), *sorted(self.denoiser.kernels)])

    @property
    def dropped(self) -> dict[str, str]:
        """Each speed-up that disagreed with the plain network or failed, with the reason."""
        return dict(self.denoiser.dropped)

    def batch_size(self, sampler: Sampler, size: Size) -> int:
        """Enough images to keep the device busy, and fewer than have run out of memory."""
        pixels = PIXELS_PER_BATCH.get(self.device.type, USUAL_PIXELS)
        # A decoder's gradient keeps a device busy with one image.
        busy = 1 if sampler.latent else max(1, min(MAX_BATCH, pixels // math.prod(size)))
        return self._batch_limits.get((type(sampler), size), self.settings.batch_size or busy)

    def in_batches[Item, Result](
        self,
        items: Sequence[Item],
        sampler: Sampler,
        size: Size,
        work: Callable[[Sequence[Item], int], Result],
    ) -> Iterator[tuple[Sequence[Item], Result]]:
        """Each batch of `items` with `work(batch, batches_left)`, which must be safe to repeat.

        A batch that runs out of memory is halved and tried again.
        """
        while items:
            batch = items[: self.batch_size(sampler, size)]
            try:
                with _memory_errors(len(batch)):
                    result = work(batch, math.ceil(len(items) / len(batch)))
            except OutOfMemoryError:
                if len(batch) == 1:
                    raise
            else:
                items = items[len(batch) :]
                yield batch, result
                continue
            # Only now is the error gone, and with it the tensors that its traceback held.
            self._batch_limits[type(sampler), size] = half = len(batch) // 2
            log.warning("A batch of %d ran out of memory. Going on with %d.", len(batch), half)
            gc.collect()
            self.reset_peak_memory()

    def restore(
        self,
        sampler: Sampler,
        operator: Operator,
        y: Tensor,
        noise_sigma: float,
        seeds: Sequence[int],
        progress: Callable[[float], object] | None = None,
        keep_frames: bool = False,
        batches_left: int = 1,
    ) -> Restoration:
        """Restore a batch, with one seed for each image. `progress` gets each step's share of it."""
        sampler.check(type(operator))
        sampler.check_prior(type(self.prior))
        with self.working(), _memory_errors(len(y)):
            if y.is_inference():  # Autograd refuses such tensors, and copies are ordinary ones.
                operator, y = copy.deepcopy(operator), y.clone()
            run = Run(self.denoiser, operator, y, noise_sigma, seeds, progress, keep_frames)
            steps = getattr(sampler, "steps", None)
            self.denoiser.start_run(run.shape, batches_left, steps if isinstance(steps, int) else 1)
            started, warm = clock(self.device), self.denoiser.warmup_seconds
            images = sampler(run)
        if self.denoiser.in_doubt:
            return self.restore(
                sampler, operator, y, noise_sigma, seeds, None, keep_frames, batches_left
            )
        warmup = self.denoiser.warmup_seconds - warm
        seconds = clock(self.device) - started - warmup
        require(
            images.shape == run.shape,
            f"The sampler returned shape {tuple(images.shape)}, not {run.shape}.",
        )

        notes = {name: values.tolist() for name, values in run.notes.items()}
        return Restoration(
            images=run.as_posed(images.clamp(-1, 1)).cpu(),
            failures=self._failures(run, images),
            seconds=seconds,
            warmup_seconds=warmup,
            network_calls=run.network_calls,
            backward_passes=run.backward_passes,
            full_size_passes=run.network_calls + run.backward_passes - run.spared_passes,
            notes=[
                {k: v[i] if v[i] >= 0 else None for k, v in notes.items()} for i in range(len(y))
            ],
            frames=[(step, level, frame.cpu()) for step, level, frame in run.frames],
        )

    @contextmanager
    def working(self) -> Iterator[None]:
        """PyTorch's global switches as sampling needs them. The caller's own come back afterwards."""
        with (
            usual_defaults(),
            torch.no_grad(),
            torch.cuda.device(self.device if self.device.type == "cuda" else -1),
            float32_arithmetic(tf32_convolutions=self.dtype != torch.float32),
        ):
            yield

    def _failures(self, run: Run, images: Tensor) -> list[str | None]:
        limit = float("inf") if self.prior.untrained else WILD
        wild = ~(images.abs().mean(dim=(1, 2, 3)) < limit)
        steps = run.diverged_at.masked_fill(wild & (run.diverged_at < 0), run.step).tolist()
        return [
            None if step < 0 else f"diverged at step {step + 1} of {run.steps}" for step in steps
        ]

    def reset_peak_memory(self) -> None:
        """Graphs go too: the memory that a replay uses is not counted, but an eager call's is."""
        self.denoiser.release()
        reset_peak(self.device)

    def peak_memory(self) -> dict[int, float]:
        """Megabytes at each scale since the last reset."""
        return {**self.denoiser.peaks, 1: peak_megabytes(self.device)}


@contextmanager
def _memory_errors(images: int) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        cure = "engine.batch_size or the image size" if images > 1 else "the image size"
        raise OutOfMemoryError(
            f"The device ran out of memory on a batch of {images}. Lower {cure}, or use another device."
        ) from error

"""The engine runs samplers: it owns the device, the precision, the batch size and the clock."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from restore.engine.denoiser import FastDenoiser, rehearse
from restore.engine.devices import clock, has_native_bfloat16, pick_device
from restore.engine.memory import peak_megabytes, reset_peak, reuse_freed_memory
from restore.errors import RestoreError, require
from restore.maths.scaling import Size
from restore.operators import Operator
from restore.priors import Prior
from restore.run import Run
from restore.samplers import Sampler
from restore.schedule import Level

PRECISIONS = ("auto", "float32", "bfloat16")
PIXELS_PER_BATCH = {"cpu": 256**2, "cuda": 32 * 256**2, "mps": 4 * 256**2}
MAX_BATCH = 64
WILD = 10
"""A result whose values are this large on average has diverged, though clipping would hide it."""


@dataclass(frozen=True)
class EngineSettings:
    """The fields of conf/engine. Precision applies to the network alone; the rest is float32."""

    device: str = "auto"
    precision: str = "auto"
    batch_size: int | None = None
    channels_last: bool = True
    compile: bool | str = "auto"
    cuda_graphs: bool = True

    def __post_init__(self) -> None:
        require(
            self.precision in PRECISIONS,
            f"engine.precision must be one of {', '.join(PRECISIONS)}.",
        )
        require(
            self.compile in (True, False, "auto"), "engine.compile must be true, false or auto."
        )
        require(
            self.batch_size is None or (isinstance(self.batch_size, int) and self.batch_size > 0),
            f"engine.batch_size must be a positive whole number or null; it is {self.batch_size}.",
        )
        pick_device(self.device)


REFERENCE = EngineSettings(
    precision="float32", batch_size=1, channels_last=False, compile=False, cuda_graphs=False
)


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
    notes: list[dict[str, int | None]]
    frames: list[tuple[int, Level, Tensor]]


class Engine:
    """Works on its own copy of `prior`."""

    def __init__(self, prior: Prior, settings: EngineSettings | None = None) -> None:
        self.settings = settings = settings or EngineSettings()
        self.device = pick_device(settings.device)
        native = settings.precision == "auto" and has_native_bfloat16(self.device)
        self.dtype = torch.bfloat16 if native or settings.precision == "bfloat16" else torch.float32
        reuse_freed_memory()
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device.index or 0)
        self.prior = self._placed(prior)
        self.denoiser = FastDenoiser(
            self.prior, self.device, settings.compile, settings.cuda_graphs
        )

    def _placed(self, prior: Prior) -> Prior:
        converted: dict[int, torch.nn.Parameter] = {}
        roundable = set(map(id, prior.denoising_parameters()))
        for parameter in prior.parameters():
            dtype = self.dtype if id(parameter) in roundable else torch.float32
            last = self.settings.channels_last and parameter.ndim == 4
            layout = torch.channels_last if last else torch.contiguous_format
            values = parameter.detach().to(self.device, dtype, memory_format=layout)
            converted[id(parameter)] = torch.nn.Parameter(values, requires_grad=False)
        return copy.deepcopy(prior, converted).to(self.device).eval()

    def batch_size(self, sampler: Sampler, size: Size) -> int:
        """Enough images to keep the device busy, and no more than fit in its memory."""
        if self.settings.batch_size:
            return self.settings.batch_size
        wanted = min(MAX_BATCH, PIXELS_PER_BATCH.get(self.device.type, 1) // (size[0] * size[1]))
        if sampler.latent:  # A decoder's gradient takes far more memory than the denoiser shows.
            wanted = 1
        if self.device.type == "cuda" and wanted > 1:
            wanted = min(wanted, self._images_that_fit(sampler, size))
        return max(1, wanted)

    def _images_that_fit(self, sampler: Sampler, size: Size) -> int:
        """By the peak of one trial image, with half the memory left for the data step and graphs."""
        torch.cuda.reset_peak_memory_stats(self.device)
        idle = torch.cuda.memory_allocated(self.device)
        noisy = torch.zeros(1, self.prior.channels, *size, device=self.device)
        noisy.requires_grad_(sampler.backpropagates)
        with _memory_errors(1):
            rehearse(self.prior.at_scale(1), noisy, torch.ones(1, device=self.device))
        needed = torch.cuda.max_memory_allocated(self.device) - idle
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(self.device)[0] // (2 * needed)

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
        run = Run(self.denoiser, operator, y, noise_sigma, seeds, progress, keep_frames)
        self.denoiser.start_run(batches_left)
        started, warm = clock(self.device), self.denoiser.warmup_seconds
        with torch.no_grad(), self.kernel_settings(), _memory_errors(len(y)):
            images = sampler(run)
        warmup = self.denoiser.warmup_seconds - warm
        seconds = clock(self.device) - started - warmup
        require(
            images.shape == run.shape,
            f"The sampler returned shape {tuple(images.shape)}, not {run.shape}.",
        )

        notes = {name: values.tolist() for name, values in run.notes.items()}
        return Restoration(
            images=images.clamp(-1, 1).cpu(),
            failures=self._failures(run, images),
            seconds=seconds,
            warmup_seconds=warmup,
            network_calls=run.network_calls,
            backward_passes=run.backward_passes,
            notes=[
                {k: v[i] if v[i] >= 0 else None for k, v in notes.items()} for i in range(len(y))
            ],
            frames=[(step, level, frame.cpu()) for step, level, frame in run.frames],
        )

    def kernel_settings(self) -> AbstractContextManager[None]:
        """cuDNN searches for its fastest kernels, unless true float32 was asked for."""
        fast = self.settings.precision != "float32"
        return torch.backends.cudnn.flags(enabled=True, benchmark=fast, allow_tf32=fast)

    def _failures(self, run: Run, images: Tensor) -> list[str | None]:
        limit = float("inf") if self.prior.digest == "random" else WILD
        wild = ~(images.abs().mean(dim=(1, 2, 3)) < limit)
        steps = run.diverged_at.masked_fill(wild & (run.diverged_at < 0), run.step).tolist()
        return [
            None if step < 0 else f"diverged at step {step + 1} of {run.steps}" for step in steps
        ]

    def reset_peak_memory(self) -> None:
        self.denoiser.peaks.clear()
        reset_peak(self.device)

    def peak_memory(self) -> dict[int, float]:
        """Megabytes at each scale since the last reset."""
        return {**self.denoiser.peaks, 1: peak_megabytes(self.device)}


@contextmanager
def _memory_errors(images: int) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise RestoreError(
            f"The device ran out of memory on a batch of {images}. "
            "Lower engine.batch_size or the image size."
        ) from error

"""Restoring a job's unfinished images, batch by batch, and saving each as soon as it is done."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from eval.blind import find_blur
from eval.job import Job
from eval.measurement import Item
from eval.metrics.alignment import Shift, best_shift, shifted
from eval.metrics.fidelity import psnr
from eval.pictures import filmstrip
from eval.results import Record, settings_digest
from restore.engine.devices import clock, device_name
from restore.engine.host import float32_arithmetic
from restore.files.images import read_image, to_pil, write_png
from restore.jobs.progress import progress_bar
from restore.jobs.samples import restore_samples
from restore.maths.colour import with_channels
from restore.operators import Operator

WRITERS = 8

_rehearsed: set[type[Operator]] = set()

Pictures = dict[str, Tensor | Image.Image]
"""Images to save, by the subfolder that they go in."""
Results = list[tuple[str | None, Record, Pictures]]
"""For each image of a batch: why it failed, if it did, and what to save."""


def restore_items(job: Job, items: list[Item], show_progress: bool) -> list[str]:
    """Returns a message for each image that failed. The others are saved all the same."""
    job.engine.reset_peak_memory()
    failures: list[str] = []
    writes: list[Future[None]] = []
    with ThreadPoolExecutor(WRITERS) as pool, progress_bar(len(items), show_progress) as advance:
        for batch, results in restored_batches(job, items, advance):
            _wait(writes)
            for item, (failure, record, pictures) in zip(batch, results, strict=True):
                if failure:
                    failures.append(f"{item.name} {failure}")
                else:
                    writes.append(pool.submit(_save, job, record, pictures))
            if job.engine.device.type == "cpu":  # There, writing would slow the timed sampling.
                _wait(writes)
        _wait(writes)
    return failures


def _wait(writes: list[Future[None]]) -> None:
    while writes:
        writes.pop().result()


def restored_batches(
    job: Job, items: list[Item], advance: Callable[[float], object]
) -> Iterator[tuple[Sequence[Item], Results]]:
    by_size = defaultdict(list)
    for item in items:
        by_size[item.size].append(item)
    for size, alike in by_size.items():
        work = partial(_restore_batch, job, advance)
        yield from job.engine.in_batches(alike, job.sampler, size, work)


def _restore_batch(
    job: Job, advance: Callable[[float], object], batch: Sequence[Item], batches_left: int
) -> Results:
    engine, samples = job.engine, job.config["samples"]
    truth = torch.stack([read_image(item.path, job.config["dataset"]["size"]) for item in batch])
    operator, y = job.task.measure(batch, truth.to(engine.device))

    found = find_blur(operator, y, job.task.noise.sigma) if job.task.blind else None
    operator = found.operator if found else operator

    rehearsal = _rehearse(operator, y)
    draws: list[Tensor] = []
    result, spread = restore_samples(
        engine,
        job.sampler,
        operator,
        y,
        job.task.noise.sigma,
        [job.task.sampler_seeds(batch, sample) for sample in range(samples)],
        lambda share: advance(share * len(batch)),
        batches_left,
        keep_frames=job.config["trajectory"],
        each=draws.append,
    )
    cost: dict[str, Any] = {
        "seconds": result.seconds / len(batch),
        "warmup_seconds": (result.warmup_seconds + rehearsal) / len(batch),
        "network_calls": result.network_calls,
        "backward_passes": result.backward_passes,
        "full_size_passes": result.full_size_passes,
        "peak_memory_mb_by_scale": engine.peak_memory(),
        "device": device_name(engine.device),
        "precision": engine.precision,
        "dropped_speedups": engine.dropped,
    }
    lifted = operator.lift(y).cpu()
    stacks = {
        "truth": with_channels(truth, result.images.shape[1]),
        "measured": y.cpu() if operator.gives_pictures() else lifted,
        "restored": result.images,
        "lifted": lifted,
    }
    if spread is not None:
        stacks["uncertainty"] = spread
        stacks |= {f"samples/{number}": draw for number, draw in enumerate(draws)}
    if found:
        stacks["kernels"] = found.pictures
    stacks = {kind: with_channels(stack) for kind, stack in stacks.items()}

    residuals = _residuals(operator, y, [result.images, *(draws if spread is not None else [])])

    results = []
    for index, item in enumerate(batch):
        failure = result.failures[index]
        pictures: Pictures = {kind: stack[index] for kind, stack in stacks.items()}
        blind: Record = {}
        if found and not failure:
            aligned, shift = _aligned({kind: stack[index] for kind, stack in stacks.items()})
            pictures |= aligned
            blind = {"kernel_similarity": found.similarities[index], "shift": shift}
        if job.config["trajectory"] and not failure:
            frames = [(step, level, with_channels(x)[index]) for step, level, x in result.frames]
            pictures["trajectory"] = filmstrip(frames, with_channels(draws[0])[index])
        record = {"name": item.name, "image": item.digest, **result.notes[index], **cost, **blind}
        record["residual"], *of_draws = residuals[index]
        if of_draws:
            record["draws"] = [{"residual": residual} for residual in of_draws]
            record["chosen_draw"] = of_draws.index(min(of_draws))
        record["settings"] = settings_digest(job.settings)
        results.append((failure, record, pictures))
    return results


def _aligned(pictures: dict[str, Tensor]) -> tuple[dict[str, Tensor], Shift]:
    """A kernel's centre is arbitrary, so results are moved onto the truth. So is the first guess."""
    truth, guess = pictures["truth"], pictures["lifted"]
    shift = best_shift(truth, pictures["restored"])
    results = (kind for kind in pictures if kind.startswith(("restored", "samples", "uncertainty")))
    moved = {kind: shifted(pictures[kind], shift) for kind in results}
    return moved | {"lifted": shifted(guess, best_shift(truth, guess))}, shift


@torch.no_grad()
@float32_arithmetic()
def _residuals(operator: Operator, y: Tensor, batches: Sequence[Tensor]) -> list[list[float]]:
    """For each image, the RMS of y - A(x) with its x from each of the batches."""
    squares = [(y - operator(x.to(y))).square().mean(dim=(1, 2, 3)) for x in batches]
    return torch.stack(squares, dim=1).sqrt().tolist()


def _rehearse(operator: Operator, y: Tensor) -> float:
    """Use the operator's derivatives once, untimed: PyTorch takes seconds to import their code.

    Returns the seconds that it took.
    """
    if type(operator) in _rehearsed:
        return 0
    _rehearsed.add(type(operator))
    started = clock(y.device)
    with torch.no_grad(), suppress(Exception):  # Only some samplers need it to have derivatives.
        guess = operator.lift(y)
        _, push, pull = operator.linearize(guess)
        pull(push(guess))
    return clock(y.device) - started


def as_saved(picture: Tensor | Image.Image) -> Image.Image:
    return to_pil(picture) if isinstance(picture, Tensor) else picture


def _save(job: Job, record: Record, pictures: Pictures) -> None:
    images = {kind: as_saved(picture) for kind, picture in pictures.items()}
    truth = np.array(images["truth"])
    lifted = np.array(images.pop("lifted"))
    job.folder.forget_record(record["name"])
    for kind, image in images.items():
        write_png(job.folder.image(kind, record["name"]), image)
    metrics = {"psnr": psnr(truth, np.array(images["restored"]))}
    job.folder.write_record({**record, "metrics": metrics, "input_psnr": psnr(truth, lifted)})

"""Restoring a job's unfinished images, batch by batch, and saving each as soon as it is done."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from eval.job import Job
from eval.measurement import Item
from eval.metrics.fidelity import psnr, ssim
from eval.results import Record
from restore.engine.devices import device_name
from restore.files.images import read_image, to_pil, write_png
from restore.jobs.pictures import filmstrip
from restore.jobs.progress import progress_bar
from restore.jobs.samples import restore_samples
from restore.maths.colour import with_channels

WRITERS = 8

Pictures = dict[str, Tensor | Image.Image]
"""Images to save, by the subfolder that they go in."""


def restore_items(job: Job, items: list[Item], show_progress: bool) -> list[str]:
    """Returns a message for each image that failed. The others are saved all the same."""
    batches = _batches(job, items)
    job.engine.reset_peak_memory()
    failures: list[str] = []
    writes: list[Future[None]] = []
    with ThreadPoolExecutor(WRITERS) as pool, progress_bar(len(items), show_progress) as advance:
        for index, batch in enumerate(batches):
            results = _restore_batch(job, batch, advance, len(batches) - index)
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


def _batches(job: Job, items: list[Item]) -> list[list[Item]]:
    by_size = defaultdict(list)
    for item in items:
        by_size[item.size].append(item)
    batches = []
    for size, alike in by_size.items():
        count = job.engine.batch_size(job.sampler, size)
        batches += [alike[start : start + count] for start in range(0, len(alike), count)]
    return batches


def _restore_batch(
    job: Job, batch: list[Item], advance: Callable[[float], object], batches_left: int
) -> list[tuple[str | None, Record, Pictures]]:
    engine, samples = job.engine, job.config["samples"]
    truth = torch.stack([read_image(item.path, job.config["dataset"]["size"]) for item in batch])
    operator, y = job.task.measure(batch, truth.to(engine.device))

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
        "warmup_seconds": result.warmup_seconds / len(batch),
        "network_calls": result.network_calls,
        "backward_passes": result.backward_passes,
        "peak_memory_mb_by_scale": engine.peak_memory(),
        "device": device_name(engine.device),
        "precision": str(engine.dtype).removeprefix("torch."),
    }
    stacks = {
        "truth": truth,
        "measured": with_channels(y).cpu(),
        "restored": result.images,
        "lifted": operator.lift(y).cpu(),
    }
    if spread is not None:
        stacks["uncertainty"] = spread
        stacks |= {f"samples/{number}": draw for number, draw in enumerate(draws)}

    results = []
    for index, item in enumerate(batch):
        failure = result.failures[index]
        pictures: Pictures = {kind: stack[index] for kind, stack in stacks.items()}
        if result.frames and not failure:
            frames = [(step, level, frame[index]) for step, level, frame in result.frames]
            pictures["trajectory"] = filmstrip(frames, draws[0][index])
        record = {"name": item.name, "image": item.digest, **result.notes[index], **cost}
        results.append((failure, record, pictures))
    return results


def _save(job: Job, record: Record, pictures: Pictures) -> None:
    images = {kind: to_pil(p) if isinstance(p, Tensor) else p for kind, p in pictures.items()}
    truth, restored = np.array(images["truth"]), np.array(images["restored"])
    lifted = np.array(images.pop("lifted"))
    for kind, image in images.items():
        write_png(job.folder.image(kind, record["name"]), image)
    metrics = {"psnr": psnr(truth, restored)}
    if "ssim" in job.config["metrics"]["names"]:
        metrics["ssim"] = ssim(truth, restored)
    job.folder.write_record({**record, "metrics": metrics, "input_psnr": psnr(truth, lifted)})

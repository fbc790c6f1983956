"""Scoring a folder's saved images, and summing up its records."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import Any

import torch
from tqdm import tqdm

from eval.metrics import LABELS, fid
from eval.metrics.fidelity import Pixels, psnr, ssim
from eval.metrics.perceptual import lpips_distance
from eval.metrics.statistics import interval
from eval.results import SUMMARY_FILE, Record, ResultFolder
from restore.errors import require
from restore.jobs.perceptual import load_lpips

SMALLEST_SIDE = {"ssim": 7, "lpips_vgg": 16, "lpips_alex": 32}


def check_metrics(metrics: Sequence[str], images: int, smallest_side: int) -> None:
    """Refuse what cannot be scored, and fetch the weights that scoring will need."""
    known = ", ".join(LABELS)
    require(
        metrics and set(metrics) <= LABELS.keys(), f"Choose metrics from {known}; got {metrics}."
    )
    require(
        "fid" not in metrics or images >= 2,
        "FID needs at least two images. Add images, or use metrics=perceptual.",
    )
    for metric in metrics:
        least = SMALLEST_SIDE.get(metric, 1)
        require(
            smallest_side >= least,
            f"{LABELS[metric]} needs images of at least {least} pixels a side.",
        )
        if metric == "fid":
            fid.load_inception()
        elif metric.startswith("lpips_"):
            load_lpips(metric.removeprefix("lpips_"))


def per_image_metrics(device: torch.device) -> dict[str, Callable[[Pixels, Pixels], float]]:
    lpips = {f"lpips_{net}": partial(lpips_distance, net, device=device) for net in ("vgg", "alex")}
    return {"psnr": psnr, "ssim": ssim, **lpips}


def score(
    folder: ResultFolder, names: list[str], metrics: Sequence[str], device: torch.device
) -> dict[str, Any]:
    """Add the metrics that records lack, and return the summary's entries on quality."""
    functions = {name: f for name, f in per_image_metrics(device).items() if name in metrics}
    records = folder.records(names)
    lacking = [record for record in records if functions.keys() - record["metrics"].keys()]
    for record in tqdm(lacking, "Scoring", disable=None if lacking else True, leave=False):
        pair = folder.pixels("truth", record["name"]), folder.pixels("restored", record["name"])
        record["metrics"] |= {
            name: f(*pair) for name, f in functions.items() if name not in record["metrics"]
        }
        folder.write_record(record)

    values = {name: [record["metrics"][name] for record in records] for name in functions}
    entries: dict[str, Any] = {
        "metrics": {name: fmean(scores) for name, scores in values.items()},
        "confidence_intervals": {name: interval(scores) for name, scores in values.items()},
        "fid_samples": len(names) if "fid" in metrics else None,
    }
    if "fid" in metrics:
        sets = (
            fid.features((folder.pixels(kind, n) for n in names), device)
            for kind in ("truth", "restored")
        )
        entries["metrics"]["fid"] = fid.frechet_distance(*sets)
    return entries


def score_again(
    folder: ResultFolder,
    names: list[str],
    metrics: Sequence[str],
    device: torch.device,
    changed: bool,
) -> dict[str, Any]:
    """As `score`, with every metric that the folder had before. `changed` is about its images."""
    earlier = folder.intact(SUMMARY_FILE) or {"metrics": {}}
    had = {*earlier["metrics"], *(m for record in folder.records(names) for m in record["metrics"])}
    wanted = [*metrics, *(m for m in LABELS if m in had and (m != "fid" or len(names) > 1))]
    if changed or "fid" not in had or earlier["names"] != names:
        return score(folder, names, wanted, device)
    entries = score(folder, names, [metric for metric in wanted if metric != "fid"], device)
    entries["metrics"]["fid"], entries["fid_samples"] = earlier["metrics"]["fid"], len(names)
    return entries


def draw_scores(records: list[Record]) -> dict[str, dict[str, float]]:
    """With several samples, the mean scores of one draw and of the draw that fits y best."""
    if not all("draws" in record for record in records):
        return {}

    def means(draws: list[Record]) -> dict[str, float]:
        names = [name for name in LABELS if all(name in draw["metrics"] for draw in draws)]
        return {name: fmean(draw["metrics"][name] for draw in draws) for name in names}

    return {
        "draw_metrics": means([draw for record in records for draw in record["draws"]]),
        "chosen_draw_metrics": means([r["draws"][r["chosen_draw"]] for r in records]),
    }


def totals(records: list[Record]) -> dict[str, Any]:
    """The summary's entries on the input and on cost."""
    peaks = [record["peak_memory_mb_by_scale"] for record in records]
    by_scale = {scale: max(peak.get(scale, 0) for peak in peaks) for scale in peaks[0]}
    return {
        "input_psnr": fmean(record["input_psnr"] for record in records),
        "seconds_per_image": fmean(record["seconds"] for record in records),
        "warmup_seconds": sum(record["warmup_seconds"] for record in records),
        "network_calls": fmean(record["network_calls"] for record in records),
        "backward_passes": fmean(record["backward_passes"] for record in records),
        "peak_memory_mb": max(by_scale.values()),
        "peak_memory_mb_by_scale": by_scale,
        "device": ", ".join(sorted({record["device"] for record in records})),
        "precision": ", ".join(sorted({record["precision"] for record in records})),
        "dropped_speedups": {
            name: reason
            for record in records
            for name, reason in record["dropped_speedups"].items()
        },
    }

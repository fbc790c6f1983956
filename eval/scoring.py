"""Scoring a folder's saved images, and summing up its records."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from statistics import fmean
from typing import Any

import torch
from tqdm import tqdm

from eval.metrics import METRICS, fid
from eval.metrics.fidelity import Pixels, gaussian_ssim, multiscale_ssim, psnr, ssim
from eval.metrics.own import OwnMetric
from eval.metrics.perceptual import lpips_distance
from eval.metrics.statistics import interval
from eval.results import SUMMARY_FILE, Record, ResultFolder
from restore.errors import require
from restore.jobs.perceptual import load_lpips

Own = Mapping[str, OwnMetric]
Scorer = Callable[[Pixels, Pixels], float]


def check_metrics(
    metrics: Sequence[str], images: int, smallest_side: int, own: Own | None = None
) -> None:
    """Refuse what cannot be scored, and fetch the weights that scoring will need."""
    known = METRICS | {name: metric.shown for name, metric in (own or {}).items()}
    require(
        metrics and set(metrics) <= known.keys(),
        f"Choose metrics from {', '.join(known)}, or add your own with --config-dir; got {metrics}.",
    )
    require(
        "fid" not in metrics or images >= 2,
        "FID needs at least two images. Add images, or use metrics=perceptual.",
    )
    for metric in metrics:
        least = known[metric].smallest_side
        require(
            smallest_side >= least,
            f"{known[metric].label} needs images of at least {least} pixels a side.",
        )
        if metric == "fid":
            fid.load_inception()
        elif metric in ("lpips_vgg", "lpips_alex"):
            load_lpips(metric.removeprefix("lpips_"))


def per_image_metrics(device: torch.device, own: Own) -> dict[str, Scorer]:
    return {
        "psnr": psnr,
        "ssim": ssim,
        "ssim_gaussian": gaussian_ssim,
        "ms_ssim": multiscale_ssim,
        **{f"lpips_{net}": partial(lpips_distance, net, device=device) for net in ("vgg", "alex")},
        **{name: partial(metric, device=device) for name, metric in own.items()},
    }


def score(
    folder: ResultFolder,
    names: list[str],
    metrics: Sequence[str],
    own: Own,
    device: torch.device,
    changed: bool,
) -> dict[str, Any]:
    """Add the metrics that records lack, and return the summary's entries on quality.

    Those cover every metric that the folder had before. `changed` is about its images.
    """
    earlier = folder.intact(SUMMARY_FILE) or {"metrics": {}}
    records = folder.records(names)
    had = {*earlier["metrics"], *(name for record in records for name in record["metrics"])}
    wanted = {*metrics, *had}
    functions = {name: f for name, f in per_image_metrics(device, own).items() if name in wanted}
    codes = {name: metric.shown.code for name, metric in own.items()}
    lacking = [record for record in records if any(_gaps(record, functions, codes))]
    for record in tqdm(lacking, "Scoring", disable=None if lacking else True, leave=False):
        truth = folder.pixels("truth", record["name"])
        for kind, scored, missing in _gaps(record, functions, codes):
            image = folder.pixels(kind, record["name"])
            scores = {name: functions[name](truth, image) for name in missing}
            scored["metrics"] = scored.get("metrics", {}) | scores
        if codes:
            record["metric_code"] = record.get("metric_code", {}) | codes
        folder.write_record(record)

    # A user's metric that this command does not name cannot be run, so it stays only while whole.
    described = {
        name: shown
        for name, shown in earlier.get("own_metrics", {}).items()
        if all(record.get("metric_code", {}).get(name) == shown["code"] for record in records)
    } | {name: asdict(metric.shown) for name, metric in own.items()}
    values = {name: [r["metrics"][name] for r in records] for name in [*functions, *described]}
    entries: dict[str, Any] = {
        "metrics": {name: fmean(scores) for name, scores in values.items()},
        "confidence_intervals": {name: interval(scores) for name, scores in values.items()},
        "own_metrics": described,
        "fid_samples": None,
        **_draw_scores(records, list(values)),
    }
    if "fid" in wanted and len(names) > 1:
        holds = not changed and "fid" in earlier["metrics"] and earlier["names"] == names
        value = earlier["metrics"]["fid"] if holds else _fid(folder, names, device)
        entries["metrics"]["fid"], entries["fid_samples"] = value, len(names)
    return entries


def _gaps(
    record: Record, functions: Mapping[str, Scorer], codes: Mapping[str, str | None]
) -> Iterator[tuple[str, Record, list[str]]]:
    """Each picture that lacks a score: its kind, its part of the record, and the metrics."""
    stale = {n for n, code in codes.items() if record.get("metric_code", {}).get(n) != code}
    draws = {f"samples/{number}": draw for number, draw in enumerate(record.get("draws", []))}
    for kind, scored in ({"restored": record} | draws).items():
        if missing := [n for n in functions if n in stale or n not in scored.get("metrics", {})]:
            yield kind, scored, missing


def _fid(folder: ResultFolder, names: list[str], device: torch.device) -> float:
    sets = (
        fid.features((folder.pixels(kind, name) for name in names), device)
        for kind in ("truth", "restored")
    )
    return fid.frechet_distance(*sets)


def _draw_scores(records: list[Record], metrics: list[str]) -> dict[str, dict[str, float]]:
    """With several samples, the mean scores of one draw and of the draw that fits y best."""
    if not all("draws" in record for record in records):
        return {}

    def means(draws: list[Record]) -> dict[str, float]:
        return {name: fmean(draw["metrics"][name] for draw in draws) for name in metrics}

    return {
        "draw_metrics": means([draw for record in records for draw in record["draws"]]),
        "chosen_draw_metrics": means([r["draws"][r["chosen_draw"]] for r in records]),
    }


def totals(records: list[Record]) -> dict[str, Any]:
    """The summary's entries on the input and on cost."""
    peaks = [record["peak_memory_mb_by_scale"] for record in records]
    by_scale = {scale: max(peak.get(scale, 0) for peak in peaks) for scale in peaks[0]}
    similarities = [r["kernel_similarity"] for r in records if "kernel_similarity" in r]
    return {
        **({"kernel_similarity": fmean(similarities)} if similarities else {}),
        "input_psnr": fmean(record["input_psnr"] for record in records),
        "seconds_per_image": fmean(record["seconds"] for record in records),
        "warmup_seconds": sum(record["warmup_seconds"] for record in records),
        "network_calls": fmean(record["network_calls"] for record in records),
        "backward_passes": fmean(record["backward_passes"] for record in records),
        "full_size_passes": fmean(record["full_size_passes"] for record in records),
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

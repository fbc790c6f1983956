"""Metrics. All score 8-bit images as they are saved, so rescoring a folder gives the same figures."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Metric:
    """How a metric is shown, and what it needs."""

    label: str
    higher_is_better: bool
    digits: int = 3
    smallest_side: int = 1
    code: str | None = None
    """For a user's metric, a digest of its function and that function's settings."""


METRICS = {
    "psnr": Metric("PSNR", True, digits=2),
    "ssim": Metric("SSIM", True, smallest_side=7),
    "ssim_gaussian": Metric("SSIM-G", True, smallest_side=11),
    "ms_ssim": Metric("MS-SSIM", True, smallest_side=176),
    "lpips_vgg": Metric("LPIPS-VGG", False, smallest_side=16),
    "lpips_alex": Metric("LPIPS-Alex", False, smallest_side=32),
    "fid": Metric("FID", False, digits=2),
}


def metrics_of(summary: dict[str, Any]) -> dict[str, Metric]:
    """Ours, and the user's own that a run's summary describes."""
    return METRICS | {name: Metric(**own) for name, own in summary.get("own_metrics", {}).items()}


def describe_scores(summary: dict[str, Any], key: str = "metrics") -> str:
    metrics = metrics_of(summary)
    return ", ".join(f"{metrics[name].label} {value:.4g}" for name, value in summary[key].items())

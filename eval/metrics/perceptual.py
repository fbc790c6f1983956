"""LPIPS as a metric."""

import torch

from eval.metrics.fidelity import Pixels
from restore.engine.host import float32_arithmetic
from restore.jobs.perceptual import load_lpips


@float32_arithmetic()
def lpips_distance(backbone: str, truth: Pixels, image: Pixels, device: torch.device) -> float:
    first, second = (
        torch.tensor(p, device=device)[None].permute(0, 3, 1, 2) / 127.5 - 1 for p in (truth, image)
    )
    return float(load_lpips(backbone).to(device)(first, second))

"""One step of the training command on the device, against the same step on the CPU."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from eval.device_check.cases import SMALL_ADM, load_prior
from restore.engine.devices import with_index
from restore.priors import load_checkpoint, save_prior

LEAST_COSINE = 0.9
STEP = ("prior=checkpoint", "dataset.size=32", "ema=0", "previews=false", "workers=0")


def check_training(device: torch.device, scratch: Path) -> tuple[bool, str]:
    save_prior(load_prior(SMALL_ADM), start := scratch / "start.safetensors")

    def weights(path: Path) -> Tensor:
        return parameters_to_vector(load_checkpoint(path).parameters())

    def train(name: str, *options: str) -> Path:
        command = [sys.executable, "-m", "train", *STEP, "trainer.max_steps=1", *options]
        places = [f"prior.weights='{start}'", f"output_dir='{scratch / name}'"]
        process = subprocess.run(
            [*command, *places, "wandb.mode=disabled"], capture_output=True, text=True
        )
        if process.returncode:
            raise RuntimeError(f"Training ended with {process.returncode}.\n{process.stderr}")
        return scratch / name / "prior.safetensors"

    chosen = f"[{with_index(device).index}]" if device.type == "cuda" else 1
    runs = [
        ("device", f"trainer.accelerator={device.type}", f"trainer.devices={chosen}"),
        ("reference", "trainer.accelerator=cpu", "trainer.devices=1", "trainer.precision=32-true"),
    ]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda run: train(*run), runs))
    found, expected = (weights(path) - weights(start) for path in results)
    cosine = float(torch.cosine_similarity(found, expected, dim=0))
    return cosine >= LEAST_COSINE, f"the updates' cosine is {cosine:.3f} (at least {LEAST_COSINE})"

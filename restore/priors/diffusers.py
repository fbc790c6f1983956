"""Pixel-space diffusers models (`UNet2DModel`) as priors."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from restore.errors import RestoreError, require
from restore.files.atomic import read_json
from restore.files.weights import INDEX
from restore.maths.tiling import run_tiled
from restore.networks.relay import Relay
from restore.priors.base import Adapter, NoisePrior
from restore.schedule import rhos_from_betas

SCHEDULE_KEYS = ("num_train_timesteps", "beta_start", "beta_end", "beta_schedule", "trained_betas")
WEIGHT_FILES = [
    f"diffusion_pytorch_model.{kind}{index}"
    for kind in ("safetensors", "bin")
    for index in ("", INDEX)
]


class DiffusersUNet(Adapter):
    """It has no ports, so it ignores a relay."""

    ports, embedding_width = (), 0

    def __init__(self, config: dict[str, Any], tile: int | None, overlap: int) -> None:
        from diffusers import UNet2DModel
        from diffusers.models.attention_processor import Attention
        from diffusers.models.resnet import ResnetBlock2D

        super().__init__()
        self.block_types = (ResnetBlock2D, Attention)
        self.model = UNet2DModel.from_config(config)
        self.tile, self.overlap, self.channels = tile, overlap, config["in_channels"]

    def forward(self, x: Tensor, timestep: Tensor, relay: Relay | None = None) -> Tensor:
        if self.tile is None:
            return self._predict(x, timestep)
        return run_tiled(self._predict, x, timestep, self.tile, self.overlap)

    def _predict(self, x: Tensor, timestep: Tensor) -> Tensor:
        return self.model(x, timestep).sample


def build_diffusers(
    architecture: dict[str, Any], schedule: dict[str, Any], tile: int | None, overlap: int
) -> NoisePrior:
    multiple = 2 ** (len(architecture["block_out_channels"]) - 1)
    require(
        tile is None or (tile % multiple == 0 and 0 <= overlap < tile),
        f"prior.tile must be a multiple of {multiple} and larger than prior.overlap.",
    )
    return NoisePrior(DiffusersUNet(architecture, tile, overlap), schedule_rhos(schedule), multiple)


def schedule_rhos(schedule: dict[str, Any]) -> NDArray[np.float64]:
    from diffusers import DDPMScheduler

    with torch.device("cpu"):
        return rhos_from_betas(DDPMScheduler(**schedule).betas.numpy().astype(np.float64))


def read_model(folder: Path) -> tuple[dict[str, Any], dict[str, Any], Path]:
    """The architecture, the schedule and the weights file of a saved `DDPMPipeline`."""

    def part(subfolder: str, *names: str) -> Path:
        places = [parent / name for name in names for parent in (folder / subfolder, folder)]
        for path in places:
            if path.is_file():
                return path
        raise RestoreError(f"{folder} has no {names[0]}. Pass the folder of a saved DDPMPipeline.")

    architecture = read_json(part("unet", "config.json"))
    scheduler = read_json(part("scheduler", "scheduler_config.json"))
    require(
        architecture.get("_class_name") == "UNet2DModel"
        and architecture.get("in_channels") == 3
        and scheduler.get("prediction_type", "epsilon") == "epsilon"
        and "beta_schedule" in scheduler,
        f"{folder} is not an RGB UNet2DModel that predicts the noise of a DDPM schedule.",
    )
    weights = part("unet", *WEIGHT_FILES)
    architecture = {key: value for key, value in architecture.items() if not key.startswith("_")}
    return architecture, {k: scheduler[k] for k in SCHEDULE_KEYS if k in scheduler}, weights


def current_names(state: dict[str, Any]) -> dict[str, Any]:
    """Rename the attention tensors of models that were saved before diffusers 0.18."""
    renames = {"query": "to_q", "key": "to_k", "value": "to_v", "proj_attn": "to_out.0"}
    return {
        ".".join(renames.get(word, word) for word in name.split(".")): tensor
        for name, tensor in state.items()
    }

"""The original LDM-VQ-4 checkpoint of CompVis/latent-diffusion."""

import shutil
import zipfile
from pathlib import Path
from typing import Any

from restore.errors import require
from restore.files.atomic import atomic_path
from restore.files.digests import file_digest
from restore.files.downloads import Source, turn_to_write
from restore.files.integrity import is_whole
from restore.files.weights import load_strictly, locate, read_weights
from restore.networks.adm import ADMUNet
from restore.networks.hollow import hollow
from restore.priors.diffusers import schedule_rhos
from restore.priors.latent.autoencoded import Autoencoded
from restore.priors.latent.base import LatentPrior

UNET_PREFIX = "model.diffusion_model."


def load_ldm(
    network: dict[str, Any],
    autoencoder: dict[str, Any],
    schedule: dict[str, Any],
    weights: str | None = None,
    source: dict[str, Any] | None = None,
) -> LatentPrior:
    """`weights` is model.ckpt. As ReSample and DAPS do, this takes the plain weights, not the EMA."""
    from diffusers import VQModel
    from diffusers.loaders.single_file_utils import convert_ldm_vae_checkpoint

    path = locate(weights, Source(**source) if source else None, "prior.weights")
    path = _unpacked(path) if weights is None else path
    state = read_weights(path, inert_objects=True).get("state_dict", {})
    codebook = state.get("first_stage_model.quantize.embedding.weight")
    require(codebook is not None, f"{path} is not the model.ckpt of an LDM with a VQ autoencoder.")

    levels = len(autoencoder["block_out_channels"])
    blocks = {
        "down_block_types": ["DownEncoderBlock2D"] * levels,
        "up_block_types": ["UpDecoderBlock2D"] * levels,
    }
    with hollow():
        unet, vq = ADMUNet(**network, ldm=True), VQModel(**autoencoder, **blocks)
    denoiser = {
        key.removeprefix(UNET_PREFIX): value
        for key, value in state.items()
        if key.startswith(UNET_PREFIX)
    }
    load_strictly(unet, denoiser, path, "this LDM")
    renamed = convert_ldm_vae_checkpoint(state, vq.config) | {"quantize.embedding.weight": codebook}
    load_strictly(vq, renamed, path, "this LDM")

    prior = Autoencoded(vq, unet, unet.multiple, schedule_rhos(schedule))
    prior.family, prior.digest = "ldm", file_digest(path)
    prior.autoencoder_digest = prior.digest
    return prior.eval().requires_grad_(False)


def _unpacked(archive: Path) -> Path:
    checkpoint = archive.with_suffix(".ckpt")
    if not is_whole(checkpoint):
        with turn_to_write(checkpoint):
            if not is_whole(checkpoint):
                with (
                    zipfile.ZipFile(archive) as bundle,
                    atomic_path(checkpoint) as partial,
                    partial.open("wb") as file,
                ):
                    shutil.copyfileobj(bundle.open("model.ckpt"), file)
    return checkpoint

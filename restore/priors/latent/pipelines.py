"""Loading a saved diffusers pipeline: LDM, Stable Diffusion or SD3."""

from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch

from restore.errors import RestoreError, first_line, require
from restore.files.atomic import read_json
from restore.files.digests import file_digest, json_digest
from restore.files.hub import UNUSED_PARTS, find_model
from restore.files.weights import locate, read_weights
from restore.priors.diffusers import SCHEDULE_KEYS, schedule_rhos
from restore.priors.latent.autoencoded import Autoencoded, Text
from restore.priors.latent.base import LatentPrior
from restore.schedule import training_rhos

AUTOENCODERS = ("AutoencoderKL", "VQModel")
NETWORKS = ("UNet2DModel", "UNet2DConditionModel", "SD3Transformer2DModel")


def load_pipeline(
    model: str | None = None,
    weights: str | None = None,
    prompt: str = "",
    embeddings: str | None = None,
    guidance: float = 1.0,
    zoom: int = 1,
    schedule: dict[str, Any] | None = None,
) -> LatentPrior:
    """By hub id or folder; `weights` names another in place of `model`.

    `embeddings` is a safetensors file to use in place of `prompt`: its `tokens` (and, for SD3,
    `pooled`) stack the prompt's and the empty prompt's. `schedule` replaces the stored betas.
    """
    require(weights != "random", "Latent pipelines cannot be timed with random weights.")
    require(weights or model, "Name a pipeline: prior.weights=HUB_ID or prior.weights=FOLDER.")
    folder = find_model(str(weights or model))
    autoencoder, autoencoder_digest = _component(folder, ("vae", "vqvae"), AUTOENCODERS)
    network, network_digest = _component(folder, ("unet", "transformer"), NETWORKS)
    kind, reduction = type(network).__name__, 2 ** (len(autoencoder.config.block_out_channels) - 1)
    require(
        isinstance(zoom, int) and zoom > 0 and reduction % zoom == 0,
        f"prior.zoom must divide {reduction}.",
    )
    text = None if kind == "UNet2DModel" else _text(folder, prompt, embeddings)

    if kind == "SD3Transformer2DModel":
        multiple, rhos, target = network.config.patch_size, training_rhos(), "flow"
    else:
        stored = read_json(folder / "scheduler" / "scheduler_config.json")
        rhos = schedule_rhos(
            schedule or {key: stored[key] for key in SCHEDULE_KEYS if key in stored}
        )
        multiple, target = (
            2 ** (len(network.config.block_out_channels) - 1),
            stored.get("prediction_type", "epsilon"),
        )
        require(
            target in ("epsilon", "v_prediction"),
            f"{folder} predicts {target}, which is not supported.",
        )

    # diffusers gives a VQModel the default factor of Stable Diffusion, which LDM never used.
    scaling = 1.0 if type(autoencoder).__name__ == "VQModel" else autoencoder.config.scaling_factor
    shift = autoencoder.config.get("shift_factor") or 0.0
    prior = Autoencoded(
        autoencoder, network, multiple, rhos, target, scaling, shift, zoom, text, guidance
    )
    prior.family = "latent" if text else "ldm"
    prior.autoencoder_digest = autoencoder_digest
    prior.digest = json_digest([autoencoder_digest, network_digest])
    return prior.eval().requires_grad_(False)


def _component(folder: Path, names: tuple[str, ...], classes: tuple[str, ...]) -> tuple[Any, str]:
    """The model in the first of the subfolders `names`, and the digest of its weights."""
    import diffusers

    part = next(
        (folder / name for name in names if (folder / name / "config.json").is_file()), None
    )
    if part is None:
        raise RestoreError(
            f"{folder} has no {' or '.join(names)} folder. Pass a saved latent pipeline."
        )
    kind = read_json(part / "config.json").get("_class_name")
    require(kind in classes, f"{part} holds a {kind}; it must be one of {', '.join(classes)}.")
    safe = sorted(part.glob("*.safetensors"))
    try:
        model, report = getattr(diffusers, kind).from_pretrained(
            part, output_loading_info=True, low_cpu_mem_usage=False, use_safetensors=bool(safe)
        )
    except (OSError, ValueError, RuntimeError) as error:
        raise RestoreError(f"Cannot load {part}: {first_line(error)}") from error
    require(not report["missing_keys"], f"The weights in {part} lack tensors. Download them again.")
    files = safe or sorted(part.glob("*.bin"))
    return model, json_digest([file_digest(path) for path in files])


def _text(folder: Path, prompt: str, embeddings: str | None) -> Text:
    if embeddings:
        stored = read_weights(locate(embeddings, None, "prior.embeddings"))
        require(
            "tokens" in stored and len(stored["tokens"]) == 2,
            f"{embeddings} needs two rows of `tokens`.",
        )
        return Text(stored["tokens"], stored.get("pooled"))
    require(
        find_spec("transformers"),
        'Encoding a prompt needs the latent extra: pip install ".[latent]" in the project\'s folder. '
        "Or pass prior.embeddings=FILE.",
    )
    from diffusers import DiffusionPipeline

    index = read_json(folder / "model_index.json")
    unused = ("unet", "transformer", "vae", "feature_extractor", "tokenizer_3", *UNUSED_PARTS)
    try:
        pipeline = DiffusionPipeline.from_pretrained(
            folder, **{name: None for name in unused if name in index}
        )
    except (OSError, ValueError) as error:
        raise RestoreError(
            f"Cannot load the text encoder in {folder}: {first_line(error)}"
        ) from error
    options = {
        "device": torch.device("cpu"),
        "num_images_per_prompt": 1,
        "do_classifier_free_guidance": False,
    }
    with torch.no_grad():
        if "transformer" not in index:
            return Text(pipeline.encode_prompt([prompt, ""], **options)[0].float())
        width = read_json(folder / "transformer" / "config.json")["joint_attention_dim"]
        pipeline.transformer = SimpleNamespace(config=SimpleNamespace(joint_attention_dim=width))
        tokens, _, pooled, _ = pipeline.encode_prompt([prompt, ""], None, None, **options)
    return Text(tokens.float(), pooled.float())

"""The NCSN++ checkpoints of Subspace Diffusion (Jing et al., 2022), on diffusers' blocks."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from restore.errors import require
from restore.files.digests import file_digest
from restore.files.weights import load_strictly, locate, read_weights
from restore.priors.base import Prediction, Prior

ATTENTION_SIDE = 16
FOURIER_KEY = "module.all_modules.0.W"
RESIDUAL_LAYERS = ("norm1", "conv1", "time_emb_proj", "norm2", "conv2", "conv_shortcut")
ATTENTION_LAYERS = ("group_norm", "to_q", "to_k", "to_v", "to_out.0")


class ScorePrior(Prior):
    """A variance-exploding score network for images on [0, scale]: its subspace is orthonormal."""

    family = "ncsnpp"
    capturable = False  # diffusers copies its resampling filter from the host on each call.

    def __init__(self, network: Any, scale: int) -> None:
        super().__init__()
        self.network, self.scale = network, scale
        self.multiple = 2 ** (len(network.config.block_out_channels) - 1)

    def predict(self, noisy: Tensor, rho: Tensor) -> Prediction:
        x, sigma = self.scale * (noisy + 1) / 2, (self.scale * rho / 2).expand(len(noisy))
        score = self.network(x.to(self.network.dtype), sigma).sample.to(x.dtype)
        return Prediction(noisy + 2 * sigma[:, None, None, None] ** 2 * score / self.scale)

    def denoising_parameters(self) -> Iterator[torch.nn.Parameter]:
        """None may be rounded: the Fourier features of the noise level need float32."""
        return iter(())


def load_ncsnpp(
    weights: str | None,
    side: int,
    scale: int,
    widths: Sequence[int] = (128, 128, 256, 256, 256, 256, 256),
) -> Prior:
    """The network that was trained on images of `side` pixels, `scale` times below full size."""
    require(
        weights,
        f"Subspace Diffusion's {side}-pixel checkpoint cannot be downloaded by itself. "
        "docs/priors.md says where to get it, and how to pass it.",
    )
    path = locate(weights, None, "the member's weights")
    from diffusers import UNet2DModel

    kinds = [
        "AttnSkip" if side >> level == ATTENTION_SIDE else "Skip" for level in range(len(widths))
    ]
    network = UNet2DModel(
        center_input_sample=True,
        time_embedding_type="fourier",
        down_block_types=[f"{kind}DownBlock2D" for kind in kinds],
        up_block_types=[f"{kind}UpBlock2D" for kind in reversed(kinds)],
        block_out_channels=list(widths),
        mid_block_scale_factor=2**0.5,
        attention_head_dim=None,
        norm_num_groups=None,
        norm_eps=1e-6,
    )
    stored, ours = read_weights(path, inert_objects=True), network.state_dict()
    averaged = stored.get("ema", {}).get("shadow_params", [])
    names = [
        f"{layer}.{part}"
        for layer in _layers(network)
        for part in ("weight", "bias")
        if f"{layer}.{part}" in ours
    ]
    require(
        len(averaged) == len(names) and FOURIER_KEY in stored.get("model", {}),
        f"{path} is not an NCSN++ checkpoint for {side} pixels. Pass the matching file.",
    )
    # The original attention layers multiply from the other side.
    state = {
        n: t.T if ".to_" in n and t.ndim == 2 else t for n, t in zip(names, averaged, strict=True)
    }
    state |= {key: stored["model"][FOURIER_KEY] for key in ours if key.startswith("time_proj.")}
    load_strictly(network, state, path, f"NCSN++ for {side} pixels")
    prior = ScorePrior(network, scale)
    prior.digest = file_digest(path)
    return prior.eval().requires_grad_(False)


def _layers(network: Any) -> Iterator[str]:
    """diffusers' layers in the original's order, which is all that identifies its averaged weights.
    Some of the names do not exist in a given network."""

    def residual(name: str) -> list[str]:
        return [f"{name}.{layer}" for layer in RESIDUAL_LAYERS]

    def attention(name: str) -> list[str]:
        return [f"{name}.{layer}" for layer in ATTENTION_LAYERS]

    yield from ("time_embedding.linear_1", "time_embedding.linear_2", "conv_in")
    for level, block in enumerate(network.down_blocks):
        name = f"down_blocks.{level}"
        for index in range(len(block.resnets)):
            yield from residual(f"{name}.resnets.{index}") + attention(f"{name}.attentions.{index}")
        yield from (*residual(f"{name}.resnet_down"), f"{name}.skip_conv")
    yield from residual("mid_block.resnets.0") + attention("mid_block.attentions.0")
    yield from residual("mid_block.resnets.1")
    for level, block in enumerate(network.up_blocks):
        name = f"up_blocks.{level}"
        for index in range(len(block.resnets)):
            yield from residual(f"{name}.resnets.{index}")
        yield from (*attention(f"{name}.attentions.0"), f"{name}.skip_norm", f"{name}.skip_conv")
        yield from residual(f"{name}.resnet_up")
    yield from ("conv_norm_out", "conv_out")

"""The ADM U-Net (Dhariwal and Nichol, 2021). Attribute names follow the published checkpoints."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from restore.maths.colour import RGB
from restore.networks.group_norm import GroupNorm, group_norm
from restore.networks.relay import Port, Relay


def _conv(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1)


def _zeroed(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def _silu(x: Tensor) -> Tensor:
    return F.silu(x, inplace=not x.requires_grad)


def _modulated(norm: Any, x: Tensor, modulation: Tensor) -> Tensor:
    """norm(x) (1 + scale) + shift. One level for the whole batch folds into the norm's own gains."""
    scale, shift = modulation.chunk(2, dim=1)
    if len(modulation) > 1 or (torch.is_grad_enabled() and norm.weight.requires_grad):
        return norm(x) * (1 + scale[:, :, None, None]) + shift[:, :, None, None]
    gain = 1 + scale[0]
    return group_norm(x, norm.weight * gain, norm.bias * gain + shift[0])


class Residual(nn.Module):
    """A residual block that takes its scale and shift from the time embedding."""

    def __init__(
        self, inputs: int, outputs: int, embedding: int, dropout: float, resample: nn.Module | None
    ) -> None:
        super().__init__()
        self.resample = resample or nn.Identity()
        self.in_layers = nn.Sequential(GroupNorm(inputs), nn.SiLU(), _conv(inputs, outputs))
        self.emb_layers = nn.Sequential(nn.SiLU(), nn.Linear(embedding, 2 * outputs))
        self.out_layers = nn.Sequential(
            GroupNorm(outputs), nn.SiLU(), nn.Dropout(dropout), _zeroed(_conv(outputs, outputs))
        )
        self.skip_connection = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        norm, _, conv = self.in_layers
        h = conv(self.resample(_silu(norm(x))))
        norm, _, dropout, conv = self.out_layers
        h = conv(dropout(_silu(_modulated(norm, h, self.emb_layers(embedding)))))
        return h.add_(self.skip_connection(self.resample(x)))


class LDMResidual(Residual):
    """LDM's block adds the time embedding before the second norm."""

    def __init__(self, inputs: int, outputs: int, embedding: int) -> None:
        super().__init__(inputs, outputs, embedding, 0, None)
        self.emb_layers[1] = nn.Linear(embedding, outputs)

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        h = self.in_layers(x) + self.emb_layers(embedding)[:, :, None, None]
        return self.out_layers(h) + self.skip_connection(x)


class LDMResampling(nn.Sequential):
    """A strided convolution, or pixel repetition and a convolution."""

    def __init__(self, width: int, up: bool) -> None:
        super().__init__()
        if up:
            self.repeat, self.conv = nn.Upsample(scale_factor=2), _conv(width, width)
        else:
            self.op = _conv(width, width, stride=2)

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(x)


class Attention(nn.Module):
    """Self-attention over all positions, through PyTorch's fused kernel."""

    def __init__(self, width: int, heads: int, heads_first: bool) -> None:
        super().__init__()
        self.heads, self.heads_first = heads, heads_first
        self.norm = GroupNorm(width)
        self.qkv = nn.Conv1d(width, 3 * width, 1)
        self.proj_out = nn.Conv1d(width, width, 1)
        _zeroed(self.proj_out)

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        tokens = self.norm(x).flatten(2).mT
        qkv = F.linear(tokens, self.qkv.weight[..., 0], self.qkv.bias)
        if self.heads_first:
            qkv = qkv.unflatten(-1, (self.heads, 3, -1)).permute(3, 0, 2, 1, 4)
        else:
            qkv = qkv.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        tokens = F.scaled_dot_product_attention(*qkv.unbind()).transpose(1, 2).flatten(2)
        tokens = F.linear(tokens, self.proj_out.weight[..., 0], self.proj_out.bias)
        return x + tokens.mT.unflatten(2, x.shape[2:])


class Stage(nn.Sequential):
    """Blocks in a row, each of which gets the time embedding."""

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:  # type: ignore[override]
        for block in self:
            x = block(x) if isinstance(block, nn.Conv2d) else block(x, embedding)
        return x


class ADMUNet(nn.Module):
    """Maps (x_t, timestep) to the noise and, in three more channels, the step variance.

    `attention` lists down-sampling factors. `heads` fixes the head count; without it, each head has
    `head_width` channels. `heads_first` is the original code's "legacy" order of q, k and v.
    A class-conditional network is always given the class `label`. `ldm` makes it the
    variant of Rombach et al. (2022), which has other blocks and predicts no variance.
    """

    block_types = (Residual, Attention)

    def __init__(
        self,
        width: int,
        multipliers: Sequence[int],
        blocks: int,
        attention: Sequence[int],
        heads: int | None = None,
        head_width: int = 64,
        heads_first: bool = True,
        classes: int = 0,
        label: int = 0,
        dropout: float = 0.0,
        ldm: bool = False,
        image_channels: int = RGB,
    ) -> None:
        super().__init__()
        self.width, self.label, self.channels = width, label, image_channels
        self.ports, self.embedding_width = [Port(width * multipliers[0], 1)], 4 * width
        self.multiple = 2 ** (len(multipliers) - 1)

        def residual(inputs: int, outputs: int) -> Residual:
            if ldm:
                return LDMResidual(inputs, outputs, 4 * width)
            return Residual(inputs, outputs, 4 * width, dropout, None)

        def resampling(channels: int, up: bool) -> nn.Module:
            if ldm:
                return LDMResampling(channels, up)
            resample = nn.Upsample(scale_factor=2) if up else nn.AvgPool2d(2)
            return Residual(channels, channels, 4 * width, dropout, resample)

        def attend(channels: int) -> Attention:
            return Attention(channels, heads or channels // head_width, heads_first)

        def stage(inputs: int, level: int) -> Stage:
            outputs = width * multipliers[level]
            attends = [attend(outputs)] if 2**level in attention else []
            return Stage(residual(inputs, outputs), *attends)

        self.time_embed = nn.Sequential(
            nn.Linear(width, 4 * width), nn.SiLU(), nn.Linear(4 * width, 4 * width)
        )
        self.label_emb = nn.Embedding(classes, 4 * width) if classes else None

        channels = width * multipliers[0]
        self.input_blocks = nn.ModuleList([Stage(_conv(image_channels, channels))])
        skips = [channels]
        for level, multiplier in enumerate(multipliers):
            for _ in range(blocks):
                self.input_blocks.append(stage(channels, level))
                channels = width * multiplier
                skips.append(channels)
            if level < len(multipliers) - 1:
                self.input_blocks.append(Stage(resampling(channels, up=False)))
                skips.append(channels)

        self.middle_block = Stage(
            residual(channels, channels), attend(channels), residual(channels, channels)
        )

        self.output_blocks = nn.ModuleList()
        for level in reversed(range(len(multipliers))):
            for index in range(blocks + 1):
                entry = stage(channels + skips.pop(), level)
                channels = width * multipliers[level]
                if level and index == blocks:
                    entry.append(resampling(channels, up=True))
                self.output_blocks.append(entry)
        self.out = nn.Sequential(
            GroupNorm(channels),
            nn.SiLU(),
            _zeroed(_conv(channels, image_channels * (1 if ldm else 2))),
        )

    def forward(self, x: Tensor, timestep: Tensor, relay: Relay | None = None) -> Tensor:
        relay = relay or Relay()
        half = self.width // 2
        frequencies = torch.exp(-math.log(10000) / half * torch.arange(half, device=x.device))
        angles = timestep[:, None] * frequencies
        embedding = self.time_embed(torch.cat([angles.cos(), angles.sin()], dim=1).to(x.dtype))
        if self.label_emb is not None:
            embedding = embedding + self.label_emb.weight[self.label]
        embedding = relay.embed(embedding)

        skips: list[Tensor] = []
        for stage in self.input_blocks:
            x = relay.enter(len(skips), stage(x, embedding))
            skips.append(x)
        x = self.middle_block(x, embedding)
        for stage in self.output_blocks:
            x = stage(torch.cat([x, skips.pop()], dim=1), embedding)
        normalise, activate, project = self.out
        return project(relay.leave(activate(normalise(x))))

"""A small U-Net that is nearly all 3x3 convolutions, so it runs close to the hardware's limit.

It has no normalisation and no attention: an output pixel depends only on its neighbourhood, so any
image size works and tiles agree with the whole image.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from restore.maths.colour import RGB
from restore.networks.relay import Port, Relay

EMBEDDING = 64
FREQUENCIES = 8


class Block(nn.Module):
    """x + conv(SiLU(conv(x))), with a scale and shift from the noise level before the SiLU."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.modulate = nn.Linear(EMBEDDING, 2 * width)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)
        for parameter in (*self.modulate.parameters(), self.second.weight):
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        scale, shift = self.modulate(embedding)[:, :, None, None].chunk(2, dim=1)
        if len(embedding) == 1:  # One level for the whole batch folds into the convolution.
            h = F.conv2d(x, self.first.weight * (1 + scale[0, :, None]), shift.flatten(), padding=1)
        else:
            h = torch.addcmul(shift, self.first(x), 1 + scale)
        return self.second(F.silu(h, inplace=not h.requires_grad)).add_(x)


class Level(nn.Sequential):
    def __init__(self, width: int, blocks: int) -> None:
        super().__init__(*(Block(width) for _ in range(blocks)))

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:  # type: ignore[override]
        for block in self:
            x = block(x, embedding)
        return x


class CompactUNet(nn.Module):
    """Maps (image, log rho) to an image. The first level works at half size, on 2x2 patches."""

    block_types = (Block,)

    def __init__(self, widths: Sequence[int], blocks: Sequence[int], channels: int = RGB) -> None:
        super().__init__()
        self.multiple, self.channels, self.embedding_width = 2 ** len(widths), channels, EMBEDDING
        self.ports = [Port(width, 2 << level) for level, width in enumerate(widths)]
        self.embed = nn.Sequential(
            nn.Linear(2 * FREQUENCIES, EMBEDDING),
            nn.SiLU(),
            nn.Linear(EMBEDDING, EMBEDDING),
            nn.SiLU(),
        )
        levels = list(zip(widths, blocks, strict=True))
        self.stem = nn.Conv2d(4 * channels, widths[0], 3, padding=1)
        self.encoder = nn.ModuleList(Level(*level) for level in levels[:-1])
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, 2, bias=False) for a, b in pairwise(widths))
        self.middle = Level(*levels[-1])
        self.up = nn.ModuleList(nn.Conv2d(b, 4 * a, 1, bias=False) for a, b in pairwise(widths))
        self.decoder = nn.ModuleList(Level(*level) for level in levels[:-1])
        self.head = nn.Conv2d(widths[0], 4 * channels, 3, padding=1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, log_rho: Tensor, relay: Relay | None = None) -> Tensor:
        relay = relay or Relay()
        angles = log_rho[:, None] * torch.linspace(0.15, 1.5, FREQUENCIES, device=x.device)
        embedding = self.embed(torch.cat([angles.cos(), angles.sin()], dim=1).to(x.dtype))
        embedding = relay.embed(embedding)
        x = relay.enter(0, self.stem(F.pixel_unshuffle(x, 2)))
        skips = []
        for level, down in zip(self.encoder, self.down, strict=True):
            skips.append(level(x, embedding))
            x = relay.enter(len(skips), down(skips[-1]))
        x = relay.leave(self.middle(x, embedding))
        for level, up in zip(reversed(self.decoder), reversed(self.up), strict=True):
            x = relay.leave(level(F.pixel_shuffle(up(x), 2).add_(skips.pop()), embedding))
        return F.pixel_shuffle(self.head(x), 2)

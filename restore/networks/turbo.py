"""The small networks that `subdaps_turbo` adds around a prior's own."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from restore.networks.compact import EMBEDDING, Block
from restore.networks.relay import Port

TRAITS = 10
"""How many numbers describe a problem. The first three are named in `Planner`."""
USUAL_NOISE = 0.05
PACE = 8
"""A plan's few numbers have far to move, so they learn this many times faster than weights."""


def zeroed(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Step(NamedTuple):
    """One step's settings for each image, all of shape (B,1,1,1)."""

    rho: Tensor
    weight: Tensor
    gain: Tensor
    """Of the data step's correction."""
    momentum: Tensor
    """Of the estimate's last change."""
    recall: Tensor
    """Of what the last call removed."""
    detail: Tensor
    """The share that is kept of what a call at a small size cannot see."""


class Planner(nn.Module):
    """From a problem's traits to every step's settings, and a context for the networks.

    It starts as a plain geometric schedule. The first traits are the log of the noise over its
    usual value, how nearly the problem is plain denoising, and the product of the two.
    """

    def __init__(self, scales: Sequence[int]) -> None:
        super().__init__()
        self.context = nn.Sequential(
            nn.Linear(TRAITS, EMBEDDING), nn.SiLU(), nn.Linear(EMBEDDING, EMBEDDING), nn.SiLU()
        )
        outputs = len(scales) * len(Step._fields)
        self.linear, self.refined = (
            nn.Linear(TRAITS, outputs),
            zeroed(nn.Linear(EMBEDDING, outputs)),
        )
        # In NumPy, since arithmetic on a network without data would import PyTorch's compiler.
        slopes = np.zeros((len(scales), len(Step._fields), TRAITS), np.float32)
        starts = np.zeros((len(scales), len(Step._fields)), np.float32)
        for step, scale in enumerate(scales):
            # The last step has no call: it only fits the measurement once more.
            rho = 0.075 * 1.65 ** (len(scales) - 2 - step)
            excess = math.log(rho / USUAL_NOISE)
            starts[step, 0], starts[step, 1] = math.log(rho / scale), math.log(0.35) - 2 * excess
            starts[step, 2] = 1.2 if step < len(scales) - 1 else 0.1
            slopes[step, 0, :3] = 0.35, -excess, 0.65
            slopes[step, 1, :3] = 1.3, 2 * excess - 0.6, -1.3
        self.linear.weight.data = torch.tensor(slopes.reshape(-1, TRAITS) / PACE)
        self.linear.bias.data = torch.tensor(starts.flatten() / PACE)

    def forward(self, traits: Tensor) -> tuple[list[Step], Tensor]:
        context = self.context(traits)
        table = PACE * self.linear(traits) + self.refined(context)
        steps = table.T.reshape(-1, len(Step._fields), len(traits), 1, 1, 1)
        return [
            Step(log_rho.clamp(-6, 2).exp(), log_weight.clamp(-9, 5).exp(), *shares)
            for log_rho, log_weight, *shares in steps
        ], context


class Inlet(nn.Module):
    """Turns hints, the context and the last call's features into one call's extra inputs."""

    def __init__(self, hints: int, ports: Sequence[Port], embedding: int, carries: bool) -> None:
        super().__init__()
        self.ports = ports
        self.embed = zeroed(nn.Linear(EMBEDDING, embedding))
        self.hint = zeroed(nn.Conv2d(hints * ports[0].stride ** 2, ports[0].channels, 3, padding=1))
        self.carry = nn.ModuleList(
            zeroed(nn.Conv2d(port.channels, port.channels, 1, bias=False))
            for port in ports
            if carries
        )

    def forward(
        self, hints: Tensor, context: Tensor, carried: Sequence[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        incoming = []
        for port, mix, features in zip(self.ports, self.carry, carried, strict=False):
            height, width = (side // port.stride for side in hints.shape[-2:])
            mixed = mix(features)
            if mixed.shape[-2:] != (height, width):
                mixed = F.interpolate(mixed, scale_factor=2.0)[..., :height, :width]
            incoming.append(mixed)
        hinted = self.hint(F.pixel_unshuffle(hints, self.ports[0].stride))
        if incoming:
            hinted.add_(incoming[0])
        return self.embed(context), [hinted, *incoming[1:]]


class Head(nn.Module):
    """One residual block on 2x2 patches, from images and a port's features to images."""

    def __init__(self, inputs: int, outputs: int, width: int, port: Port | None) -> None:
        super().__init__()
        self.stem = nn.Conv2d(4 * inputs, width, 3, padding=1)
        span = 2 // port.stride if port else 1
        self.read = nn.Conv2d(port.channels, width, span, span, bias=False) if port else None
        self.block = Block(width)
        self.out = zeroed(nn.Conv2d(width, 4 * outputs, 3, padding=1))

    def features(self, images: Tensor, context: Tensor, carried: Sequence[Tensor]) -> Tensor:
        x = self.stem(F.pixel_unshuffle(images, 2))
        if self.read is not None:
            x.add_(self.read(carried[0]))
        return self.block(x, context)

    def forward(self, images: Tensor, context: Tensor, carried: Sequence[Tensor]) -> Tensor:
        return F.pixel_shuffle(self.out(self.features(images, context, carried)), 2)


class MixingHead(Head):
    """After its images, it gives smooth maps that say how much of each ingredient to add."""

    def __init__(self, inputs: int, outputs: int, maps: int, width: int, port: Port | None) -> None:
        super().__init__(inputs, outputs, width, port)
        self.mix = zeroed(nn.Conv2d(width, maps, 1))

    def forward(self, images: Tensor, context: Tensor, carried: Sequence[Tensor]) -> Tensor:
        features = self.features(images, context, carried)
        maps = F.interpolate(self.mix(features), scale_factor=2.0, mode="bilinear")
        return torch.cat([F.pixel_shuffle(self.out(features), 2), maps], dim=1)

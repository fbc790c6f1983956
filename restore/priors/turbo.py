"""A prior that was trained through `subdaps_turbo`'s steps, and serves that sampler alone."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from restore.errors import require
from restore.maths.scaling import pad_to_multiple, size_of
from restore.networks.relay import Relay
from restore.networks.turbo import Head, Inlet, MixingHead, Planner
from restore.priors.base import NetworkPrior, Prior, as_input
from restore.schedule import are_scales

HINT_GAIN = 8.0
"""Brings corrections, which are a few levels of 255, to about the size of a network's inputs."""
GRAINS = (0.04, 0.03, 0.02)
"""The largest standard deviations of fine, coarse and coloured grain. Each starts at a seventh."""
SHARPENINGS = 3


class TurboPrior(Prior):
    """`base` is called once at each of `calls`, a list of scales that ends in 1.

    The three methods take and return tensors only, so that the engine can speed them up.
    """

    unrolled = True

    def __init__(
        self, base: NetworkPrior, calls: Sequence[int], finish_width: int, texture_width: int
    ) -> None:
        super().__init__()
        self.base, self.calls, self.channels = base, tuple(calls), base.channels
        require(
            are_scales(calls)
            and all(a in (b, 2 * b) for a, b in pairwise([*calls, 1]))
            and calls[-1] == 1,
            f"The calls' scales must fall by halves to 1, as [4,2,2,1] does; they are {calls}.",
        )
        self.scales = tuple(sorted(set(calls)))
        self.multiple = max(2, base.multiple)
        ports, hints = base.network.ports, 2 * base.channels + 1
        self.planner = Planner([*calls, 1])
        self.inlets = nn.ModuleList(
            Inlet(hints, ports, base.network.embedding_width, carries=step > 0)
            for step in range(len(calls))
            if ports
        )
        finest = ports[0] if ports else None
        self.finisher = Head(hints, base.channels, finish_width, finest)
        self.texturer = MixingHead(
            2 * base.channels, base.channels, len(GRAINS) + SHARPENINGS, texture_width, finest
        )

    def step(
        self,
        index: int,
        noisy: Tensor,
        rho: Tensor,
        hints: Tensor,
        context: Tensor,
        *carried: Tensor,
    ) -> tuple[Tensor, ...]:
        """The estimate, and the features for the next call."""
        relay = Relay()
        if self.inlets:
            relay = Relay(*self._run(self.inlets[index], HINT_GAIN * hints, context, carried))
        image = self.base.predict(pad_to_multiple(noisy, self.multiple), rho.flatten(), relay).image
        return _cropped(image, noisy), *relay.outgoing

    def finish(self, hints: Tensor, context: Tensor, *carried: Tensor) -> tuple[Tensor]:
        """A last correction, in units of the last noise level."""
        return (_cropped(self._run(self.finisher, HINT_GAIN * hints, context, carried), hints),)

    def texture(
        self,
        image: Tensor,
        removed: Tensor,
        noise: Tensor,
        rho: Tensor,
        context: Tensor,
        *carried: Tensor,
    ) -> tuple[Tensor]:
        """What to add to `image` to make it look natural.

        It mixes free detail, three kinds of grain made from `noise`, two bands of the image itself,
        and what the last call `removed`.
        """
        inputs = torch.cat([2 * image, HINT_GAIN * removed], dim=1)
        output = _cropped(self._run(self.texturer, inputs, context, carried), image)
        total, maps = rho * output[:, : self.channels], iter(output[:, self.channels :].split(1, 1))
        grey, soft = noise.mean(dim=1, keepdim=True) * self.channels**0.5, _softened(image)
        for most, grain in zip(GRAINS, (grey, _softened(grey) * (8 / 3), noise), strict=True):
            total = total.addcmul(most * (4 * next(maps) - 1.8).sigmoid(), grain)
        for band in (2 * (image - soft), soft - _softened(_softened(soft)), removed / 2):
            total = total.addcmul(next(maps), band)
        return (total,)

    def _run(
        self, part: nn.Module, images: Tensor, context: Tensor, carried: Sequence[Tensor]
    ) -> Any:
        padded = as_input(self.finisher, pad_to_multiple(images, self.multiple))
        return part(padded, context.to(padded.dtype), carried)

    def denoising_parameters(self) -> Iterator[nn.Parameter]:
        return (p for name, p in self.named_parameters() if not name.startswith("planner."))

    def trainable_network(self) -> nn.Module:
        return self


def _softened(images: Tensor) -> Tensor:
    """The binomial 3x3 filter."""
    padded = F.pad(images, (1, 1, 1, 1), "replicate")
    return F.avg_pool2d(F.avg_pool2d(padded, 2, 1), 2, 1)


def _cropped(output: Tensor, like: Tensor) -> Tensor:
    height, width = size_of(like)
    return output[..., :height, :width].to(like.dtype).contiguous()

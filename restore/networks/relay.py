"""How a U-Net takes in features from an earlier call, and hands its own on to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor


class Port(NamedTuple):
    """A level of a U-Net, whose features are `stride` pixels apart."""

    channels: int
    stride: int


@dataclass
class Relay:
    """One call's extra inputs, and the features that it leaves. An empty relay changes nothing."""

    embedding: Tensor | None = None
    incoming: Sequence[Tensor] = ()
    """Added at the first ports, on the way down."""
    outgoing: list[Tensor] = field(default_factory=list)
    """Each port's features on the way up, finest first."""

    def embed(self, embedding: Tensor) -> Tensor:
        return embedding if self.embedding is None else embedding + self.embedding

    def enter(self, port: int, x: Tensor) -> Tensor:
        return x.add_(self.incoming[port]) if port < len(self.incoming) else x

    def leave(self, x: Tensor) -> Tensor:
        self.outgoing.insert(0, x)
        return x

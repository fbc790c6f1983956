"""What every prior offers: a denoiser for any noise level and image size."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from restore.maths.colour import RGB
from restore.maths.scaling import pad_to_multiple, size_of
from restore.networks.relay import Relay


class Prediction(NamedTuple):
    image: Tensor
    variance: Tensor | None = None
    """ADM's learned variance: -1 is the smallest plausible step variance and 1 the largest."""


class Prior(nn.Module):
    """A denoiser of `noisy = image + rho * noise`, for images in [-1,1].

    A subclass implements `predict`. It may assume that `multiple` divides both sides.
    """

    channels: int = RGB
    """Of what it denoises."""
    latent: ClassVar[bool] = False
    """Whether that is an autoencoder's codes, not images."""
    unrolled: ClassVar[bool] = False
    """Whether it was trained through a sampler's steps, and so serves that sampler alone."""
    multiple = 1
    capturable = True
    """Whether a call never waits for the host, so that a CUDA graph can replay it."""
    roundable = True
    """Whether the engine may try it in half precision."""
    evaluations = 1
    """How many times one call runs its network."""
    scales: Sequence[int] = (1,)
    """The reductions in size that it was trained at."""
    description: dict[str, Any] | None = None
    """Plain data from which `restore.priors.build` makes this prior again, without its weights."""
    family = "other"
    """Chooses among a sampler's tuned settings."""
    digest = "unknown"
    """The SHA-256 of its weights file, or "random"."""

    def predict(self, noisy: Tensor, rho: Tensor) -> Prediction:
        raise NotImplementedError

    def forward(self, noisy: Tensor, rho: Tensor) -> Prediction:
        """Denoise (B,C,H,W) images of any size, with one level in `rho` for each, or one for all."""
        height, width = size_of(noisy)
        image, variance = self.predict(pad_to_multiple(noisy, self.multiple), rho)
        if variance is not None:
            variance = variance[..., :height, :width]
        return Prediction(image[..., :height, :width], variance)

    @property
    def trainable(self) -> bool:
        """Whether it can be saved and built again."""
        return self.description is not None

    @property
    def untrained(self) -> bool:
        return self.digest == "random"

    @property
    def image_channels(self) -> int:
        return RGB if self.latent else self.channels

    def at_scale(self, scale: int) -> Prior:
        """The prior that serves images `scale` times smaller than full size."""
        return self

    def denoising_parameters(self) -> Iterator[nn.Parameter]:
        """Those that the engine may round to half precision."""
        return self.parameters()

    def trainable_network(self) -> nn.Module:
        """The module whose state dict a weights file holds."""
        network = self.get_submodule("network")
        return network.model if isinstance(network, Adapter) else network


class Adapter(nn.Module):
    """Wraps a published `model` to fit our calling convention, and adds no weights."""

    model: nn.Module


def as_input(network: nn.Module, images: Tensor) -> Tensor:
    """The images in the network's own precision and layout."""
    weight = next(p for p in network.parameters() if p.ndim == 4 and p.shape[-1] > 1)
    layout = torch.channels_last if weight.stride(1) == 1 else torch.contiguous_format
    return images.to(weight.dtype).contiguous(memory_format=layout)


class NetworkPrior(Prior):
    """A U-Net of images, a noise level and a `Relay`.

    The network names its `channels`, its `ports` and the `block_types` that it is built from.
    """

    def __init__(self, network: Any, multiple: int) -> None:
        super().__init__()
        self.network, self.multiple, self.channels = network, multiple, network.channels

    def predict(self, noisy: Tensor, rho: Tensor, relay: Relay | None = None) -> Prediction:
        raise NotImplementedError

    def run_network(self, images: Tensor, condition: Tensor, relay: Relay | None) -> Tensor:
        output = self.network(as_input(self.network, images), condition, relay)
        return output.to(images.dtype).contiguous()


def log_levels(rhos: NDArray[np.float64]) -> Tensor:
    return torch.tensor(np.log(rhos), dtype=torch.float32, device="cpu")


def fractional_timestep(log_rhos: Tensor, rho: Tensor) -> Tensor:
    """A network's time input: it is fractional between the levels that it was trained on."""
    log_rho = rho.log().to(log_rhos.dtype)
    below = (log_rhos[1:-1] <= log_rho[:, None]).sum(dim=1)
    low, high = log_rhos[below], log_rhos[below + 1]
    return below + ((log_rho - low) / (high - low)).clamp(0, 1)


class NoisePrior(NetworkPrior):
    """A network that predicts the noise in x_t from a timestep, as in DDPM and ADM."""

    log_rhos: Tensor

    def __init__(self, network: nn.Module, rhos: NDArray[np.float64], multiple: int) -> None:
        super().__init__(network, multiple)
        self.register_buffer("log_rhos", log_levels(rhos), persistent=False)

    def timestep(self, rho: Tensor) -> Tensor:
        return fractional_timestep(self.log_rhos, rho)

    def predict(self, noisy: Tensor, rho: Tensor, relay: Relay | None = None) -> Prediction:
        level = rho[:, None, None, None]
        output = self.run_network(noisy * (1 + level**2).rsqrt(), self.timestep(rho), relay)
        channels = noisy.shape[1]
        variance = output[:, channels:] if output.shape[1] > channels else None
        return Prediction(noisy - level * output[:, :channels], variance)


class PreconditionedPrior(NetworkPrior):
    """A network wrapped so that its input and target have unit variance (Karras et al., 2022)."""

    data_std = 0.5

    def predict(self, noisy: Tensor, rho: Tensor, relay: Relay | None = None) -> Prediction:
        level = rho[:, None, None, None]
        gain = (level**2 + self.data_std**2).rsqrt()
        output = self.run_network(noisy * gain, rho.log(), relay)
        return Prediction(
            noisy * (self.data_std * gain) ** 2 + output * (level * self.data_std * gain)
        )

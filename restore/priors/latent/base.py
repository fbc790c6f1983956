"""What every latent prior offers."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from restore.priors.base import Prediction, Prior


class LatentPrior(Prior):
    """Its denoiser works on codes with `channels` channels, `reduction` times smaller than images.

    A subclass implements `encode`, `decode` and `predict`, and `predict_with` if it reads text.
    """

    family = "latent"
    latent = True
    reduction: int
    rhos: NDArray[np.float64]
    """The level of each training timestep."""
    largest_rho = 160.0
    embedding: Tensor | None
    """The prompt's, of shape (1, tokens, width)."""
    autoencoder_digest = "unknown"

    def __init__(self, embedding: Tensor | None = None) -> None:
        super().__init__()
        self.register_buffer("embedding", embedding, persistent=False)

    def encode(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def decode(self, codes: Tensor) -> Tensor:
        raise NotImplementedError

    def predict_with(self, noisy: Tensor, rho: Tensor, embedding: Tensor) -> Prediction:
        """`predict`, with each image's own text embedding in place of the prompt's."""
        raise NotImplementedError

    def denoising_parameters(self) -> Iterator[nn.Parameter]:
        """An autoencoder stays in float32: its rounding would show in the image."""
        return (p for name, p in self.named_parameters() if not name.startswith("autoencoder."))

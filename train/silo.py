"""Training SILO's operator: the network that imitates a degradation on an autoencoder's codes."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from restore.engine.host import float32_arithmetic
from restore.errors import require
from restore.files.weights import write_described
from restore.learning.example import Example
from restore.maths.scaling import Size, size_of
from restore.networks.latent_operator import latent_operator_network
from restore.operators import Degradation, Draw, Operator
from restore.priors.latent import LatentPrior
from restore.samplers.latent.silo import CODE_LIMIT
from restore.samplers.latent.space import Decoder
from train.module import Optimization, ScheduledModule


class OperatorTraining(ScheduledModule):
    """Minimises the mean of |H(E(x), sigma) - E(A(x) + sigma noise)|, with sigma up to `max_noise`."""

    export_name = "silo.safetensors"

    def __init__(
        self,
        prior: LatentPrior,
        degradation: Degradation,
        header: dict[str, Any],
        max_noise: float,
        optimization: Optimization,
    ) -> None:
        super().__init__(optimization)
        self._frozen = [prior]  # In a list, so that it stays out of the checkpoints.
        self.degradation, self.max_noise = degradation, max_noise
        self._operators: dict[Size, Operator] = {}
        self.header = header | {"channels": prior.channels, "autoencoder": prior.autoencoder_digest}
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.network = latent_operator_network(header["form"], prior.channels)

    def on_fit_start(self) -> None:
        self._frozen[0].to(self.device)

    def training_step(self, batch: Example, index: int) -> Tensor:
        loss = self.misfit(batch)
        self.log("train/loss", loss, prog_bar=True, batch_size=len(batch.quantile))
        return loss

    def validation_step(self, batch: Example, index: int) -> None:
        self.log("val/loss", self.misfit(batch), batch_size=len(batch.quantile), sync_dist=True)

    def held_out_scores(self, batch: Example) -> dict[str, Tensor]:
        return {"loss": self.misfit(batch)}

    def misfit(self, batch: Example) -> Tensor:
        images, sigma = batch.images[1], self.max_noise * batch.quantile
        encode = Decoder(self._frozen[0], size_of(images)).lift
        with torch.no_grad(), float32_arithmetic(), torch.autocast(self.device.type, enabled=False):
            operator = self._operator(size_of(images))
            clean = operator(images)
            noise = batch.noises[1][:, : clean.shape[1], : clean.shape[2], : clean.shape[3]]
            target = encode(operator.lift(clean + sigma[:, None, None, None] * noise)).clamp(
                -CODE_LIMIT, CODE_LIMIT
            )
            codes = encode(images)
        return (self.network(codes, sigma) - target).abs().mean()

    def _operator(self, size: Size) -> Operator:
        """Made once, since that waits for the device."""
        if size not in self._operators:
            draw = Draw(size, [np.random.default_rng(0)], self.device)
            self._operators[size] = self.degradation(draw)
        return self._operators[size]

    def export(self, path: Path, dtype: torch.dtype, notes: dict[str, Any]) -> None:
        write_described(path, self.network, self.header | {"notes": notes}, dtype)

    def usage(self, path: Path) -> str:
        return f"sampler=silo sampler.weights={path}"


def require_fixed(degradation: Degradation, size: Size) -> None:
    """One network can imitate one operator only, and one that keeps the image's layout."""
    draws = [Draw(size, [np.random.default_rng(seed)]) for seed in (0, 1)]
    probe = torch.rand(1, draws[0].channels, *size, generator=torch.Generator().manual_seed(0))
    first, second = (degradation(draw)(probe) for draw in draws)
    require(
        first.equal(second),
        "SILO needs one operator for all images. Fix it, with operator.seed=0 for instance.",
    )
    require(first.numel() <= probe.numel(), "SILO needs a measurement that is an image.")

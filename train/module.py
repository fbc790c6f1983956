"""The Lightning module: a prior, the loss and the optimiser."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch
from lightning import LightningModule
from torch import Tensor
from torch.utils.checkpoint import checkpoint
from torchmetrics.functional.image import peak_signal_noise_ratio

from restore.engine.devices import fast_layout
from restore.errors import require
from restore.learning import OPTIMIZERS
from restore.learning.example import Example
from restore.maths.seeds import derive_seed
from restore.priors import Prior, save_prior
from restore.priors.base import NetworkPrior
from train.averaging import upgrade_checkpoint

SCORED_RHO = 0.2
"""The noise at which a prior is scored as a denoiser: 25.5 levels of 255."""

Loss = Callable[[Prior, Example], Mapping[Any, Tensor]]
"""Its terms add up to what is minimised. They are known by a name, or by their scale."""


@dataclass(frozen=True)
class Optimization:
    """The rate rises over `warmup` steps, and falls to zero over the last `decay` of the run."""

    name: str
    lr: float
    weight_decay: float = 0.0
    warmup: int = 0
    decay: float = 0.0

    def __post_init__(self) -> None:
        require(self.name in OPTIMIZERS, f"optimizer.name must be {' or '.join(OPTIMIZERS)}.")
        require(self.lr > 0, "optimizer.lr must be positive.")

    def rate_factor(self, step: int, total: int) -> float:
        falling = (1 - step / total) / self.decay if self.decay else 1
        return max(0, min(1, (step + 1) / (self.warmup + 1), falling))


class ScheduledModule(LightningModule):
    """A module that follows an `Optimization`, and can export what it has learnt."""

    export_name: str
    ema: float | None = None
    """The decay of the weights' moving average, if that is what is validated and exported."""

    def __init__(self, optimization: Optimization) -> None:
        super().__init__()
        self.optimization = optimization

    def export(self, path: Path, dtype: torch.dtype, notes: dict[str, Any]) -> None:
        raise NotImplementedError

    def usage(self, path: Path) -> str:
        """The options of `python -m eval` that use the export."""
        raise NotImplementedError

    def held_out_scores(self, batch: Example) -> dict[str, Tensor]:
        """A batch's means, by the names that the user sees."""
        return {}

    def on_train_start(self) -> None:
        """A resumed run takes its rate and its length from this command, not from the checkpoint."""
        rates: Any = self.lr_schedulers()
        rates.base_lrs = [self.optimization.lr]
        factor = self.optimization.rate_factor(self.global_step, self.trainer.max_steps)
        rates.optimizer.param_groups[0].update(
            lr=self.optimization.lr * factor, weight_decay=self.optimization.weight_decay
        )

    def configure_optimizers(self) -> Any:
        plan, trained = self.optimization, [p for p in self.parameters() if p.requires_grad]
        optimizer = OPTIMIZERS[plan.name](trained, lr=plan.lr, weight_decay=plan.weight_decay)
        rates = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: plan.rate_factor(step, self.trainer.max_steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": rates, "interval": "step"}}


class PriorTraining(ScheduledModule):
    export_name = "prior.safetensors"

    def __init__(
        self,
        prior: Prior,
        loss: Loss,
        optimization: Optimization,
        ema: float,
        seed: int = 0,
        checkpoint_activations: bool = False,
        compile_network: bool = False,
    ) -> None:
        super().__init__(optimization)
        require(0 <= ema < 1, "ema must be at least 0 and below 1.")
        self.prior = prior.train().requires_grad_(True)
        self.loss, self.ema, self.seed = loss, ema, seed
        self.checkpoint_activations, self.compile_network = checkpoint_activations, compile_network

    def setup(self, stage: str) -> None:
        self.prior.to(memory_format=fast_layout(self.trainer.strategy.root_device))
        denoiser = self.denoiser()
        if self.checkpoint_activations:
            for block in denoiser.modules():
                if isinstance(block, denoiser.network.block_types):
                    block.forward = partial(checkpoint, block.forward, use_reentrant=False)
        if self.compile_network:
            denoiser.trainable_network().compile(dynamic=False)

    def denoiser(self) -> NetworkPrior:
        return cast(NetworkPrior, self.prior)

    def training_step(self, batch: Example, index: int) -> Tensor:
        part = index % self.trainer.accumulate_grad_batches
        dropout_seed = derive_seed(self.seed, self.global_step, part, self.global_rank)
        torch.manual_seed(dropout_seed)
        terms = self.loss(self.prior, batch)
        total = torch.stack(list(terms.values())).sum()
        self.log("train/loss", total, prog_bar=True, batch_size=len(batch.quantile))
        return total

    def validation_step(self, batch: Example, index: int) -> None:
        terms = {
            f"val/loss_scale_{key}" if isinstance(key, int) else f"val/loss_{key}": term
            for key, term in self.loss(self.prior, batch).items()
        }
        self.log_dict(terms, batch_size=len(batch.quantile), sync_dist=True)

    def held_out_scores(self, batch: Example) -> dict[str, Tensor]:
        scores = {"loss": torch.stack(list(self.loss(self.prior, batch).values())).sum()}
        if self.prior.unrolled:  # Its loss is that of whole restorations already.
            return scores
        rho = batch.quantile.new_full(batch.quantile.shape, SCORED_RHO)
        for scale, image in batch.images.items():
            estimate = self.prior(image + SCORED_RHO * batch.noises[scale], rho).image
            size = "full" if scale == 1 else f"1/{scale}"
            scores[f"denoising PSNR at {size} size"] = peak_signal_noise_ratio(
                estimate.float().clamp(-1, 1), image, data_range=2.0, dim=(1, 2, 3)
            )
        return scores

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if checkpoint["format"] == 1:
            upgrade_checkpoint(checkpoint)

    def export(self, path: Path, dtype: torch.dtype, notes: dict[str, Any]) -> None:
        save_prior(self.prior, path, dtype, notes)

    def usage(self, path: Path) -> str:
        return f"prior=checkpoint prior.weights={path}"

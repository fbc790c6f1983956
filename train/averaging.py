"""The moving average of the weights, which is what gets validated and exported."""

from collections.abc import Sequence
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import WeightAveraging
from torch import Tensor

from restore.engine.devices import fast_layout


class MovingAverage(WeightAveraging):
    """Exponential. A young average forgets more quickly, so that short runs move it too."""

    def __init__(self, decay: float) -> None:
        super().__init__(use_buffers=False, multi_avg_fn=self._blend)
        self.decay = decay

    @property
    def module(self) -> Any:
        assert self._average_model is not None
        return self._average_model.module

    def _blend(self, averages: Sequence[Tensor], weights: Sequence[Tensor], _: object) -> None:
        steps = self.state_dict()["latest_update_step"]
        torch._foreach_lerp_(
            list(averages), list(weights), 1 - min(self.decay, steps / (steps + 9))
        )

    def on_fit_start(self, trainer: Trainer, module: LightningModule) -> None:
        """The count of updates stays on the host, where reading it does not wait for the device."""
        self.module.to(module.device, memory_format=fast_layout(module.device))

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        """Lightning would put the average in the weights' place, and a last save would lose them."""


def upgrade_checkpoint(checkpoint: dict[str, Any]) -> None:
    """From format 1, whose module held its own average beside the prior."""
    weights, steps = checkpoint["state_dict"], checkpoint["global_step"]
    checkpoint["current_model_state"] = {k: v for k, v in weights.items() if k.startswith("prior.")}
    checkpoint["state_dict"] = {
        key.replace("average.", "prior.", 1): value
        for key, value in weights.items()
        if key.startswith("average.")
    }
    checkpoint["averaging_state"] = {"n_averaged": torch.tensor(steps)}
    checkpoint["callbacks"][MovingAverage.__qualname__] = {"latest_update_step": steps}

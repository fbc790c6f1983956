"""Scores on the held-out images, before the first step and after the last."""

import math
from collections import defaultdict
from statistics import fmean

import torch
from lightning import Callback, LightningModule, Trainer

from train.averaging import MovingAverage
from train.data import ImageData
from train.folder import SCORES_FILE, TrainingFolder
from train.module import ScheduledModule


class HeldOutScores(Callback):
    """They go to a file, which a resumed run and the parent of spawned processes can both read."""

    def __init__(
        self, folder: TrainingFolder, data: ImageData, average: MovingAverage | None
    ) -> None:
        self.folder, self.data, self.average = folder, data, average

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero and trainer.enable_validation and trainer.global_step == 0:
            self.folder.write(SCORES_FILE, {"before": self._scores(trainer, module)})

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.is_global_zero and trainer.enable_validation:
            after = {"after": self._scores(trainer, module), "steps": trainer.global_step}
            self.folder.write(SCORES_FILE, (self.folder.intact(SCORES_FILE) or {}) | after)

    @torch.no_grad()
    def _scores(self, trainer: Trainer, module: LightningModule) -> dict[str, float | None]:
        """Of the weights that are exported, on the same examples and noise each time."""
        learnt = self.average.module if self.average else module
        assert isinstance(learnt, ScheduledModule)
        modes = {part: part.training for part in learnt.modules()}
        learnt.eval()
        values, counts = defaultdict(list), []
        for batch in self.data.val_dataloader():
            batch = self.data.on_before_batch_transfer(batch, 0)
            batch = module.transfer_batch_to_device(batch, module.device, 0)
            with trainer.precision_plugin.val_step_context():
                for name, score in learnt.held_out_scores(batch).items():
                    values[name].append(float(score))
            counts.append(len(batch.quantile))
        for part, training in modes.items():
            part.training = training
        means = {name: fmean(scores, counts) for name, scores in values.items()}
        return {name: mean if math.isfinite(mean) else None for name, mean in means.items()}


def describe_scores(folder: TrainingFolder) -> list[str]:
    """A line for each score, if they are those of the folder's export."""
    stored = folder.intact(SCORES_FILE) or {}
    if not stored.get("after") or stored["steps"] != folder.exported_steps():
        return []

    def shown(when: str, name: str) -> str:
        return "unknown" if (score := stored.get(when, {}).get(name)) is None else f"{score:.4g}"

    lines = (
        f"  {name}: {shown('before', name)} -> {shown('after', name)}" for name in stored["after"]
    )
    return [f"On the held-out images, before and after {stored['steps']} steps:", *lines]

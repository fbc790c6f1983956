"""Checkpoints that are always whole and finite, and the stop on a NaN loss."""

from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from restore.errors import require
from restore.files.atomic import atomic_path
from train.averaging import MovingAverage
from train.folder import STATE_FORMAT, TrainingFolder
from train.module import ScheduledModule

CHECK_EVERY = 20


class SaveProgress(Callback):
    """Every `interval` steps and at the end, writes the training state and the export."""

    def __init__(
        self,
        folder: TrainingFolder,
        interval: int,
        dtype: torch.dtype,
        notes: dict[str, Any],
        average: MovingAverage | None,
    ) -> None:
        self.folder, self.interval, self.dtype, self.notes = folder, interval, dtype, notes
        self.average, self._saved_step, self._exported = average, 0, False
        self._finite: Tensor | None = None

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._saved_step = trainer.global_step

    def on_train_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int
    ) -> None:
        finite = outputs["loss"].isfinite()
        self._finite = finite if self._finite is None else self._finite & finite
        step = trainer.global_step
        # Reading the flag waits for the device, so it is not read at every step.
        if step % CHECK_EVERY == 0:
            self._stop_unless(bool(self._finite), trainer)
        if step == trainer.max_steps:
            trainer.should_stop = True  # Makes Lightning validate one last time.
        if step % self.interval == 0 or trainer.should_stop:
            self._save(trainer, module)

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._save(trainer, module)

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        """A finished run's export is made again: it may be damaged, or wanted in another type."""
        if trainer.is_global_zero and not self._exported:
            self._export(trainer, module)

    def on_save_checkpoint(
        self, trainer: Trainer, module: LightningModule, checkpoint: Any
    ) -> None:
        checkpoint["format"] = STATE_FORMAT

    def _export(self, trainer: Trainer, module: LightningModule) -> None:
        learnt = self.average.module if self.average else module
        assert isinstance(learnt, ScheduledModule)
        learnt.export(self.folder.export, self.dtype, {**self.notes, "steps": trainer.global_step})
        self._exported = True

    def _save(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.global_step == self._saved_step:
            return
        weights_finite = all(parameter.isfinite().all() for parameter in module.parameters())
        self._stop_unless(bool(self._finite) and weights_finite, trainer)
        if trainer.is_global_zero:
            with atomic_path(self.folder.state) as partial:  # The two appear almost at once.
                trainer.save_checkpoint(partial, weights_only=False)
                self._export(trainer, module)
        else:  # Every process must make the call, and only the first writes.
            trainer.save_checkpoint(self.folder.state, weights_only=False)
        self._saved_step = trainer.global_step

    def _stop_unless(self, finite: bool, trainer: Trainer) -> None:
        kept = (
            f"The checkpoint of step {self._saved_step} is kept"
            if self._saved_step
            else "Nothing was saved"
        )
        require(
            trainer.strategy.reduce_boolean_decision(finite, all=True),
            f"The loss became NaN or infinite by step {trainer.global_step}. {kept}. "
            "Lower optimizer.lr, or set trainer.precision=32-true.",
        )

"""Fitting a run, with the whole fall of its rate, into a given time."""

import math
from time import monotonic
from typing import Any

from lightning import Callback, LightningModule, Trainer

CHECK_EVERY = 10


class TimeBudget(Callback):
    """Keeps setting the run's length to what fits in `minutes`, up to `most_steps`.

    The time before a resume counts too.
    """

    def __init__(self, minutes: float, most_steps: int) -> None:
        self.seconds, self.most_steps = 60 * minutes, most_steps
        self.spent = 0.0
        self._last_check = 0, 0.0

    def state_dict(self) -> dict[str, Any]:
        return {"spent": self.spent}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.spent = state_dict["spent"]

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._last_check = trainer.global_step, monotonic()
        if trainer.global_step:
            self._plan(trainer)

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        step, then = self._last_check
        if trainer.global_step >= min(step + CHECK_EVERY, trainer.max_steps):
            self._last_check = trainer.global_step, monotonic()
            self.spent += trainer.strategy.broadcast(self._last_check[1] - then)
            self._plan(trainer)

    def _plan(self, trainer: Trainer) -> None:
        step = trainer.global_step
        fitting = math.floor(step * self.seconds / self.spent) if self.spent else self.most_steps
        trainer.fit_loop.epoch_loop.max_steps = max(step, min(fitting, self.most_steps))

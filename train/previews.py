"""Pictures of what the prior has learnt so far: samples at each scale, and a restoration."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import WandbLogger
from torch import Tensor

from restore.engine import Engine, EngineSettings
from restore.files.images import to_pil, write_png
from restore.jobs.pictures import Cell, sheet
from restore.maths.scaling import size_of
from restore.noise import GaussianNoise
from restore.operators import Draw, identity, random_mask
from restore.run import Run
from restore.samplers import Sampler, SubDAPSPlusPlus
from restore.samplers.transitions import ddim_step
from restore.schedule import CLEAN, Level, karras
from train.averaging import MovingAverage

STEPS = 16


@dataclass(frozen=True)
class Unconditional(Sampler):
    """DDIM. It ignores the measurement but for its size."""

    def __call__(self, run: Run) -> Tensor:
        levels = [*(Level(karras(80, 0.02, i / (STEPS - 1))) for i in range(STEPS)), CLEAN]
        x = run.randn(levels[0])
        for level, following in run.walk(levels):
            x = ddim_step(run, x, run.denoise(x, level).clamp(-1, 1), level, following)
        return x


class Previews(Callback):
    """After each validation, saves a sheet and logs it. `images` is a held-out one at each scale."""

    def __init__(self, folder: Path, images: dict[int, Tensor], average: MovingAverage) -> None:
        self.folder, self.images, self.average = folder, images, average

    def on_validation_end(self, trainer: Trainer, module: LightningModule) -> None:
        if not trainer.is_global_zero:
            return
        engine = Engine(
            self.average.module.prior,
            EngineSettings(str(module.device), compile=False, cuda_graphs=False),
        )
        rows = {"samples": self._samples(engine), "restoration": self._restoration(engine)}
        write_png(self.folder / f"step-{trainer.global_step:07}.png", sheet(list(rows.values())))
        if isinstance(trainer.logger, WandbLogger):
            for key, cells in rows.items():
                pictures, captions = zip(*cells, strict=True)
                trainer.logger.log_image(
                    key, list(pictures), trainer.global_step, caption=list(captions)
                )

    def _samples(self, engine: Engine) -> list[Cell]:
        cells = []
        for scale, image in self.images.items():
            draw = Draw(size_of(image), [np.random.default_rng(0)], engine.device)
            sample = engine.restore(Unconditional(), identity(draw), draw.zeros(), 0, [0]).images[0]
            cells.append(_cell(sample, f"Sample at 1/{scale} size"))
        return cells

    def _restoration(self, engine: Engine) -> list[Cell]:
        truth, rng, noise = self.images[1][None], np.random.default_rng(0), GaussianNoise()
        mask = random_mask(Draw(size_of(truth), [rng], engine.device))
        y = noise(mask(truth.to(engine.device)), rng)
        restored = engine.restore(SubDAPSPlusPlus(STEPS), mask, y, noise.sigma, [0]).images
        return [
            _cell(truth[0], "Held-out image"),
            _cell(y[0], "Measured"),
            _cell(restored[0], "Restored"),
        ]


def _cell(image: Tensor, caption: str) -> Cell:
    if image.isfinite().all():
        return to_pil(image), caption
    return to_pil(torch.zeros_like(image)), f"{caption}: diverged"

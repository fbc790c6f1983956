"""The loss of a whole restoration, for a batch whose images have different damage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from restore.errors import require
from restore.jobs.perceptual import load_lpips
from restore.operators import Draw
from restore.priors import Prior
from restore.priors.turbo import TurboPrior
from restore.samplers.turbo.problem import Problem
from restore.samplers.turbo.sampler import SubDAPSTurbo
from restore.samplers.turbo.unrolling import Unrolling
from train.data import GOLDEN, Example
from train.turbo.degradations import family_at
from train.turbo.measuring import measure
from train.turbo.pictures import picture

GREY_SHARE = 0.08
ERROR_FLOOR = 1.5e-4
"""A squared error of 44 dB. It keeps a blank crop from outweighing the rest."""


class Problems:
    """Several problems as one batch."""

    def __init__(self, parts: Sequence[Problem]) -> None:
        self.parts, self.counts = parts, [len(part.y) for part in parts]
        self.start = torch.cat([part.start for part in parts])
        self.coverage = torch.cat([part.coverage for part in parts])
        self.traits = torch.cat([part.traits for part in parts])

    def fit(self, estimate: Tensor, weight: Tensor) -> Tensor:
        shares = zip(
            self.parts, estimate.split(self.counts), weight.split(self.counts), strict=True
        )
        return torch.cat([part.fit(x, w) for part, x, w in shares])

    def unpinned(self, noise: Tensor) -> Tensor:
        shares = zip(self.parts, noise.split(self.counts), strict=True)
        return torch.cat([part.unpinned(x) for part, x in shares])


@dataclass(frozen=True)
class RestorationLoss:
    """The log of each result's squared error and, for the texture, LPIPS-VGG.

    Runs of `group` images share one damage. The share `textured` of a batch trains the texture,
    which pays `fidelity` in LPIPS for each factor of e by which it raises the error.
    """

    seed: int
    group: int
    textured: float
    fidelity: float
    texture_only: bool = False

    def __post_init__(self) -> None:
        require(isinstance(self.group, int) and self.group > 0, "turbo.group must be 1 or more.")
        require(0 <= self.textured <= 1, "turbo.textured is a share from 0 to 1.")
        require(self.textured or not self.texture_only, "turbo.texture_only needs turbo.textured.")

    def __call__(self, prior: Prior, batch: Example) -> dict[str, Tensor]:
        assert isinstance(prior, TurboPrior)
        device = batch.images[1].device.type
        mixed, half = torch.is_autocast_enabled(device), torch.get_autocast_dtype(device)

        def call(method: str, *arguments: object) -> tuple[Tensor, ...]:
            with torch.autocast(device, half, enabled=mixed):
                return getattr(prior, method)(*arguments)

        with torch.autocast(device, enabled=False):  # Data steps need float32.
            with torch.no_grad():
                truth, frame, problems = self._damage(batch)
            unrolling = Unrolling(prior, problems, call)
            for index in range(len(prior.calls)):
                unrolling.advance(index)
            result = unrolling.finish()
            terms = {"error": _log_error(result, truth, frame).mean()}
            if self.textured:
                some = slice(max(1, round(self.textured * len(truth))))
                noise = batch.noises[1][..., : truth.shape[-2], : truth.shape[-1]]
                natural = result[some].detach() + unrolling.texture(noise, some)
                terms["texture"] = self._texture_loss(natural, truth[some], frame[some], batch)
        return terms

    def _damage(self, batch: Example) -> tuple[Tensor, Tensor, Problems]:
        """The clean pictures, where their errors count, and their problems."""
        truths, frames, problems = [], [], []
        for start in range(0, len(batch.number), self.group):
            number = int(batch.number[start])
            rng = np.random.default_rng([self.seed, number])
            truth = torch.stack(
                [picture(x, rng) for x in batch.images[1][start : start + self.group]]
            )
            if grey := rng.random() < GREY_SHARE:
                truth = truth.mean(dim=1, keepdim=True).expand_as(truth)
            side = truth.shape[-1]
            draw = Draw((side, side), [rng], truth.device)
            # Consecutive groups spread evenly over the families, which steadies the gradient.
            degradation = family_at(number // self.group * GOLDEN % 1)(draw, rng)
            probe = draw.tensor(rng.standard_normal(truth.shape))
            measurement = measure(truth, degradation, grey, draw, rng)
            problems.append(Problem(*measurement, probe, SubDAPSTurbo.iterations))
            inside = side - 2 * degradation.margin
            frames.append(
                F.pad(truth.new_ones(len(truth), 1, inside, inside), [degradation.margin] * 4)
            )
            truths.append(truth)
        return torch.cat(truths), torch.cat(frames), Problems(problems)

    def _texture_loss(self, image: Tensor, truth: Tensor, frame: Tensor, batch: Example) -> Tensor:
        # A shifting view keeps the texture from locking on to the grid of VGG's pooling.
        top, left = np.random.default_rng([self.seed, int(batch.number[0]), 1]).integers(2, size=2)
        side = image.shape[-1] - 1
        views = (
            x[..., top : top + side, left : left + side].contiguous(
                memory_format=torch.channels_last
            )
            for x in (torch.lerp(truth, image, frame), truth)
        )
        distance = load_lpips("vgg").to(image.device)(*views).mean()
        return distance + self.fidelity * _log_error(image, truth, frame).mean()


def _log_error(image: Tensor, truth: Tensor, frame: Tensor) -> Tensor:
    squares = (image - truth).square().mean(dim=1, keepdim=True)
    return ((squares * frame).sum(dim=(1, 2, 3)) / frame.sum(dim=(1, 2, 3)) + ERROR_FLOOR).log()

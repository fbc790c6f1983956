"""Small problems for every sampler, which need no download."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from restore.config.objects import create
from restore.config.options import options
from restore.config.presets import Situation, usual
from restore.engine.host import float32_arithmetic
from restore.files.images import read_image
from restore.files.weights import write_described
from restore.jobs.datasets import Dataset
from restore.networks.latent_operator import LinearOperatorNetwork
from restore.noise import GaussianNoise
from restore.operators import Draw, Operator
from restore.priors import Prior, load_adm
from restore.samplers import Sampler

NOISE = GaussianNoise()
SMALL_ADM = "small_adm"
LINEAR_TASKS = ("inpainting", "super_resolution", "gaussian_blur", "motion_blur")
OTHER_TASKS = ("box_inpainting", "denoising", "gamma_blur", "hdr")
INNER_COUNTS = ("_steps", "_iterations", "first", "extra")
INNER_STEPS = 2


@dataclass(frozen=True)
class Case:
    sampler: str
    task: str
    prior: str

    def __str__(self) -> str:
        return f"{self.sampler} on {self.task}, prior {self.prior}"

    def make_sampler(self, prior: Any, steps: int, scratch: Path) -> Sampler:
        """With at most `steps` steps, and short inner loops. SILO gets a file in `scratch`."""
        situation = Situation(self.sampler, prior.family, self.task, prior=self.prior)
        settings = situation.settings("sampler", self.sampler)["sampler"]
        for name, value in settings.items():
            if isinstance(value, int) and (name == "steps" or name.endswith(INNER_COUNTS)):
                settings[name] = min(value, steps if name == "steps" else INNER_STEPS)
        if create(settings).trained_for_one_operator:
            settings["weights"] = str(_identity_silo(prior, scratch / "silo.safetensors"))
            settings["guidance"] = 0.5  # A longer step overshoots here, which magnifies rounding.
        return create(settings)


def all_cases() -> Iterator[Case]:
    """Each sampler once, the other tasks, and both directions through an ADM network."""
    samplers = [name for name in options("sampler") if "/" not in name]
    for sampler, task in zip(samplers, cycle(LINEAR_TASKS)):
        # On a blur, P2L steps by the gradient's sign, and so magnifies any rounding.
        yield Case(sampler, "inpainting" if sampler == "p2l" else task, usual("prior", sampler))
    for task in OTHER_TASKS:
        yield Case("subdaps_fast", task, "compact")
    for sampler in ("subdaps_pp", "dps"):
        yield Case(sampler, "inpainting", SMALL_ADM)


def load_prior(name: str) -> Prior:
    if name == SMALL_ADM:
        architecture = {"width": 32, "multipliers": [1, 2], "blocks": 1, "attention": [2]}
        return load_adm(architecture, "random", scales=(1, 2, 4))
    return Situation().make("prior", name)


def photos(count: int, side: int) -> Tensor:
    files = Dataset("demo").files("test")
    return torch.stack([read_image(files[index % len(files)], side) for index in range(count)])


@float32_arithmetic()
def measure(task: str, truth: Tensor) -> tuple[Operator, Tensor]:
    """On the device of `truth`, with the same masks, kernels and noise on each."""
    rngs = [np.random.default_rng(seed) for seed in range(len(truth))]
    degradation = create(Situation(task=task).settings("task", task)["operator"])
    operator = degradation(Draw((truth.shape[2], truth.shape[3]), rngs, truth.device))
    return operator, NOISE(operator(truth), rngs[0])


def _identity_silo(prior: Any, path: Path) -> Path:
    network = LinearOperatorNetwork(prior.channels)
    torch.nn.init.dirac_(network.conv.weight)
    header = {"form": "linear", "channels": prior.channels, "autoencoder": prior.autoencoder_digest}
    write_described(path, network, header, torch.float32)
    return path

"""Timing one cell: in full where that is quick, and else by extrapolation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from eval.bench.cells import PACKAGED_NETWORKS, Cell
from eval.bench.costs import call_cost, free_bytes, seconds_each
from restore.config.objects import create
from restore.config.presets import Situation
from restore.engine import REFERENCE, Engine, EngineSettings
from restore.engine.denoiser import Method, PlainDenoiser
from restore.engine.trust import Outputs, evaluate
from restore.errors import UnsupportedError
from restore.files.images import read_image
from restore.jobs.datasets import Dataset
from restore.noise import GaussianNoise
from restore.operators import Draw, Operator
from restore.priors import Prior

NOISE = GaussianNoise()
WIDEST_ACTIVATIONS = 3000
"""A bound on the numbers for each pixel that a forward pass holds at once."""

Key = tuple[int, tuple[int, ...], bool]
"""A network call's scale and shape, and whether it is differentiated."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    """For one image."""
    flops: float = 0
    warmup_seconds: float = 0
    peak_megabytes: float = 0
    extrapolated: bool = False
    precision: str = "float32"
    """Of the largest calls."""


class StandIn(PlainDenoiser):
    """A denoiser that costs next to nothing and counts its calls, to time the rest of a sampler."""

    def __init__(self, device: torch.device) -> None:
        super().__init__(Prior(), device)
        self.scales = (1, 2, 4)
        self.calls: Counter[Key] = Counter()

    def compute(self, method: Method, tensors: Sequence[Tensor], rho: float | None) -> Outputs:
        noisy = tensors[0]
        self.calls[method.scale, tuple(noisy.shape), noisy.requires_grad] += 1
        return noisy / (1 + 20 * (rho or 0) ** 2), None


class Bench:
    """Cells that would take over `patience` seconds are extrapolated."""

    def __init__(self, device: str, patience: float, compile: bool | str) -> None:
        self.settings = {
            "auto": EngineSettings(device, compile=compile),
            "reference": replace(REFERENCE, device=device),
        }
        self.patience = patience
        self._engines: dict[tuple[str, str], Engine] = {}
        self._calls: dict[Key, tuple[float, int, float, str]] = {}
        self.device = self.engine(Cell("compact")).device

    def engine(self, cell: Cell) -> Engine:
        """Only the latest is kept, so that one network's memory does not count against another."""
        key = cell.network, cell.engine
        if key not in self._engines:
            self._engines.clear()
            self._calls.clear()
            self._engines[key] = Engine(load_network(cell.network), self.settings[cell.engine])
        return self._engines[key]

    def release(self) -> None:
        self._engines.clear()

    def time(self, cell: Cell) -> Timing:
        """Raises UnsupportedError for a cell that cannot run."""
        engine = self.engine(cell)
        situation = Situation(cell.sampler, engine.prior.family, cell.task, prior=cell.network)
        sampler = situation.make("sampler", cell.sampler)
        operator, y = problem(cell, self.device)
        sampler.check(type(operator))
        if sampler.latent or sampler.unrolled:  # No stand-in can play their other networks.
            engine.reset_peak_memory()
            result = engine.restore(sampler, operator, y, NOISE.sigma, range(cell.batch))
            seconds, peak = result.seconds / cell.batch, engine.peak_memory()[1]
            return Timing(seconds, 0, result.warmup_seconds, peak, precision=engine.precision)
        require_memory(engine.prior, cell, sampler.backpropagates, engine.dtype, self.device)

        engine.reset_peak_memory()
        stand_in, seeds = StandIn(self.device), range(cell.batch)
        seconds = Engine(stand_in).restore(sampler, operator, y, NOISE.sigma, seeds).seconds
        flops, peak, warm = 0, engine.peak_memory()[1], engine.denoiser.warmup_seconds
        for key, count in stand_in.calls.items():
            each, arithmetic, held, _ = self._call(engine, key)
            seconds += count * each
            flops += count * arithmetic
            peak = max(peak, held)
        if not (extrapolated := seconds > self.patience):
            seconds = engine.restore(sampler, operator, y, NOISE.sigma, seeds).seconds
            peak = engine.peak_memory()[1]
        warmup = engine.denoiser.warmup_seconds - warm
        *_, precision = max((self._calls[key] for key in stand_in.calls), key=lambda call: call[1])
        each_image = seconds / cell.batch, flops / cell.batch
        return Timing(*each_image, warmup, peak, extrapolated, precision)

    def _call(self, engine: Engine, key: Key) -> tuple[float, int, float, str]:
        """Seconds, FLOPs, peak megabytes and the precision."""
        if key not in self._calls:
            scale, shape, backward = key
            x = torch.randn(shape, device=self.device, requires_grad=backward)
            with engine.working():
                engine.denoiser.start_run(shape, 1)
                engine.denoiser.warm_up(x, 1.0, scale)
                call = partial(evaluate, lambda noisy: engine.denoiser(noisy, 1.0, scale), [x])
                seconds = seconds_each(call, self.device)
            self._calls[key] = (
                seconds,
                call_cost(engine.prior, shape, backward).flops,
                engine.peak_memory()[1],
                engine.precision,
            )
        return self._calls[key]


def load_network(name: str) -> Prior:
    """A packaged prior, or an ADM network with random weights."""
    changes = {} if name in PACKAGED_NETWORKS else {"scales": [1, 2, 4], "weights": "random"}
    return Situation().make("prior", name, **changes)


def problem(cell: Cell, device: torch.device) -> tuple[Operator, Tensor]:
    photos = Dataset("demo").files("test")
    truth = torch.stack([read_image(photos[i % len(photos)], cell.size) for i in range(cell.batch)])
    rngs = [np.random.default_rng(seed) for seed in range(cell.batch)]
    operator = create(Situation(task=cell.task).settings("task", cell.task)["operator"])(
        Draw((cell.size, cell.size), rngs, device)
    )
    return operator, NOISE(operator(truth.to(device)), rngs[0])


def require_memory(
    prior: Prior, cell: Cell, backward: bool, dtype: torch.dtype, device: torch.device
) -> None:
    shape = cell.batch, prior.channels, cell.size, cell.size
    entries = (
        call_cost(prior, shape, True).saved_entries
        if backward
        else WIDEST_ACTIVATIONS * cell.batch * cell.size**2
    )
    if entries * dtype.itemsize > 0.7 * free_bytes(device):
        raise UnsupportedError(f"needs about {entries * dtype.itemsize / 2**30:.0f} GB")

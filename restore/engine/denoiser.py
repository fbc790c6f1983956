"""A prior made fast for one device: warmed up, compiled when that pays, and replayed as CUDA graphs."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from restore.engine.devices import clock
from restore.engine.memory import peak_megabytes, reset_peak
from restore.errors import first_line
from restore.priors import Prediction, Prior

log = logging.getLogger(__name__)

Call = Callable[[Tensor, Tensor], Prediction]

COMPILE_SECONDS = 90
"""About what it takes to compile a large network for one shape, with an empty cache."""
COMPILE_SAVING = {"cuda": 0.3}
"""The share of a call's time that compiling is expected to save. On a CPU the eager networks
already spend 85% of their time in convolutions, and compiling did not repay itself."""
MAX_SHAPES = 12


@dataclass
class _Shape:
    """How calls of one shape are run, and what they have cost."""

    call: Call
    seconds_per_call: float
    compiled: bool
    calls: int = 0


class FastDenoiser:
    def __init__(
        self, prior: Prior, device: torch.device, compile: bool | str, cuda_graphs: bool
    ) -> None:
        self.prior, self.device, self.scales = prior, device, prior.scales
        self.compile, self.cuda_graphs = compile, cuda_graphs and device.type == "cuda"
        self.batches_left = 1
        """How many more runs like the present one are planned, itself included."""
        self.warmup_seconds = 0.0
        self.peaks: dict[int, float] = {}
        """Peak memory so far, noted the first time that sampling leaves each scale."""
        self._shapes: dict[tuple[object, ...], _Shape] = {}
        self._scale: int | None = None

    def __call__(self, noisy: Tensor, rho: float, scale: int) -> Prediction:
        if self._scale is not None and scale < self._scale and self._scale not in self.peaks:
            self.peaks[self._scale] = peak_megabytes(self.device)
        self._scale = scale

        shape = self.warm_up(noisy, rho, scale)
        shape.calls += 1
        return shape.call(noisy, noisy.new_full((1,), rho))

    def warm_up(self, noisy: Tensor, rho: float, scale: int) -> _Shape:
        """Get ready for calls like this one. The time counts as warm-up."""
        key = (scale, *noisy.shape, noisy.requires_grad)
        shape = self._shapes.get(key)
        if shape is None or (not shape.compiled and self._compiling_pays(shape)):
            if len(self._shapes) >= MAX_SHAPES:
                self._shapes.clear()
            compiled = shape is not None or self.compile is True
            level = noisy.new_full((1,), rho)
            shape = self._shapes[key] = self._prepare(
                self.prior.at_scale(scale), noisy, level, compiled
            )
        return shape

    def start_run(self, batches_left: int) -> None:
        self.batches_left = batches_left
        for shape in self._shapes.values():
            shape.calls = 0

    def _compiling_pays(self, shape: _Shape) -> bool:
        """This run has spent so long on the shape; assume as much again in each run that is left."""
        ahead = shape.calls * shape.seconds_per_call * self.batches_left
        return (
            self.compile == "auto"
            and ahead * COMPILE_SAVING.get(self.device.type, 0) > COMPILE_SECONDS
        )

    def _prepare(self, prior: Prior, noisy: Tensor, level: Tensor, compiled: bool) -> _Shape:
        started = clock(self.device)
        call: Call = self._compiled(prior, noisy, level) if compiled else prior
        before = clock(self.device)
        rehearse(call, noisy, level)
        if self.device.type == "cuda":  # There the first call also searches for the best kernels.
            call = (
                Graphed(call, noisy, level)
                if self.cuda_graphs and prior.capturable and not noisy.requires_grad
                else call
            )
            reset_peak(self.device)  # The search's workspace is no part of sampling.
            before = clock(self.device)
            rehearse(call, noisy, level)
        finished = clock(self.device)
        self.warmup_seconds += finished - started
        return _Shape(call, finished - before, compiled)

    def _compiled(self, prior: Prior, noisy: Tensor, level: Tensor) -> Call:
        # The default cache is in the temporary folder, which does not outlive a reboot or a job.
        cache = str(Path(torch.hub.get_dir()).with_name("inductor"))
        if "torchinductor_" in os.environ.get("TORCHINDUCTOR_CACHE_DIR", "torchinductor_"):
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        from torch import _dynamo

        log.info("Compiling the network for %s; the result is cached.", list(noisy.shape))
        call: Call = torch.compile(prior, dynamic=False)
        _dynamo.config.recompile_limit = max(64, _dynamo.config.recompile_limit)
        try:
            rehearse(call, noisy, level)
        except _dynamo.exc.TorchDynamoException as error:
            log.warning("Compiling failed (%s). Going on without it.", first_line(error))
            self.compile = False
            return prior
        return call


def rehearse(call: Call, noisy: Tensor, level: Tensor) -> None:
    """Make the call once, and its backward pass if `noisy` needs a gradient."""
    x = noisy.detach().clone().requires_grad_(noisy.requires_grad)
    with torch.set_grad_enabled(x.requires_grad):
        image = call(x, level).image
    if x.requires_grad:
        torch.autograd.grad(image, x, torch.ones_like(image))


class Graphed:
    """A call recorded as a CUDA graph, so that all its kernels are launched at once."""

    def __init__(self, call: Call, noisy: Tensor, level: Tensor) -> None:
        self.inputs = noisy.clone(), level.clone()
        self.graph = torch.cuda.CUDAGraph()
        with torch.no_grad(), torch.cuda.graph(self.graph, capture_error_mode="thread_local"):
            self.outputs = call(*self.inputs)

    def __call__(self, noisy: Tensor, level: Tensor) -> Prediction:
        self.inputs[0].copy_(noisy)
        self.inputs[1].copy_(level)
        self.graph.replay()
        image, variance = self.outputs
        return Prediction(image.clone(), None if variance is None else variance.clone())

"""A prior made fast for one device: in bfloat16, on other kernels, compiled, or replayed as graphs.

Each is compared with the plain network on the job's own input before it is trusted, and dropped if
it disagrees or fails.
"""

import logging
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor

from restore.engine.convolutions import INT8, Kernel, KernelChoice, routed, speedup_name
from restore.engine.denoiser import Method, PlainDenoiser
from restore.engine.devices import (
    CPU,
    clock,
    fast_layout,
    has_native_bfloat16,
    pick_device,
    with_index,
)
from restore.engine.graphs import Graphs
from restore.engine.host import float32_arithmetic
from restore.engine.memory import is_out_of_memory
from restore.engine.placement import place
from restore.engine.settings import EngineSettings
from restore.engine.trust import Call, DisagreementError, Outputs, compare, excerpt
from restore.errors import first_line
from restore.priors import Prior

log = logging.getLogger(__name__)

TOLERANCES = {torch.float32: 0.003, torch.bfloat16: 0.05}
"""Sound networks stay ten times below these."""
INT8_TOLERANCE, INT8_OF_CHANGE = 0.1, 0.08
"""An error of that share of what a denoiser removes costs it about 0.05 dB."""
EXCERPT_SIDE = 32
NOISY = 1.0
"""Above this level the input dwarfs any error, so a speed-up is checked again below it."""
COMPILE_SECONDS = 90
"""About what it takes to compile a large network for one shape, with an empty cache."""
COMPILE_SAVING = {"cuda": 0.3}
"""The share of a call's time that compiling is expected to save. On a CPU the eager networks
already spend 85% of their time in convolutions, and compiling did not repay itself."""
COMPILED_SHAPES = 64
CALLS_BEFORE_GRAPH = 12
"""A capture costs several calls, so a shape has to be in steady use first."""


@dataclass
class _Shape:
    """How calls of one method on one shape are run, and what they have cost."""

    call: Call
    compiled: bool = False
    trusted: set[bool] = field(default_factory=set)
    """Whether the compiled call has been checked on noisy input (True) and on cleaner input."""
    seconds: list[float] = field(default_factory=list)
    """Of the first two calls."""
    calls: int = 0
    calls_in_run: int = 0


class FastDenoiser(PlainDenoiser):
    def __init__(self, prior: Prior, settings: EngineSettings) -> None:
        device = with_index(pick_device(settings.device))
        half = settings.precision == "bfloat16" or (
            settings.precision in ("auto", "int8") and has_native_bfloat16(device)
        )
        half = half and prior.roundable
        layout = fast_layout(device) if settings.channels_last else torch.contiguous_format
        super().__init__(prior, device, torch.bfloat16 if half else torch.float32, layout)
        # On the CPU, where it takes none of the device's memory and shares none of its faults.
        self._float32 = place(prior, CPU) if half else None
        self._compile = settings.compile
        reroutable = device.type == "cpu" and settings.compile is not True
        self._choice = KernelChoice(prior, settings) if reroutable else None
        self._graphs = Graphs(device) if settings.cuda_graphs and Graphs.serve(device) else None
        self._shapes: dict[tuple[object, ...], _Shape] = {}
        self._checked: set[tuple[object, ...]] = set()
        self._run_shape: tuple[int, ...] = ()
        self._batches_left = self._steps = 1

    def start_run(self, shape: tuple[int, ...], batches_left: int, steps: int = 1) -> None:
        super().start_run(shape, batches_left, steps)
        if shape != self._run_shape:  # So that graphs do not pile up, whatever sizes a job has.
            self._release_graphs()
        self._run_shape, self._batches_left, self._steps = shape, batches_left, steps
        for known in self._shapes.values():
            known.calls_in_run = 0

    def release(self) -> None:
        super().release()
        self._release_graphs()

    def compute(self, method: Method, tensors: Sequence[Tensor], rho: float | None) -> Outputs:
        noisy = rho is not None and rho > NOISY
        gradients = tuple(x.requires_grad and torch.is_grad_enabled() for x in tensors)
        tensors = [
            x if wanted else x.detach() for x, wanted in zip(tensors, gradients, strict=True)
        ]
        self._check_precision(method, tensors, noisy)
        if "bfloat16" in self.dropped:  # Earlier calls may have left features in it.
            tensors = list(map(_widened, tensors))

        kernel = self._trusted_kernel(method, tensors, noisy)
        key = (method, kernel, gradients, *((x.shape, x.stride(), x.dtype) for x in tensors))
        eager = routed(method.of(self.prior), kernel)
        shape = self._shapes.setdefault(key, _Shape(eager))
        if noisy not in shape.trusted and (shape.compiled or self._compiling_pays(shape)):
            self._check_compiled(shape, eager, tensors, noisy)
            shape = self._shapes.setdefault(key, _Shape(eager))  # A failure clears them all.
        shape.calls += 1
        shape.calls_in_run += 1

        if len(shape.seconds) < 2:
            return self._timed(shape, tensors)
        if self._graphs and not any(gradients) and self.prior.at_scale(method.scale).capturable:
            if outputs := self._graphs.replay(key, tensors):
                return outputs
            if shape.calls > CALLS_BEFORE_GRAPH:
                with self._trial("cuda_graphs"):
                    return self._graphs.record(key, shape.call, tensors)
        return shape.call(*tensors)

    def _timed(self, shape: _Shape, tensors: Sequence[Tensor]) -> Outputs:
        """What the first call takes beyond a second in the same run counts as warm-up."""
        started = clock(self.device)
        outputs = shape.call(*tensors)
        shape.seconds.append(clock(self.device) - started)
        if shape.calls_in_run == 2:
            self.warmup_seconds += max(0, shape.seconds[0] - shape.seconds[-1])
        return outputs

    def _check_precision(self, method: Method, tensors: Sequence[Tensor], noisy: bool) -> None:
        if self._float32 is not None:
            fast, served = method.of(self.prior), bool(self._checked)
            self._check("bfloat16", served, fast, method, tensors, noisy, TOLERANCES[self.dtype])

    def _trusted_kernel(
        self, method: Method, tensors: Sequence[Tensor], noisy: bool
    ) -> Kernel | None:
        if self._choice is None:
            return None
        pixels, started = math.prod(tensors[0].shape[2:]), clock(CPU)
        whole = max(pixels * method.scale**2, math.prod(self._run_shape[2:]))
        gradient = any(x.requires_grad for x in tensors)
        kernel = self._choice.kernel(pixels, whole, self._steps, self.dtype, gradient)
        self.warmup_seconds += clock(CPU) - started
        if kernel is None:
            return None
        fast = routed(method.of(self.prior), kernel, any_size=True)
        limits = (INT8_TOLERANCE, INT8_OF_CHANGE) if kernel is INT8 else (TOLERANCES[self.dtype],)
        speedup = speedup_name(kernel, gradient)
        self._check(speedup, kernel.name in self.kernels, fast, method, tensors, noisy, *limits)
        if speedup in self.dropped:
            return self._trusted_kernel(method, tensors, noisy)
        self.kernels.add(kernel.name)
        return kernel

    def _check(
        self,
        speedup: str,
        served: bool,
        fast: Call,
        method: Method,
        tensors: Sequence[Tensor],
        noisy: bool,
        tolerance: float,
        of_change: float | None = None,
    ) -> None:
        """Rounding belongs to the network, not to a shape, so a small excerpt shows it."""
        prior = self.prior.at_scale(method.scale)
        key = (speedup, id(prior), method.name, noisy, *(x.requires_grad for x in tensors))
        if key in self._checked:
            return
        plain = method.of(self.prior if self._float32 is None else self._float32)

        def exact(*inputs: Tensor) -> Outputs:
            with float32_arithmetic():
                return plain(*map(_widened, inputs))

        with self._trial(speedup, served):
            corner = excerpt(tensors, max(EXCERPT_SIDE, 2 * prior.multiple))
            try:
                compare(fast, exact, corner, tolerance, CPU, of_change)
            except RuntimeError, ValueError, AssertionError:  # A network may take one size only.
                compare(fast, exact, excerpt(tensors, sys.maxsize), tolerance, CPU, of_change)
            self._checked.add(key)

    def _compiling_pays(self, shape: _Shape) -> bool:
        """This run has spent so long on the shape; assume as much again in each run that is left."""
        if self._compile != "auto":
            return bool(self._compile)
        ahead = shape.calls_in_run * min(shape.seconds, default=0) * self._batches_left
        return ahead * COMPILE_SAVING.get(self.device.type, 0) > COMPILE_SECONDS

    def _check_compiled(
        self, shape: _Shape, eager: Call, tensors: Sequence[Tensor], noisy: bool
    ) -> None:
        from torch import _dynamo

        served = any(known.compiled for known in self._shapes.values())
        self._release_graphs()
        with self._trial("compile", served), _dynamo.config.patch(recompile_limit=COMPILED_SHAPES):
            if not shape.compiled:
                log.info("Compiling the network for %s.", list(tensors[0].shape))
                shape.call, shape.compiled = torch.compile(eager, dynamic=False), True
            compare(shape.call, eager, tensors, TOLERANCES[self.dtype], self.device)
            shape.trusted.add(noisy)

    @contextmanager
    def _trial(self, speedup: str, served: bool = False) -> Iterator[None]:
        """Counts as warm-up. The speed-up is dropped if the block fails."""
        started = clock(self.device)
        try:
            yield
        except Exception as error:  # Compilers, drivers and users' networks can raise anything.
            # A graph needs memory of its own. For the others, a smaller batch is the cure.
            if is_out_of_memory(error) and speedup != "cuda_graphs":
                raise
            failure = "" if isinstance(error, DisagreementError) else "it failed: "
            self._drop(speedup, failure + first_line(error))
            self.in_doubt |= served and not failure
        self.warmup_seconds += clock(self.device) - started

    def _drop(self, speedup: str, reason: str) -> None:
        log.warning("Going on without %s, since %s", speedup, reason)
        self.dropped[speedup] = reason
        self._release_graphs()
        if speedup == "cuda_graphs":
            self._graphs = None
        elif speedup == "compile":
            self._compile = False
            self._shapes.clear()
        elif speedup != "bfloat16" and self._choice:
            self._choice.forbid(speedup)
        elif self._float32 is not None:
            self.prior, self.dtype = place(self._float32, self.device), torch.float32
            self._float32 = None
            self._shapes.clear()

    def _release_graphs(self) -> None:
        if self._graphs:
            self._graphs.release()
            for shape in self._shapes.values():
                shape.calls = 0


def _widened(x: Tensor) -> Tensor:
    return x.float() if x.dtype == torch.bfloat16 else x

"""Which kernel serves a call. It is timed on the machine, and does not depend on the batch."""

import logging
import math
import time
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from restore.engine.convolutions.int8 import INT8
from restore.engine.convolutions.routing import Kernel, routed
from restore.engine.convolutions.winograd import WINOGRAD
from restore.engine.settings import EngineSettings
from restore.errors import first_line
from restore.priors import Prior

log = logging.getLogger(__name__)

LEAST_CALL = 64 * 64**2
"""Pixels times the network's width. In a smaller call, few layers suit any kernel."""
LEAST_IMAGE, FEW_STEPS = 64**2 * 192**2, 8
"""Pixels times the square of the width. In so few steps, a smaller image does not repay loading the
kernels, the race and the check. More steps lower the bound in proportion."""
HANDICAPS = {WINOGRAD: 1.15, INT8: 1.45}
"""How much faster than the plain convolution a kernel must be. Rounding has to earn its error, and
a wide margin keeps chance from deciding between two results."""
RACE_WORK, RACE_ROUNDS = 64 * 96, 8
"""The width times the side of the layer that is timed, and how often that is."""
WIDEST_RACE = 128


class KernelChoice:
    def __init__(self, prior: Prior, settings: EngineSettings) -> None:
        widths = (len(p) for p in prior.parameters() if p.ndim == 4 and INT8.serves(p))
        self._width = next(widths, 0)
        automatic = settings.precision == "auto" and _has_vectorised_int8()
        rounds = (automatic or settings.precision == "int8") and prior.roundable
        wanted = {WINOGRAD: settings.winograd, INT8: rounds and not prior.latent}
        self._allowed = {
            (kernel, gradient)
            for kernel in wanted
            for gradient in (False, kernel.differentiable)
            if wanted[kernel] and self._width
        }
        self._forced = INT8 if settings.precision == "int8" else None

    def kernel(
        self, call_pixels: int, image_pixels: int, steps: int, dtype: torch.dtype, gradient: bool
    ) -> Kernel | None:
        """None stands for PyTorch's own convolution."""
        rivals = tuple(k for k in HANDICAPS if (k, gradient) in self._allowed and dtype in k.dtypes)
        if self._forced in rivals:
            return self._forced
        work = image_pixels * self._width**2 * max(1, steps / FEW_STEPS)
        if not rivals or call_pixels * self._width < LEAST_CALL or work < LEAST_IMAGE:
            return None
        seconds = race(rivals, min(self._width, WIDEST_RACE), dtype, torch.get_num_threads())
        return min(seconds, key=lambda k: seconds[k] * (HANDICAPS[k] if k else 1))

    def forbid(self, speedup: str) -> None:
        self._allowed = {use for use in self._allowed if speedup_name(*use) != speedup}


def speedup_name(kernel: Kernel, gradient: bool) -> str:
    """A network may take a kernel and still fail in the backward pass, so each is checked alone."""
    return f"{kernel.name}_gradients" if gradient else kernel.name


def _has_vectorised_int8() -> bool:
    """Elsewhere oneDNN may fall back on plain loops, which would take seconds to lose a race."""
    return torch.backends.cpu.get_cpu_capability().startswith("AVX")


@cache
def race(
    rivals: tuple[Kernel, ...], width: int, dtype: torch.dtype, threads: int
) -> dict[Kernel | None, float]:
    """Seconds for an activation and a convolution, which are infinite for a kernel that cannot run.

    They are this thread's own, so that other programs on the machine disturb them little.
    """
    generator, side = torch.Generator().manual_seed(0), RACE_WORK // width
    x, weight = (
        torch.randn(shape, generator=generator).to(dtype, memory_format=torch.channels_last)
        for shape in ((1, width, side, side), (width, width, 3, 3))
    )

    def layer(x: Tensor, weight: Tensor) -> tuple[Tensor]:
        return (F.conv2d(F.silu(x), weight, padding=1),)

    least: dict[Kernel | None, float] = dict.fromkeys((*rivals, None), math.inf)
    calls = {kernel: routed(layer, kernel, any_size=True) for kernel in least}
    # In turns, since a process's first calls also pay for growing its heap.
    for _ in range(RACE_ROUNDS):
        for kernel, call in list(calls.items()):
            started = time.thread_time()
            try:
                call(x, weight)
                least[kernel] = min(least[kernel], time.thread_time() - started)
            except Exception as error:  # A library, a compiler or its cache can raise anything.
                if kernel is None:
                    raise
                log.warning(
                    "Going on without %s, since it failed: %s", kernel.name, first_line(error)
                )
                least[kernel] = math.inf
                del calls[kernel]
    return least

"""Which kernel serves a call. It is timed on the machine, and does not depend on the batch."""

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
from restore.priors import Prior

LEAST_CALL = 64 * 64**2
"""Pixels times the network's width. In a smaller call, few layers suit any kernel."""
LEAST_RUN = 4 * 64**2 * 192**2
"""Pixels of all calls for one image, times the square of the width. Less does not repay loading
the kernels, the race and the check."""
HANDICAPS = {WINOGRAD: 1.15, INT8: 1.45}
"""How much faster than the plain convolution a kernel must be. Rounding has to earn its error, and
a wide margin keeps chance from deciding between two results."""
RACE_WORK, RACE_ROUNDS = 64 * 96, 3
"""The width times the side of the layer that is timed, and how often that is."""
WIDEST_RACE = 128


class KernelChoice:
    def __init__(self, prior: Prior, settings: EngineSettings) -> None:
        widths = (len(p) for p in prior.parameters() if p.ndim == 4 and INT8.serves(p))
        self._width = next(widths, 0)
        automatic = settings.precision == "auto" and _has_vectorised_int8()
        rounds = (automatic or settings.precision == "int8") and prior.roundable
        wanted = {WINOGRAD: settings.winograd, INT8: rounds and not prior.latent}
        self._allowed = [kernel for kernel in wanted if wanted[kernel] and self._width]
        self._forced = INT8 if settings.precision == "int8" else None

    def kernel(
        self, call_pixels: int, run_pixels: int, dtype: torch.dtype, gradient: bool
    ) -> Kernel | None:
        """None stands for PyTorch's own convolution."""
        allowed = [kernel for kernel in self._allowed if kernel.differentiable or not gradient]
        if self._forced in allowed:
            return self._forced
        if call_pixels * self._width < LEAST_CALL or run_pixels * self._width**2 < LEAST_RUN:
            return None
        rivals = tuple(k for k in allowed if k is INT8 or dtype == torch.float32)
        if not rivals:
            return None
        seconds = race(rivals, min(self._width, WIDEST_RACE), dtype, torch.get_num_threads())
        return min(seconds, key=lambda k: seconds[k] * (HANDICAPS[k] if k else 1))

    def forbid(self, name: str) -> None:
        self._allowed = [kernel for kernel in self._allowed if kernel.name != name]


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

    def once(kernel: Kernel | None) -> float:
        started = time.thread_time()
        try:
            routed(layer, kernel, any_size=True)(x, weight)
        except (RuntimeError, AttributeError, ImportError):  # Not every installation has them.
            return math.inf
        return time.thread_time() - started

    entrants = (None, *rivals)
    rounds = [[once(kernel) for kernel in entrants] for _ in range(RACE_ROUNDS)]
    return dict(zip(entrants, map(min, *rounds), strict=True))

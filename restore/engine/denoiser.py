"""A prior as an engine runs it, in the plain way."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from restore.engine.devices import CPU, clock
from restore.engine.memory import peak_megabytes
from restore.engine.placement import place
from restore.engine.trust import Call, Outputs, evaluate
from restore.priors import Prediction, Prior


@dataclass(frozen=True)
class Method:
    """One of a prior's methods, at one scale and with its whole-number arguments filled in."""

    name: str
    scale: int
    numbers: tuple[int | None, ...]
    """An entry for each argument, which is None for a tensor."""

    def of(self, prior: Prior) -> Call:
        member, numbers = prior.at_scale(self.scale), self.numbers
        function = member if self.name == "forward" else getattr(member, self.name)

        def call(*tensors: Tensor) -> Outputs:
            given = iter(tensors)
            return function(*[next(given) if n is None else n for n in numbers])

        return call if any(n is not None for n in numbers) else function


class PlainDenoiser:
    """Calls its own copy of `prior`. A subclass changes how in `compute`."""

    def __init__(
        self,
        prior: Prior,
        device: torch.device = CPU,
        dtype: torch.dtype = torch.float32,
        layout: torch.memory_format = torch.contiguous_format,
    ) -> None:
        self.prior, self.device, self.dtype = place(prior, device, dtype, layout), device, dtype
        self.scales = prior.scales
        self.warmup_seconds = 0.0
        self.kernels: set[str] = set()
        """The kernels, other than PyTorch's usual ones, that have served the present run."""
        self.dropped: dict[str, str] = {}
        """Each speed-up that was given up, with the reason."""
        self.in_doubt = False
        """Whether one of those had already served a call of the present run."""
        self.peaks: dict[int, float] = {}
        """Peak memory so far, noted the first time that sampling leaves each scale."""
        self._scale: int | None = None

    def __call__(self, noisy: Tensor, rho: float, scale: int) -> Prediction:
        level = noisy.new_full((1,), rho)
        return Prediction(*self.call("forward", noisy, level, scale=scale, rho=rho))

    def call(
        self, method: str, *arguments: Tensor | int, scale: int = 1, rho: float | None = None
    ) -> Outputs:
        """Any method of the prior that returns a tuple of tensors.

        The first tensor in and the first out are images. `rho`, where it is known, is their noise.
        """
        if self._scale is not None and scale < self._scale and self._scale not in self.peaks:
            self.peaks[self._scale] = peak_megabytes(self.device)
        self._scale = scale
        numbers = tuple(None if isinstance(each, Tensor) else each for each in arguments)
        tensors = [each for each in arguments if isinstance(each, Tensor)]
        return self.compute(Method(method, scale, numbers), tensors, rho)

    def compute(self, method: Method, tensors: Sequence[Tensor], rho: float | None) -> Outputs:
        return method.of(self.prior)(*tensors)

    def warm_up(self, noisy: Tensor, rho: float, scale: int) -> None:
        """Make one call, and its backward pass if `noisy` needs a gradient, all as warm-up."""
        started, warm = clock(self.device), self.warmup_seconds
        evaluate(lambda x: self(x, rho, scale), [noisy])
        self.warmup_seconds = warm + clock(self.device) - started

    def start_run(self, shape: tuple[int, ...], batches_left: int, steps: int = 1) -> None:
        """`batches_left` counts the runs like this one that are planned, itself included.

        `steps` is about how many the sampler will take.
        """
        self.in_doubt, self._scale = False, None
        self.kernels.clear()

    def release(self) -> None:
        """Give back the memory that is held between calls."""
        self.peaks.clear()

"""What the sampler learns of an operator by trying its data step. It never asks what kind it is."""

import math
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from restore.maths.filling import fill_smoothly
from restore.maths.scaling import block_mean
from restore.networks.turbo import USUAL_NOISE
from restore.operators import Operator
from restore.solvers.batched import dot, ratio
from restore.solvers.conjugate_gradient import Map, Weight

PROBE_WEIGHT = 0.02
PROBE_ITERATIONS = 3
UNPRECONDITIONED = 3
"""A nonlinear solve has no preconditioner, so it gets this many times the iterations."""
USUAL_DETAIL = 0.1
"""About the standard deviation of a photo's fine detail."""
BANDS = (1, 2, 4, 8)


class Fittable(Protocol):
    start: Tensor
    """The first estimate."""
    coverage: Tensor
    """For each pixel, how much of a change in brightness the measurement would notice."""
    traits: Tensor
    """For each image, the numbers from which the steps are planned."""

    def fit(self, estimate: Tensor, weight: Tensor) -> Tensor: ...

    def unpinned(self, noise: Tensor) -> Tensor: ...


class Probing(NamedTuple):
    """What a data step pins of a flat image and of the probe, and all that this depends on."""

    kind: type[Operator]
    sigma: float
    response: Tensor
    """A^T A applied to the probe. Linear operators that agree on noise agree on everything."""
    flat: Tensor
    pinned: Tensor


class Problem:
    """A batch's operator and measurement. `probe` is white noise of the images' shape.

    An `earlier` problem's probing is used again if its operator proves to be the same.

    Weights and noise are counted as if the operator's largest gain were 1.
    """

    def __init__(
        self,
        operator: Operator,
        y: Tensor,
        noise_sigma: float,
        probe: Tensor,
        iterations: int,
        earlier: Probing | None = None,
    ) -> None:
        self.operator, self.y = operator, y
        self.iterations = iterations * (1 if operator.linear else UNPRECONDITIONED)
        self.sigma = math.hypot(noise_sigma, operator.own_noise)
        self._guess = operator.lift(y)
        value, push, pull = operator.linearize(self._guess)
        # A nonlinear operator's guess may have any scale, or be no picture at all.
        if operator.linear and not operator.guess_is_given:
            self._guess = self._guess * ratio(dot(y, value), dot(value, value))
        measured = pull(push(1 + probe))
        power = ratio(dot(measured, measured), dot(measured, 1 + probe))
        self._power = torch.where(power > 0, power, 1)

        if earlier is None or not self._repeats(earlier, measured):
            left_alone = self._left_alone(PROBE_WEIGHT * self._power)
            flat, pinned = (x - left_alone(x) for x in (torch.ones_like(probe), probe))
            earlier = Probing(type(operator), self.sigma, measured, flat, pinned)
        self.probing, flat = earlier, earlier.flat
        self.start = self._guess
        if not operator.guess_is_given:
            self.start = fill_smoothly(self._guess, (2 * flat).clamp(0, 1))
        self.coverage = flat.mean(dim=1, keepdim=True).clamp(0, 1)
        self.traits = self._traits(probe, earlier.pinned)

    def fit(self, estimate: Tensor, weight: Tensor) -> Tensor:
        return self.operator.data_step(
            self.y, estimate, weight * self._power, self.sigma, self.iterations
        )

    def unpinned(self, noise: Tensor) -> Tensor:
        """The part of white noise for which the measurement leaves room."""
        return self._left_alone((self.sigma / USUAL_DETAIL) ** 2)(noise)

    def _repeats(self, earlier: Probing, response: Tensor) -> bool:
        return (
            self.operator.linear
            and (earlier.kind, earlier.sigma) == (type(self.operator), self.sigma)
            and earlier.response.equal(response)
        )

    def _left_alone(self, weight: Weight) -> Map:
        """From a change to the image to the part of it that a data step does not undo."""

        def step(y: Tensor, x: Tensor) -> Tensor:
            return self.operator.data_step(y, x, weight, self.sigma, PROBE_ITERATIONS)

        if self.operator.linear:
            return lambda change: step(torch.zeros_like(self.y), change)
        usual = step(self.y, self._guess)
        return lambda change: (
            (step(self.y, self._guess + USUAL_DETAIL * change) - usual) / USUAL_DETAIL
        )

    def _traits(self, probe: Tensor, pinned: Tensor) -> Tensor:
        def share(of: Tensor, whole: Tensor) -> Tensor:
            return ratio(dot(of, whole), dot(whole, whole)).clamp(0, 1)

        bands = [share(block_mean(pinned, side), block_mean(probe, side)) for side in BANDS]
        colour = share(pinned, probe - probe.mean(dim=1, keepdim=True)) - bands[0]
        softness = bands[0] - ratio(dot(pinned, pinned), dot(probe, probe)).clamp(0, 1)
        noise = (self.sigma / USUAL_NOISE * self._power.rsqrt()).log().clamp(-3.5, 3.5)
        plain = bands[0] ** 3
        hidden = 1 - self.coverage.mean(dim=(2, 3), keepdim=True)
        shares = [2 * band.sqrt() - 1 for band in bands]
        traits = [noise, plain, noise * plain, *shares, 4 * colour, 4 * softness, 2 * hidden]
        return torch.cat(traits, dim=1).flatten(1)

"""Operators: the map A from a batch of images to their noiseless measurements."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from restore.errors import require
from restore.maths.colour import RGB, with_channels
from restore.maths.scaling import Size, block_sum, enlarge, reduced_size, size_of
from restore.operators.derivatives import linearize
from restore.solvers.batched import norm, ratio
from restore.solvers.conjugate_gradient import (
    Linearization,
    Map,
    Weight,
    conjugate_gradient,
    nonlinear_conjugate_gradient,
    unchanged,
)
from restore.solvers.lanczos import lanczos

SOLVE_ITERATIONS = 20
SOLVE_TOLERANCE = 1e-2


@dataclass(frozen=True)
class Draw:
    """What it takes to make a batch's operator: the size, and a random stream for each image."""

    size: Size
    rngs: Sequence[np.random.Generator]
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    dtype: torch.dtype = torch.float32
    channels: int = RGB

    def each(
        self, make: Callable[[np.random.Generator], np.ndarray], seed: int | None = None
    ) -> Tensor:
        """Stack one array for each image; with a `seed`, one that they all share."""
        rngs = self.rngs if seed is None else [np.random.default_rng(seed)]
        return self.tensor(np.stack([make(rng) for rng in rngs]))

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, dtype=self.dtype, device=self.device)

    def zeros(self) -> Tensor:
        return torch.zeros(
            len(self.rngs), self.channels, *self.size, dtype=self.dtype, device=self.device
        )


class Operator:
    """A subclass defines `__call__`; the rest has defaults that it may replace by faster ones."""

    linear: ClassVar[bool] = False
    pointwise: ClassVar[bool] = False
    """Whether each entry of A(x) depends on that entry of x alone."""
    own_noise = 0.0
    """The standard deviation of the error that its own rounding adds to a measurement."""
    channels: int | None = None
    """Of the images that it takes. None is any number, which leaves the choice to the prior."""
    guess_is_given = False
    """Whether `lift` ignores y, and returns a guess that was made by someone who knew more."""

    def __init__(self, size: Size) -> None:
        self.size = size

    def __call__(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def gives_pictures(self) -> bool:
        """Whether a measurement is worth looking at. If not, the first guess is shown for it."""
        return True

    def lift(self, y: Tensor) -> Tensor:
        """A first guess at the image: y brought to its size and range."""
        y = with_channels(y, self.channels or RGB)
        return y if size_of(y) == self.size else F.interpolate(y, self.size, mode="bicubic")

    def linearize(self, x: Tensor) -> Linearization:
        return linearize(self, x)

    def descent(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """The residual r = y - A(x), and minus the gradient of |r|^2 / 2."""
        value, _, pull = self.linearize(x)
        residual = y - value
        return residual, pull(residual)

    def conjugate_steps(
        self, y: Tensor, estimate: Tensor, weight: float, iterations: int
    ) -> Tensor:
        """Steps toward `proximal`'s minimum, with no preconditioner (SubDAPS's Algorithm 4).

        Fletcher-Reeves directions, with the step that is exact for the linearised operator (Eq. 22).
        For a linear operator those are the iterates of plain conjugate gradients. A subclass may
        compute the same iterates in fewer dimensions.
        """
        if not self.linear:
            return nonlinear_conjugate_gradient(self.linearize, y, estimate, weight, iterations)
        gradient = self.descent(estimate, y)[1]
        return estimate + conjugate_gradient(self.as_linear().normal, weight, gradient, iterations)

    def proximal(self, y: Tensor, estimate: Tensor, weight: Weight, iterations: int) -> Tensor:
        """The x that minimises |y - A(x)|^2 + weight |x - estimate|^2."""
        return nonlinear_conjugate_gradient(self.linearize, y, estimate, weight, iterations)

    def data_step(
        self, y: Tensor, estimate: Tensor, weight: Weight, noise_sigma: float, iterations: int
    ) -> Tensor:
        """The mean of x given y, if x is `estimate` plus noise of variance noise_sigma^2 / weight.

        For a linear operator that is the proximal step, which stands in for it elsewhere.
        """
        return self.proximal(y, estimate, weight, iterations)

    def as_linear(self) -> LinearOperator:
        require(self.linear, "This step needs a linear operator.")
        return cast(LinearOperator, self)

    def at_scale(self, scale: int) -> Operator:
        """A(U x), for images `scale` times smaller."""
        return self if scale == 1 else compose(Enlarge(self.size, scale), self)

    def then(self, following: Operator) -> Operator:
        """`following(self(x))`. A subclass may know a better solve for the pair."""
        return compose(self, following)


class LinearOperator(Operator):
    """A subclass also defines `adjoint`."""

    linear = True
    _squared_norms: list[float] | None = None

    def adjoint(self, y: Tensor) -> Tensor:
        raise NotImplementedError

    def normal(self, x: Tensor) -> Tensor:
        return self.adjoint(self(x))

    def linearize(self, x: Tensor) -> Linearization:
        return Linearization(self(x), self, self.adjoint)

    def solve(
        self,
        r: Tensor,
        c: Weight,
        iterations: int = SOLVE_ITERATIONS,
        tolerance: float = SOLVE_TOLERANCE,
    ) -> Tensor:
        """A^T (A A^T + c I)^-1 r. Closed forms ignore `iterations` and `tolerance`."""
        precondition = self.preconditioner(c)
        return conjugate_gradient(
            self.normal, c, self.adjoint(r), iterations, tolerance, precondition
        )

    def proximal(self, y: Tensor, estimate: Tensor, weight: Weight, iterations: int) -> Tensor:
        return estimate + self.solve(y - self(estimate), weight, iterations)

    def spectral(self, function: Map, x: Tensor, iterations: int) -> Tensor:
        """function(A^T A) x. `function` maps eigenvalues, in a tensor of four axes, one by one."""
        return lanczos(self.normal, function, x, iterations)

    def preconditioner(self, c: Weight) -> Map:
        """A cheap stand-in for (A^T A + c I)^-1."""
        return unchanged

    def squared_norms(self, like: Tensor, least: float = 1e-6) -> list[float]:
        """For each image, a little more than the largest eigenvalue of A^T A, by power iteration."""
        if self._squared_norms is None:
            start = torch.randn(like.shape[1:], generator=torch.Generator().manual_seed(0))
            x = (start + 1).to(like).expand_as(like)
            for _ in range(30):
                x = self.normal(ratio(x, norm(x)))
            # Rounded up to a coarse grid, so that images with like operators share one value.
            exponents = (norm(x).flatten().clamp(min=least).log() / math.log(1.02) + 1.5).ceil()
            self._squared_norms = [1.02**exponent for exponent in exponents.tolist()]
        return self._squared_norms


class Enlarge(LinearOperator):
    """The paper's U, up to `full_size`."""

    def __init__(self, full_size: Size, scale: int) -> None:
        super().__init__(reduced_size(full_size, scale))
        self.full_size, self.scale = full_size, scale

    def __call__(self, x: Tensor) -> Tensor:
        return enlarge(x, self.scale, self.full_size)

    def adjoint(self, y: Tensor) -> Tensor:
        return block_sum(y, self.scale)


class Chain(Operator):
    """`second(first(x))`."""

    def __init__(self, first: Operator, second: Operator) -> None:
        super().__init__(first.size)
        self.first, self.second, self.channels = first, second, first.channels
        self.guess_is_given = first.guess_is_given or second.guess_is_given

    def __call__(self, x: Tensor) -> Tensor:
        return self.second(self.first(x))

    def gives_pictures(self) -> bool:
        return self.first.gives_pictures() and self.second.gives_pictures()

    def lift(self, y: Tensor) -> Tensor:
        guess = self.first.lift(self.second.lift(y))
        return with_channels(guess, self.channels or guess.shape[1])

    def linearize(self, x: Tensor) -> Linearization:
        inner = self.first.linearize(x)
        outer = self.second.linearize(inner.value)
        return Linearization(
            outer.value, lambda d: outer.push(inner.push(d)), lambda r: inner.pull(outer.pull(r))
        )


class LinearChain(Chain, LinearOperator):
    first: LinearOperator
    second: LinearOperator

    def adjoint(self, y: Tensor) -> Tensor:
        return self.first.adjoint(self.second.adjoint(y))

    def normal(self, x: Tensor) -> Tensor:
        return self.first.adjoint(self.second.normal(self.first(x)))

    def preconditioner(self, c: Weight) -> Map:
        """A mask hardly changes which frequencies are measured, so the other part's serves."""
        if self.second.pointwise:
            return self.first.preconditioner(c)
        return self.second.preconditioner(c) if self.first.pointwise else unchanged


def compose(first: Operator, second: Operator) -> Operator:
    return (LinearChain if first.linear and second.linear else Chain)(first, second)


Degradation = Callable[[Draw], Operator]
"""What a file of conf/operator stands for: the way to make any batch's operator."""


def chain(draw: Draw, parts: Sequence[Degradation]) -> Operator:
    """Apply the `parts` in order."""
    require(parts, "A chain of operators needs at least one part.")
    operator = parts[0](draw)
    for part in parts[1:]:
        measured = operator(replace(draw, channels=operator.channels or draw.channels).zeros())
        following = replace(draw, size=size_of(measured), channels=measured.shape[1])
        operator = compose(operator, part(following))
    return operator

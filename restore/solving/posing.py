"""From a user's measurement and forward model to the problem that a sampler sees."""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from restore.errors import RestoreError, first_line, require
from restore.maths.ranges import PixelRange
from restore.operators import Draw, Operator, from_function
from restore.operators.custom import as_planes, is_linear, probes, require_gradient
from restore.priors.custom import is_from_deepinv
from restore.solvers.conjugate_gradient import Map

USUAL_GAINS = (0.1, 1.5)
"""The samplers' step sizes and their least noise suit operators whose largest gain is in here."""

Shape = tuple[int, int, int]


class Problem(NamedTuple):
    operator: Operator
    y: Tensor
    noise_sigma: float


def as_tensor(y: Any) -> Tensor:
    """Several measurements of one batch, as stacked physics give them, are joined."""
    if is_from_deepinv(y) and not isinstance(y, Tensor):
        return torch.cat([as_planes(part).flatten(1) for part in y], dim=1)
    if isinstance(y, np.ndarray):
        return torch.from_numpy(y.copy())
    require(isinstance(y, Tensor), f"A measurement is a tensor or an array, not a {type(y)}.")
    return y


def pose(y: Tensor, forward: Any, shape: Shape, noise_sigma: float, pixels: PixelRange) -> Problem:
    """The same problem for images in [-1,1], with real measurements of shape (B,c,h,w)."""
    require(
        callable(forward),
        f"forward is a function, an Operator or a deepinv physics, not a {type(forward).__name__}.",
    )
    require(y.numel() and y.isfinite().all(), "y is empty, or has values that are not finite.")
    function, y = _batched(_noiseless(forward), y, shape)
    draw = Draw(shape[1:], [np.random.default_rng(0)] * len(y), y.device, channels=shape[0])
    zeros = draw.zeros()
    _require_separate(function, zeros)
    sample = function(zeros)
    require(
        sample.is_complex() == y.is_complex(),
        f"forward gives {sample.dtype} and y is {y.dtype}. Both must be complex, or both real.",
    )
    planes = as_planes(y).float()
    if isinstance(forward, Operator) and pixels == PixelRange() and planes.shape == y.shape:
        return Problem(_own(forward, zeros), planes, noise_sigma)

    def measure(x: Tensor) -> Tensor:
        return as_planes(function(pixels.from_signed(x))).float()

    offset, unit = measure(zeros), pixels.half_width
    linear = is_linear(lambda x: measure(x) - offset, zeros)
    if not linear:  # So that a measurement which is a picture arrives in [-1,1].
        offset = torch.full_like(offset, pixels.middle)

    def operator(unit: float) -> Operator:
        return from_function(draw, lambda x: (measure(x) - offset) / unit, linear)

    if linear:
        gain = math.sqrt(max(operator(unit).as_linear().squared_norms(zeros, least=1e-30)))
        unit *= 1 if USUAL_GAINS[0] <= gain <= USUAL_GAINS[1] else gain
    return Problem(operator(unit), (planes - offset) / unit, noise_sigma / unit)


def _noiseless(forward: Any) -> Map:
    """Calling a deepinv physics would add its noise."""
    if is_from_deepinv(forward) and hasattr(forward, "A"):
        return lambda x: as_tensor(forward.sensor(forward.A(x)))
    return forward


def _batched(forward: Callable[[Tensor], Any], y: Tensor, shape: Shape) -> tuple[Map, Tensor]:
    """The function and `y`, both with a batch axis. Images go in as float32, or else as float64."""
    counts = dict.fromkeys((1, len(y) if y.ndim > 1 else 1))
    precise = y.dtype in (torch.float64, torch.complex128)
    found, cause = "", None
    for dtype in (torch.float32, torch.float64)[: 1 + precise]:

        def function(x: Tensor, dtype: torch.dtype = dtype) -> Tensor:
            return forward(x.to(dtype, copy=True))  # It may write to its input.

        for count in counts:
            try:
                value = function(torch.zeros(count, *shape, device=y.device))
            except (RuntimeError, ValueError, IndexError) as error:
                found, cause = found or f"fails: {first_line(error)}", cause or error
                continue
            require(isinstance(value, Tensor), "forward must return a tensor.")
            if value.shape == y.shape and y.shape[:1] == (count,):
                return function, y
            if value.shape == (1, *y.shape) and count == 1:
                return function, y[None]
            if value.shape == y.shape and y.ndim < 2:  # As from `matrix @ x.flatten()`.
                return lambda x: function(x)[None], y[None]
            found = found or f"gives shape {tuple(value.shape)}"
    raise RestoreError(
        f"y has shape {tuple(y.shape)}, but for images of shape {(1, *shape)} forward {found}. "
        "Check `shape`, and that forward takes a batch."
    ) from cause


def _require_separate(function: Map, zeros: Tensor) -> None:
    """Changing the first image must leave the others' measurements, and changing none, all."""
    a, b = (probe.abs() for probe in probes(zeros))
    value = function(a)

    def same(other: Tensor, start: int) -> bool:
        error = as_planes(other)[start:].float() - as_planes(value)[start:].float()
        return not error.norm() > 1e-4 * as_planes(value).float().norm()

    require(
        same(function(a), 0),
        "forward gives another result at each call. Leave the noise out, and fix its random parts.",
    )
    require(
        same(function(torch.cat([b[:1], a[1:]])), 1),
        "forward mixes the images of a batch. It must measure each along the first axis on its own.",
    )


def _own(operator: Operator, zeros: Tensor) -> Operator:
    """An `Operator` keeps its own first guess and solves."""
    channels, size = zeros.shape[1], tuple(zeros.shape[2:])
    require(
        operator.channels in (None, channels) and tuple(operator.size) == size,
        f"The operator was made for other images than those of shape {(channels, *size)}.",
    )
    if type(operator).linearize is Operator.linearize:
        require_gradient(operator, zeros)
    operator = copy.copy(operator)
    operator.channels = channels
    return operator

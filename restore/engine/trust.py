"""Comparing a faster way of calling a network with the plain way."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from restore.maths.scaling import size_of

Outputs = tuple[Any, ...]
"""Tensors, any of which may be None."""
Call = Callable[..., Outputs]

ALLOWANCE = 3
"""For gradients and inner features, which rounding disturbs this many times more than images."""


class DisagreementError(Exception):
    """A faster way gave another answer than the plain one."""


def evaluate(call: Call, inputs: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
    """The call's outputs, and a gradient for each input that requires one."""
    leaves = [x.detach().clone().requires_grad_(x.requires_grad) for x in inputs]
    sources = [x for x in leaves if x.requires_grad]
    with torch.set_grad_enabled(bool(sources)):
        outputs = [output for output in call(*leaves) if output is not None]
    if not sources:
        return outputs, []
    # Signs without a pattern, which are the same on every device.
    signs = torch.randint(2, outputs[0].shape, generator=torch.Generator().manual_seed(0)) * 2 - 1
    gradients = torch.autograd.grad(
        outputs[0], sources, signs.to(outputs[0]), materialize_grads=True
    )
    return [output.detach() for output in outputs], list(gradients)


def compare(
    fast: Call,
    plain: Call,
    inputs: Sequence[Tensor],
    tolerance: float,
    device: torch.device,
    of_change: float | None = None,
) -> None:
    """Raise unless `fast` agrees with `plain`, which runs on `device`.

    A denoiser subtracts nearly all of a very noisy input, so an error is measured against what
    went in, where that is larger than what should come out. It hardly changes a clean input,
    so `of_change` also bounds the error as a share of that change.
    """
    copies = [x.detach().to(device).requires_grad_(x.requires_grad) for x in inputs]
    expected, expected_gradients = evaluate(plain, copies)
    found, gradients = evaluate(fast, inputs)
    require_close(found, expected, tolerance, _rms(inputs[0]))
    require_close(gradients, expected_gradients, ALLOWANCE * tolerance, 1, "gradient")
    if of_change and (before := copies[0].detach()).shape == expected[0].shape:
        changes = ([images[0].to(before) - before] for images in (found, expected))
        require_close(next(changes), next(changes), of_change, what="change to the image")


def require_close(
    found: Outputs | list[Tensor],
    expected: Outputs | list[Tensor],
    tolerance: float,
    least_size: float = 0,
    what: str = "output",
) -> None:
    for ours, plain in zip(found, expected, strict=True):
        # Where the plain network fails too, the sampler has diverged, and the engine will say so.
        if plain is None or not math.isfinite(size := _rms(plain)):
            continue
        error = _rms(ours.to(plain) - plain) / max(size, least_size, 1e-12)
        if not error <= tolerance * (ALLOWANCE if ours.dtype == torch.bfloat16 else 1):
            amount = f"{error:.1%} off the plain network's" if error < math.inf else "not finite"
            raise DisagreementError(f"its {what} was {amount}")


def excerpt(inputs: Sequence[Tensor], side: int) -> list[Tensor]:
    """The first image's corner of `side` pixels, with the same part of any smaller maps."""
    images, full = len(inputs[0]), size_of(inputs[0]) if inputs[0].ndim == 4 else (0, 0)

    def part(x: Tensor) -> Tensor:
        x = x[:1] if x.ndim and len(x) == images else x
        for dim, length in zip((2, 3), full, strict=True):
            if x.ndim == 4 and length > side:
                stride = 2.0 ** round(math.log2(length / x.shape[dim]))
                x = x.narrow(dim, 0, min(x.shape[dim], math.ceil(side / stride)))
        return x

    return [part(x.detach()).requires_grad_(x.requires_grad) for x in inputs]


def _rms(x: Tensor) -> float:
    return float(x.detach().float().square().mean().sqrt())

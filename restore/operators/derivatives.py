"""Products with the Jacobian of any function that autograd accepts."""

import torch
from torch import Tensor

from restore.solvers.batched import dot, norm, ratio
from restore.solvers.conjugate_gradient import Linearization, Map

DIFFERENCE_STEP = 1e-3
"""For each pixel, on average."""


def linearize(function: Map, x: Tensor) -> Linearization:
    """By `torch.func`, which is fastest, unless the function leaves PyTorch or has its own backward."""
    try:
        value, pull = torch.func.vjp(function, x)[:2]
    except RuntimeError:
        return by_autograd(function, x)

    def push(direction: Tensor) -> Tensor:
        try:
            return torch.func.jvp(function, (x,), (direction,))[1]
        except RuntimeError:
            return by_autograd(function, x).push(direction)

    return Linearization(value, push, lambda r: pull(r)[0])


def by_autograd(function: Map, x: Tensor) -> Linearization:
    """Needs nothing but a backward pass. A function that has none gets a Jacobian of zero."""
    with torch.enable_grad():
        leaf = x.detach().requires_grad_()
        value = function(leaf.clone())

    def pull(r: Tensor) -> Tensor:
        return _gradient(value, leaf, r, differentiable=r.requires_grad and torch.is_grad_enabled())

    def push(direction: Tensor) -> Tensor:
        """`pull` is linear, so its own backward pass is the product, if it has a whole one."""
        with torch.enable_grad():
            probe = torch.randn(value.shape, generator=torch.Generator().manual_seed(0))
            probe = probe.to(value).requires_grad_()
            try:
                pulled = pull(probe)
                pushed = _gradient(pulled, probe, direction)
            except RuntimeError:
                return _difference(function, x, direction)
        mismatch = dot(pushed, probe.detach()) - dot(direction, pulled.detach())
        whole = mismatch.abs() <= 1e-3 * norm(pushed)
        return pushed if whole.all() else _difference(function, x, direction)

    return Linearization(value.detach(), push, pull)


def _gradient(output: Tensor, leaf: Tensor, r: Tensor, differentiable: bool = False) -> Tensor:
    if not output.requires_grad:
        return torch.zeros_like(leaf)
    return torch.autograd.grad(
        output, leaf, r, retain_graph=True, create_graph=differentiable, materialize_grads=True
    )[0]


def _difference(function: Map, x: Tensor, direction: Tensor) -> Tensor:
    length = norm(direction) / (DIFFERENCE_STEP * x[0].numel() ** 0.5)
    step = ratio(direction, length)
    return (function(x + step) - function(x - step)) * (length / 2)

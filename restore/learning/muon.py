"""Muon (Jordan et al., 2024) for convolutions, with Adam for all other parameters.

PyTorch's own Muon takes matrices only, and Lightning's automatic loop takes one optimiser.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from restore.engine.devices import has_native_bfloat16
from restore.solvers.adam import Adam

ADAM = Adam(betas=(0.9, 0.99))
MOMENTUM = 0.95
MUON_RATE_RATIO = 3.0
"""An orthogonal update has much smaller entries than Adam's, so it takes a larger rate."""
MIN_CHANNELS = 16
"""The layers that touch pixels are narrower than this, and do better with Adam."""


def orthogonalize(matrices: Tensor) -> Tensor:
    """Bring the singular values of each matrix in a batch near 1, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    x = matrices * (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12).reciprocal()
    x = x.bfloat16() if has_native_bfloat16(x.device) else x
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x


class Muon(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                kernels = defaultdict(list)
                for parameter in group["params"]:
                    if parameter.ndim == 4 and min(parameter.shape[:2]) >= MIN_CHANNELS:
                        kernels[parameter.shape].append(parameter)
                    else:
                        direction = ADAM.direction(parameter.grad, self.state[parameter])
                        parameter.sub_(direction, alpha=group["lr"])
                for same_shape in kernels.values():
                    self._muon(same_shape, group["lr"] * MUON_RATE_RATIO, group["weight_decay"])
        return loss

    def _look_ahead(self, kernel: Any) -> Tensor:
        """Nesterov's momentum."""
        state = self.state[kernel]
        if not state:
            state["momentum"] = torch.zeros_like(kernel)
        return kernel.grad.lerp(state["momentum"].lerp_(kernel.grad, 1 - MOMENTUM), MOMENTUM)

    def _muon(self, kernels: list[Any], rate: float, weight_decay: float) -> None:
        ahead = [self._look_ahead(kernel) for kernel in kernels]
        updates = orthogonalize(torch.stack([a.permute(0, 2, 3, 1).flatten(1) for a in ahead]))
        size = rate * max(1, updates.shape[1] / updates.shape[2]) ** 0.5
        for kernel, update in zip(kernels, updates, strict=True):
            weights = kernel.mul_(1 - rate * weight_decay).permute(0, 2, 3, 1)
            weights.sub_(update.reshape(weights.shape), alpha=size)

"""Copying a prior to a device."""

import copy

import torch
from torch import Tensor, nn

from restore.engine.host import usual_defaults
from restore.priors import Prior


@usual_defaults()
def place(
    prior: Prior,
    device: torch.device,
    dtype: torch.dtype = torch.float32,
    layout: torch.memory_format = torch.contiguous_format,
) -> Prior:
    """A frozen copy with its denoising weights in `dtype`. It shares those that need no change."""

    def moved(tensor: Tensor, dtype: torch.dtype, layout: torch.memory_format) -> Tensor:
        return tensor.detach().to(
            device,
            dtype if tensor.is_floating_point() else tensor.dtype,
            copy=tensor.is_inference(),  # Autograd refuses those.
            memory_format=layout if tensor.ndim == 4 else torch.contiguous_format,
        )

    roundable = set(map(id, prior.denoising_parameters()))
    copies = {id(b): moved(b, torch.float32, torch.contiguous_format) for b in prior.buffers()}
    for parameter in prior.parameters():
        values = moved(parameter, dtype if id(parameter) in roundable else torch.float32, layout)
        copies[id(parameter)] = nn.Parameter(values, requires_grad=False)
    return copy.deepcopy(prior, copies).eval()

"""Any function of a symmetric matrix times a vector, from products with the matrix alone."""

import torch
from torch import Tensor

from restore.solvers.batched import dot, norm, ratio
from restore.solvers.conjugate_gradient import Map


def lanczos(matrix: Map, function: Map, x: Tensor, iterations: int) -> Tensor:
    """function(matrix) x, where `function` maps a (B,1,1,n) tensor of eigenvalues entry by entry.

    It is exact for a matrix with up to `iterations` distinct eigenvalues. The small eigenproblem is
    solved on the CPU, so each call waits for the device.
    """
    resolution = torch.finfo(x.dtype).eps ** 0.5
    length = norm(x)
    basis, diagonal, beside = [ratio(x, length)], [], [torch.zeros_like(length)]
    while True:
        product = matrix(basis[-1])
        diagonal.append(dot(basis[-1], product))
        if len(basis) == iterations:
            break
        rest = product - diagonal[-1] * basis[-1] - beside[-1] * basis[max(0, len(basis) - 2)]
        size = norm(rest)
        size = size.masked_fill(size <= resolution * norm(product), 0)
        if x.device.type == "cpu" and not size.any():
            break
        beside.append(size)
        basis.append(ratio(rest, size))

    bands = torch.stack([torch.cat(diagonal, dim=3), torch.cat(beside, dim=3)])
    middle, lower = bands.nan_to_num(0, 0, 0).cpu().double()
    values, vectors = torch.linalg.eigh(middle.diag_embed() + lower[..., 1:].diag_embed(-1))
    values, vectors = values.clamp(min=0).to(x), vectors.to(x)
    weights = (vectors * (function(values) * vectors[..., 0, :])[..., None, :]).sum(dim=-1)
    result = torch.zeros_like(x)
    for vector, weight in zip(basis, (length * weights).split(1, dim=3), strict=True):
        result.addcmul_(vector, weight)
    return result

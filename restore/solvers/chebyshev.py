"""Functions of a symmetric matrix that is known only through its products."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.polynomial.chebyshev import chebinterpolate
from numpy.typing import NDArray
from torch import Tensor

from restore.maths.transfer import send

Spectral = Callable[[NDArray[np.float64]], NDArray[np.float64]]


def apply_functions(
    matrix: Callable[[Tensor], Tensor],
    bounds: Sequence[float],
    terms: Sequence[tuple[Spectral, Tensor]],
    max_degree: int,
    tolerance: float,
) -> Tensor:
    """The sum of f(matrix) v over the pairs (f, v). Image i's eigenvalues lie in [0, bounds[i]].

    Each f is expanded in Chebyshev polynomials, to within `tolerance` times its value in mid-range.
    One run of Clenshaw's recurrence serves all the terms, at one product for each degree.
    """
    with np.errstate(all="ignore"):  # An unstable chain overflows, and its image must show that.
        series = {b: [_expand(f, b, max_degree, tolerance) for f, _ in terms] for b in set(bounds)}
    table = np.array([series[bound] for bound in bounds]).T  # Degree, term, image.
    top = int(np.flatnonzero(table.any(axis=(1, 2))).max(initial=0))
    like = terms[0][1]
    coefficients = send(table[..., None, None, None], like)
    stretch = send([2 / bound for bound in bounds], like)[:, None, None, None]

    current, later = torch.zeros_like(like), torch.zeros_like(like)
    for degree in range(top, -1, -1):
        factor = 2 if degree else 1
        total = later.neg_().sub_(current, alpha=factor)
        if degree < top:
            total.addcmul_(matrix(current), stretch, value=factor)
        for coefficient, (_, vector) in zip(coefficients[degree], terms, strict=True):
            total.addcmul_(vector, coefficient)
        current, later = total, current
    return current


def _expand(function: Spectral, bound: float, degree: int, tolerance: float) -> NDArray[np.float64]:
    def on_unit_interval(t: NDArray[np.float64]) -> Any:
        return function((t + 1) * bound / 2)

    coefficients = chebinterpolate(on_unit_interval, degree)
    tails = np.cumsum(np.abs(coefficients[::-1]))[::-1]
    return np.where(tails < tolerance * abs(function(np.array([bound / 2]))[0]), 0, coefficients)

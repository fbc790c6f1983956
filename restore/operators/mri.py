"""Single-coil MRI of a real grey image, with whole columns of k-space left out."""

import numpy as np
import torch
from torch import Tensor, fft

from restore.errors import require
from restore.maths.scaling import Size
from restore.operators.base import Draw, LinearOperator
from restore.solvers.batched import ratio
from restore.solvers.conjugate_gradient import Map, Weight


class CartesianMRI(LinearOperator):
    """The unitary Fourier transform, as a real and an imaginary channel, with frequency 0 first.

    `kept` has shape (B or 1,1,1,W), and is 1 for a measured column.
    """

    channels = 1

    def __init__(self, size: Size, kept: Tensor) -> None:
        super().__init__(size)
        self.kept = kept
        # A real image's column k repeats its column -k, so A^T A has the mean of the two masks.
        self.power = ((kept + kept.flip(-1).roll(1, -1)) / 2)[..., : size[1] // 2 + 1]

    def __call__(self, x: Tensor) -> Tensor:
        spectrum = fft.fft2(x, norm="ortho")
        return torch.cat([spectrum.real, spectrum.imag], dim=1) * self.kept

    def adjoint(self, y: Tensor) -> Tensor:
        return fft.ifft2(torch.complex(*(y * self.kept).chunk(2, dim=1)), norm="ortho").real

    def gives_pictures(self) -> bool:
        return False

    def lift(self, y: Tensor) -> Tensor:
        """The zero-filled image."""
        return self.adjoint(y)

    def normal(self, x: Tensor) -> Tensor:
        return self.spectral(lambda power: power, x)

    def solve(self, r: Tensor, c: Weight, iterations: int = 0, tolerance: float = 0) -> Tensor:
        # The sign keeps a tiny c from magnifying rounding errors in the unmeasured columns.
        return self.spectral(lambda power: ratio(power.sign(), power + c), self.adjoint(r))

    def spectral(self, function: Map, x: Tensor, iterations: int = 0) -> Tensor:
        return fft.irfft(fft.rfft(x) * function(self.power), self.size[1])


def cartesian_mri(
    draw: Draw, acceleration: float = 4, centre: float = 0.32, seed: int | None = None
) -> CartesianMRI:
    """Keeps one column in `acceleration`. The share `centre` of those are the lowest frequencies,
    and the others are drawn at random."""
    require(acceleration >= 1, f"operator.acceleration must be 1 or more; it is {acceleration}.")
    require(0 <= centre <= 1, f"operator.centre is a share from 0 to 1; it is {centre}.")
    width = draw.size[1]
    count = max(1, round(width / acceleration))
    by_frequency = np.abs(np.fft.fftfreq(width)).argsort(kind="stable")
    lowest, others = np.split(by_frequency, [max(1, round(centre * count))])

    def mask(rng: np.random.Generator) -> np.ndarray:
        chosen = np.concatenate([lowest, rng.permutation(others)])[:count]
        return np.isin(np.arange(width), chosen).reshape(1, 1, width)

    return CartesianMRI(draw.size, draw.each(mask, seed))

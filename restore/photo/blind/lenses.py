"""Softness and defocus, which have one parameter each and show in a sample's spectrum."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, fft, special

from restore.photo.blind.canvas import power
from restore.photo.blind.sample import Sample
from restore.photo.blurs import disc_kernel, soft_kernel

TILE = 256
BAND = 0.012, 0.4
"""In cycles for each pixel."""
SLOPES = 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5
"""A scene's power falls as the frequency to one of these."""
FLOORS = 0.3, 0.6, 1.0, 1.6
"""The noise's variance, as a share of what was estimated."""
OWN_SOFTNESS = 0.5
"""The deviation of the blur that a sharp photo has too."""
STEP = 1.04
LEAK = 1e-4
"""No real blur removes a frequency wholly."""


@dataclass(frozen=True)
class Lens:
    """A Gaussian whose deviation is `size`, or a disc of that radius."""

    disc: bool
    size: float

    def __str__(self) -> str:
        kind = "defocus of radius" if self.disc else "softness of deviation"
        return f"{kind} {self.size:.1f} pixels"

    @property
    def option(self) -> str:
        return f"{'--defocus' if self.disc else '--blur-sigma'} {self.size:.1f}"

    @property
    def width(self) -> float:
        return math.hypot(1, self.size * math.sqrt(3 if self.disc else 12))

    def kernel(self) -> Tensor:
        make = disc_kernel if self.disc else soft_kernel
        return torch.from_numpy(make(self.size)).float()

    def gain(self, frequency: Tensor) -> Tensor:
        if not self.disc:
            return torch.exp(-((2 * math.pi * self.size * frequency) ** 2))
        angle = 2 * math.pi * self.size * frequency
        return (2 * special.bessel_j1(angle) / angle * frequency.sinc()) ** 2 + LEAK / angle**2


class Spectrum:
    """A sample's power in rings of frequencies."""

    def __init__(self, sample: Sample, noise: float) -> None:
        plane, self.noise = sample.brightness, noise
        self.side = side = min(TILE, *plane.shape)
        tiles = plane.unfold(0, side, side // 2).unfold(1, side, side // 2).flatten(0, 1)
        window = torch.hann_window(side).outer(torch.hann_window(side))
        tiles = (tiles - tiles.mean(dim=(1, 2), keepdim=True)) * (window / window.norm())
        self._plane = power(fft.rfft2(tiles)).mean(dim=0)
        self._radius = fft.fftfreq(side)[:, None].hypot(fft.rfftfreq(side))
        self._inside = (self._radius > max(BAND[0], 2.5 / side)) & (self._radius < BAND[1])
        rings = (self._radius[self._inside] * side).round().long()
        self._rings = rings - rings.min()
        self._frequency = self._ring_means(self._radius)
        self._power = self._ring_means(self._plane)

    def best_lens(self, disc: bool, widest: float = math.inf) -> tuple[Lens, float]:
        """With its surprise. `widest` counts as `width_of` does."""
        first, *others = self._lenses(disc)
        lenses = [first, *(lens for lens in others if lens.width <= widest)]
        gains = torch.stack([lens.gain(self._frequency) for lens in lenses])
        surprises = self._surprise(gains, self._frequency, self._power)
        return lenses[int(surprises.argmin())], float(surprises.min())

    def excess(self, kernel: Tensor, rival: Tensor) -> float:
        """How much more surprising the spectrum is with `kernel` than with `rival`."""
        gains = torch.stack([self._gain(kernel), self._gain(rival)])
        # Evenly over the radii, as the rings count.
        every = torch.arange(len(self._rings)) * 0.618 % 1 < 8 / (self._rings + 1)
        frequency, measured = (part[self._inside][every] for part in (self._radius, self._plane))
        own, other = self._surprise(gains[:, self._inside][:, every], frequency, measured)
        return float(own - other)

    def _lenses(self, disc: bool) -> Iterator[Lens]:
        least, most = (1.5, self.side / 8) if disc else (0.3, self.side / 24)
        for step in range(1 + max(0, int(math.log(most / least, STEP)))):
            yield Lens(disc, round(least * STEP**step, 2))

    def _gain(self, kernel: Tensor) -> Tensor:
        """As the window sees it, which spreads each frequency over its neighbours."""
        stride = -(-max(kernel.shape) // self.side)
        gain = power(fft.fft2(kernel, (stride * self.side,) * 2)[::stride, ::stride])
        for dim in (0, 1):
            gain = (4 * gain + gain.roll(1, dim) + gain.roll(-1, dim)) / 6
        return gain[:, : self.side // 2 + 1]

    def _ring_means(self, plane: Tensor) -> Tensor:
        return self._rings.bincount(plane[self._inside]) / self._rings.bincount()

    def _surprise(self, gains: Tensor, frequency: Tensor, measured: Tensor) -> Tensor:
        """For each row of gains, Whittle's minus log-likelihood with the likeliest scene."""
        slopes, floors = measured.new_tensor(SLOPES), measured.new_tensor(FLOORS)
        scene = Lens(False, OWN_SOFTNESS).gain(frequency) * frequency ** -slopes[:, None, None]
        shape = gains[:, None, None] * scene
        floor, measured = floors[:, None] * self.noise**2, measured + 1e-12
        signal = shape * (measured.sum() / shape.sum(dim=-1, keepdim=True))
        for _ in range(6):  # Fisher's scoring of the contrast, in multiplicative form.
            weight = signal / (signal + floor) ** 2
            excess = (weight * measured).sum(-1) / (weight * (signal + floor)).sum(-1)
            signal = signal * excess[..., None]
        variance = signal + floor
        return (variance.log() + measured / variance).mean(dim=-1).flatten(1).amin(dim=1)

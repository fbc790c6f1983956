"""Nonlinear operators that need no weights: HDR, blur in linear light, and phase retrieval."""

import torch
import torch.nn.functional as F
from torch import Tensor

from restore.errors import require
from restore.maths.gaussians import truncated_normal
from restore.maths.scaling import Size, block_mean
from restore.operators.base import Chain, Draw, Enlarge, Operator, compose
from restore.operators.blur import motion_blur
from restore.solvers.conjugate_gradient import Linearization, Weight

FAR_BELOW_BLACK = -1e3


class Saturation(Operator):
    """clip(gain x, -1, 1): a camera with too little dynamic range."""

    pointwise = True

    def __init__(self, size: Size, gain: float) -> None:
        super().__init__(size)
        self.gain = gain

    def __call__(self, x: Tensor) -> Tensor:
        return (self.gain * x).clamp(-1, 1)

    def lift(self, y: Tensor) -> Tensor:
        return y / self.gain

    def linearize(self, x: Tensor) -> Linearization:
        """`push`, which only sizes steps, takes the slope of a clip that is softened by tanh."""
        exposed = self.gain * x
        value = exposed.clamp(-1, 1)
        excess = exposed - value

        def push(d: Tensor) -> Tensor:
            half = (2 * excess).sigmoid()  # (1 + tanh) / 2, in a third of the time.
            return half.addcmul(half, half, value=-1) * (4 * self.gain * d)

        def pull(r: Tensor) -> Tensor:
            return self.gain * r.addcmul(r, excess.sign().abs(), value=-1)

        return Linearization(value, push, pull)

    def data_step(
        self, y: Tensor, estimate: Tensor, weight: Weight, noise_sigma: float, iterations: int
    ) -> Tensor:
        """The proximal step leaves a clipped pixel on the threshold, though the truth lies beyond.

        The mean is that of two truncated Gaussians, one each side of the threshold nearer to y.
        """
        sign = torch.where(y < 0, -1, 1)
        y, estimate, threshold = sign * y, sign * estimate, min(1 / self.gain, 1)
        share = weight / (weight + self.gain**2)
        spread, residual = noise_sigma / weight**0.5, y - self.gain * estimate
        fitted = estimate + residual * ((1 - share) / self.gain)
        within, low = truncated_normal(fitted, spread * share**0.5, FAR_BELOW_BLACK, threshold)
        beyond, high = truncated_normal(estimate, spread, threshold, 1)
        misfit = (residual**2 * share - (y - 1) ** 2) / noise_sigma**2
        odds = beyond - within + misfit / 2
        return sign * torch.lerp(low, high, 1 / (1 + share**0.5 * (-odds).clamp(max=40).exp()))

    def at_scale(self, scale: int) -> Operator:
        return self if scale == 1 else _ReducedSaturation(Enlarge(self.size, scale), self)


class _ReducedSaturation(Chain):
    first: Enlarge

    def conjugate_steps(
        self, y: Tensor, estimate: Tensor, weight: float, iterations: int
    ) -> Tensor:
        """A block's pixels are all fitted by one value, so their mean can stand for them."""
        scale = self.first.scale
        if any(side % scale for side in self.first.full_size):
            return super().conjugate_steps(y, estimate, weight, iterations)
        means = block_mean(y, scale)
        return self.second.conjugate_steps(means, estimate, weight / scale**2, iterations)

    def data_step(
        self, y: Tensor, estimate: Tensor, weight: Weight, noise_sigma: float, iterations: int
    ) -> Tensor:
        full = self.second.data_step(y, self.first(estimate), weight, noise_sigma, iterations)
        return block_mean(full, self.first.scale)


class _Curve(Operator):
    """A function of each entry, with a known slope."""

    pointwise = True

    def value_and_slope(self, x: Tensor) -> tuple[Tensor, Tensor]:
        raise NotImplementedError

    def __call__(self, x: Tensor) -> Tensor:
        return self.value_and_slope(x)[0]

    def linearize(self, x: Tensor) -> Linearization:
        value, slope = self.value_and_slope(x)
        return Linearization(value, slope.mul, slope.mul)


class ToLight(_Curve):
    """sRGB values in [-1,1] to linear light in [0,1]. The straight toe continues below black."""

    def value_and_slope(self, x: Tensor) -> tuple[Tensor, Tensor]:
        coded = (x + 1) / 2
        base = (coded.clamp(min=0.04045) + 0.055) / 1.055
        power, toe = (1.4 * base.log()).exp(), coded < 0.04045
        return torch.where(toe, coded / 12.92, power * base), torch.where(
            toe, 0.5 / 12.92, power * (1.2 / 1.055)
        )

    def lift(self, y: Tensor) -> Tensor:
        return FromLight(self.size)(y)


class FromLight(_Curve):
    """The inverse of `ToLight`."""

    def value_and_slope(self, x: Tensor) -> tuple[Tensor, Tensor]:
        light = x.clamp(min=0.0031308)
        power, toe = 2.11 * (light.log() / 2.4).exp(), x < 0.0031308
        return torch.where(toe, 25.84 * x - 1, power - 1.11), torch.where(
            toe, 25.84, power / (2.4 * light)
        )

    def lift(self, y: Tensor) -> Tensor:
        return ToLight(self.size)(y)


class FourierMagnitude(Operator):
    """The centred magnitude spectrum of the image on [0,1], after padding it with black."""

    def __init__(self, size: Size, padding: float) -> None:
        super().__init__(size)
        self.rows, self.columns = (round(padding * side) for side in size)

    def __call__(self, x: Tensor) -> Tensor:
        padded = F.pad((x + 1) / 2, (self.columns, self.columns, self.rows, self.rows))
        return torch.fft.fftshift(torch.fft.fft2(padded, norm="ortho").abs(), dim=(-2, -1))

    def lift(self, y: Tensor) -> Tensor:
        """Without phases, only the mean colour can be read off."""
        height, width = y.shape[-2:]
        total = y[..., height // 2, width // 2] * (height * width) ** 0.5
        mean = 2 * total / (self.size[0] * self.size[1]) - 1
        return mean[..., None, None].repeat(1, 1, *self.size)


def hdr(draw: Draw, gain: float = 2.0) -> Saturation:
    require(gain > 0, f"operator.gain must be positive; it is {gain}.")
    return Saturation(draw.size, gain)


def gamma_blur(
    draw: Draw, side: int = 31, intensity: float = 0.5, seed: int | None = None
) -> Operator:
    """Motion blur as a camera sees it: light is averaged before the sRGB curve is applied."""
    blur = motion_blur(draw, side, intensity, boundary="reflect", seed=seed)
    return compose(compose(ToLight(draw.size), blur), FromLight(draw.size))


def phase_retrieval(draw: Draw, padding: float = 0.25) -> FourierMagnitude:
    require(0 <= padding <= 2, f"operator.padding must be from 0 to 2; it is {padding}.")
    return FourierMagnitude(draw.size, padding)

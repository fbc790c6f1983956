"""A prior from nothing but a denoising function."""

from collections.abc import Callable, Sequence
from inspect import signature

import torch
from torch import Tensor, nn

from restore.errors import RestoreError, require
from restore.maths.colour import RGB
from restore.maths.ranges import PixelRange
from restore.priors.base import Prediction, Prior

Denoise = Callable[[Tensor, Tensor], Tensor]


class FunctionPrior(Prior):
    capturable = False
    roundable = False

    def __init__(self, denoiser: Denoise, pixels: PixelRange, channels: int, multiple: int) -> None:
        super().__init__()
        self.pixels, self.channels, self.multiple = pixels, channels, multiple
        # The engine copies a module to its device. A closure keeps it from copying anything else.
        self.denoiser: Denoise = (
            denoiser if isinstance(denoiser, nn.Module) else lambda x, sigma: denoiser(x, sigma)
        )

    def predict(self, noisy: Tensor, rho: Tensor) -> Prediction:
        groups = zip(noisy.chunk(len(rho)), rho, strict=True)
        return Prediction(torch.cat([self._denoise(*group) for group in groups]))

    def _denoise(self, noisy: Tensor, rho: Tensor) -> Tensor:
        given = self.pixels.from_signed(noisy)
        image = self.denoiser(given, rho * self.pixels.half_width)
        require(
            isinstance(image, Tensor) and image.shape == noisy.shape,
            f"The denoiser must return a tensor of its input's shape, {tuple(noisy.shape)}.",
        )
        require(
            image.requires_grad or not given.requires_grad,
            "This sampler differentiates the denoiser, which has no gradient. Choose one that does "
            "not, such as subdaps_pp or diffpir.",
        )
        return self.pixels.to_signed(image.to(noisy))


def from_denoiser(
    denoiser: Denoise,
    image_range: Sequence[float] | None = None,
    channels: int = RGB,
    multiple: int = 1,
) -> FunctionPrior:
    """`denoiser(x, sigma)` gets (B,`channels`,H,W) images whose sides `multiple` divides, and their
    noise's standard deviation as a tensor without axes.

    Both are on the scale of `image_range`: [0,1] for deepinv's denoisers, and else [-1,1].
    """
    if not callable(denoiser):
        raise RestoreError(
            "A prior is a name, a path, a restore.priors.Prior or a function of (x, sigma), "
            f"not a {type(denoiser).__name__}."
        )
    require(
        _takes_two(denoiser),
        "The denoiser fails as a function of (x, sigma), since it takes other arguments. Wrap it in "
        "such a function, or in a restore.priors.Prior.",
    )
    for name, value in (("channels", channels), ("multiple", multiple)):
        require(
            isinstance(value, int) and value > 0,
            f"The denoiser's {name} must be a whole number from 1 up; it is {value}.",
        )
    if image_range is None:
        image_range = (0, 1) if is_from_deepinv(denoiser) else (-1, 1)
    return FunctionPrior(denoiser, PixelRange.of(image_range), channels, multiple)


def _takes_two(function: Denoise) -> bool:
    try:
        signature(function.forward if isinstance(function, nn.Module) else function).bind(0, 0)
    except TypeError:
        return False
    except ValueError:  # Compiled code may not say what it takes.
        pass
    return True


def as_prior(prior: Prior | Denoise) -> Prior:
    return prior if isinstance(prior, Prior) else from_denoiser(prior)


def is_from_deepinv(thing: object) -> bool:
    """By its ancestry, so that deepinv need not be installed."""
    return any(kind.__module__.partition(".")[0] == "deepinv" for kind in type(thing).__mro__)

"""From a photo and a request to the problem that a sampler is given."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch.nn.functional as F
from torch import Tensor

from restore.errors import require
from restore.files.photo import MAX_PIXELS, Photo, on_byte_levels
from restore.maths.scaling import size_of
from restore.photo.blurs import stated_kernel
from restore.photo.clipped_noise import unclipped
from restore.photo.compression import Compression
from restore.photo.contrast import Span, outliers, used_span, widened, width_of, with_span
from restore.photo.damage import Damage
from restore.photo.harms import Blur, Clipping, Gaps, Harm, Reduction
from restore.photo.holes import without_bleeding
from restore.photo.noise_bound import most_noise
from restore.photo.noise_level import SHARED, Noise, measure_noise
from restore.photo.omissions import Omissions
from restore.photo.overexposure import Overexposure
from restore.photo.request import Request
from restore.run import MIN_NOISE

BYTE_LEVEL = 0.008
DEEP_LEVEL = BYTE_LEVEL / 256
"""One level of 8 and of 16 bits. Sharpening assumes noise of at least one of the photo's own."""
BLOCKS_AS_NOISE = 0.6
"""The share of a JPEG's error that a denoiser which knows nothing of JPEG can remove."""
NONLINEAR_TASKS = ("hdr", "gamma_blur")
HELPED_BY_JPEG = ("denoising", "motion_blur", "gaussian_blur", "gamma_blur", "super_resolution")
"""The tasks that were measured to gain from a model of the file's compression."""
ROOM, MORE_ROOM = 2, 4
"""A result gets this many times the range that its photo uses, and more each time that it clips."""
NEAR_THE_END = 0.99
NEGLIGIBLE = 2 * BYTE_LEVEL
"""Weaker noise (above 42 dB) is as likely to be a good photo's own grain."""


@dataclass(frozen=True)
class Prepared:
    photo: Photo
    task: str
    damage: Damage
    omissions: Omissions
    sigma: float
    """What the sampler is told: the noise in `photo.pixels`."""
    full_span: Span
    """The photo's span before its contrast was raised."""
    error: float = 0.0
    """The estimated noise and compression together, in the units of `sigma`. 0 if unmeasured."""

    @property
    def gain(self) -> float:
        return width_of(self.full_span) / width_of(self.photo.span)

    @property
    def noise(self) -> float:
        """As a fraction of the pixel range."""
        return self.sigma / (self.gain * sigma_per_noise(self.photo))

    @property
    def harmless(self) -> bool:
        """There is nothing to undo, so the result is the photo, and no sampler need run."""
        return self.sigma == 0 and not self.damage.harms

    def clips(self, result: Tensor) -> bool:
        """Whether sharpening reached an end of the span that is not the true black or white."""
        (low, high), (black, white) = self.photo.span, self.full_span
        return self.damage.find(Blur) is not None and bool(
            (low > black and result.min() < -NEAR_THE_END)
            or (high < white and result.max() > NEAR_THE_END)
        )

    def with_more_room(self) -> Prepared:
        span = widened(self.photo.span, MORE_ROOM, self.full_span)
        photo, fall = with_span(self.photo, span), width_of(self.photo.span) / width_of(span)
        return replace(self, photo=photo, sigma=fall * self.sigma, error=fall * self.error)


def prepare(photo: Photo, request: Request, knows_jpeg: bool = False) -> Prepared:
    """`knows_jpeg` says that the sampler was trained through JPEG's operator."""
    height, width = Reduction(request.exact_scale).size_before(size_of(photo.pixels))
    require(
        height * width <= MAX_PIXELS,
        f"The result would be {width}x{height}, over the limit of "
        f"{MAX_PIXELS // 10**6} megapixels. Lower --scale, or crop the photo.",
    )
    kernel, omissions = stated_kernel(request), Omissions.of(photo, request)
    if kernel is not None:
        omissions = omissions.with_invisible(photo)
    full_span, deep = photo.span, not on_byte_levels(photo.pixels)
    if deep and request.task not in NONLINEAR_TASKS:
        omissions = omissions.ignoring(outliers(photo, omissions.unknown, ROOM, kernel is not None))
        photo = with_span(photo, used_span(photo, omissions.unknown, ROOM))
    gain = width_of(full_span) / width_of(photo.span)

    compression = _compression(photo, request)
    modelled = request.task == "jpeg" or (knows_jpeg and request.task in HELPED_BY_JPEG)
    if request.noise is not None or request.task == "jpeg":
        sigma, error = gain * float(request.noise or 0) * sigma_per_noise(photo), 0.0
    else:
        noise = measure_noise(photo.pixels, omissions.unknown, compression)
        if kernel is not None and compression is None:
            bound = most_noise(photo.pixels, kernel, omissions.unknown)
            noise = noise.at_most(bound if photo.grey else bound * SHARED)
        level = _assumed_level(noise, request, kernel is not None, compression, modelled)
        sigma, error = (x * sigma_per_noise(photo) / 2 for x in (level, noise.with_compression))
        if kernel is not None or request.exact_scale > 1 or request.task == "hdr":
            sigma = max(sigma, gain * DEEP_LEVEL if deep else BYTE_LEVEL)

    harms = list(_harms(photo, request, kernel, omissions, sigma))
    if compression and request.task == "jpeg":
        harms.append(compression)
        sigma = sigma if knows_jpeg else math.hypot(sigma, compression.own_noise)
    elif compression and modelled and (harms or sigma > 0 or not compression.faint):
        harms.append(compression)
    coarse_colour = photo.coarse_colour or (compression and compression.subsampling != (1, 1))
    if omissions.hidden is not None and coarse_colour and request.noise != 0:
        photo = replace(photo, pixels=without_bleeding(photo.pixels, omissions.hidden))
    if sigma >= MIN_NOISE and all(isinstance(harm, Gaps | Reduction) for harm in harms):
        level = 2 * sigma / sigma_per_noise(photo)
        photo = replace(photo, pixels=unclipped(photo.pixels, level, omissions.unknown))
    return Prepared(photo, request.task, Damage(tuple(harms)), omissions, sigma, full_span, error)


def _compression(photo: Photo, request: Request) -> Compression | None:
    """To say that there is no noise is to say that the pixels are exact."""
    if request.task != "jpeg" and request.noise == 0:
        return None
    compression = Compression.of(photo)
    require(
        compression or request.task != "jpeg",
        "The task jpeg needs a grey or YCbCr JPEG, and the picture shows no trace of one. Resizing "
        "or retouching wipes the traces out. For such a picture, use --task denoising.",
    )
    return compression


def _assumed_level(
    noise: Noise, request: Request, blurred: bool, compression: Compression | None, modelled: bool
) -> float:
    """Deblurring magnifies any error that it is not told of. Elsewhere, too high a level harms."""
    if blurred:
        return noise.level if compression and modelled else max(noise.level, noise.with_compression)
    if request.exact_scale > 1 or request.task == "hdr":
        return noise.to_remove
    if compression is None or compression.faint:  # It may be a good photo.
        return noise.to_remove if noise.least > NEGLIGIBLE else 0.0
    level = noise.to_remove
    if not modelled and request.task == "denoising":
        level = max(level, BLOCKS_AS_NOISE * noise.with_compression)
    return level if level > NEGLIGIBLE else 0.0


def _harms(
    photo: Photo, request: Request, kernel: Tensor | None, omissions: Omissions, sigma: float
) -> Iterator[Harm]:
    """The reduction is first, so that a kernel counts in the photo's pixels, as a mask does."""
    if (scale := request.exact_scale) > 1:
        blurred = kernel is not None and kernel.numel() > 1  # A blur wipes out the signs.
        yield Reduction(scale) if blurred else Reduction.of(photo.pixels, scale, omissions.unknown)
    if kernel is not None:
        # The frame must start on a whole pixel of the enlarged scene.
        rows, columns = (-margin % scale.denominator for margin in Blur(kernel).margins)
        blur = Blur(F.pad(kernel, (columns, columns, rows, rows)), request.task == "gamma_blur")
        yield from filter(
            None, [blur, Overexposure.of(photo.pixels, blur, sigma, omissions.unknown)]
        )
    if request.task == "hdr":
        yield Clipping()
    # Only deblurring is misled by a smooth filling in place of the ignored pixels.
    if (unknown := omissions.hidden if kernel is None else omissions.unknown) is not None:
        yield Gaps(unknown)


def sigma_per_noise(photo: Photo) -> float:
    return 2 * (SHARED if photo.grey else 1)

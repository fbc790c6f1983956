"""A photo in memory: its pixels, and all else that its file held."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from restore.errors import require
from restore.files.colour_tags import ColourTags
from restore.files.metadata import Metadata

MAX_PIXELS = 64_000_000
BLACK_TO_WHITE = (0.0, 1.0)

Samples = NDArray[Any]
"""(H,W,C) values as files hold them: grey or RGB, and then any alpha."""


@dataclass(frozen=True)
class JpegCoding:
    """How a JPEG was compressed. It describes the picture as stored, before it was turned upright."""

    tables: tuple[tuple[int, ...], ...]
    """Each component's 64 quantisation steps, row by row."""
    sampling: tuple[tuple[int, int], ...]
    """Each component's samples across and down. 4:2:0 is ((2, 2), (1, 1), (1, 1))."""
    orientation: int
    """EXIF's, as `upright` takes it. The grid of blocks starts at the stored top left corner."""


@dataclass(frozen=True)
class Photo:
    """An upright image. `pixels` is (3,H,W) in [-1,1], and `alpha` (H,W) in [0,1]."""

    pixels: Tensor
    one_channel: bool = False
    alpha: Tensor | None = None
    sample_type: np.dtype[Any] = field(default=np.dtype(np.uint8))
    span: tuple[float, float] = BLACK_TO_WHITE
    """What -1 and 1 in `pixels` stand for, where the file's black is 0 and its white is 1."""
    colour: ColourTags = field(default_factory=ColourTags)
    metadata: Metadata = field(default_factory=Metadata)
    dpi: tuple[float, float] | None = None
    jpeg: JpegCoding | None = None
    left_out: tuple[str, ...] = ()
    """What the file held and this does not, such as "its gain map"."""

    @classmethod
    def of(
        cls,
        samples: Samples,
        white: int | None = None,
        orientation: int = 1,
        premultiplied: bool = False,
        **fields: Any,
    ) -> Photo:
        """`white` is by default the largest value of an integer type, and 1 for floats."""
        samples = upright(np.atleast_3d(samples), orientation)
        white, channels = white or white_of(samples.dtype), samples.shape[2]
        pixels = torch.empty(3, *samples.shape[:2])
        pixels.numpy()[:] = np.moveaxis(samples[..., : 1 if channels < 3 else 3], 2, 0)
        alpha = None
        if channels % 2 == 0:
            alpha = torch.from_numpy(samples[..., -1].astype(np.float32)).div_(white)
            alpha.nan_to_num_().clamp_(0, 1)
            if premultiplied:
                pixels.div_(torch.where(alpha > 0, alpha, 1))
        if samples.dtype.kind == "f":
            least, most = map(float, pixels.aminmax())
            require(np.isfinite([least, most]).all(), "It holds NaN or infinite values.")
            low, high = fields["span"] = min(0, least), max(1, most)
            pixels.sub_(low).div_(high - low)
        pixels.div_(white / 2).sub_(1).clamp_(-1, 1)
        return cls(pixels, channels < 3, alpha, samples.dtype.newbyteorder("="), **fields)

    @cached_property
    def grey(self) -> bool:
        """Also true of a grey picture that was saved in colour."""
        return self.pixels[0].equal(self.pixels[1]) and self.pixels[1].equal(self.pixels[2])

    @property
    def coarse_colour(self) -> bool:
        """The file stored colour at a lower resolution than brightness, as most JPEGs do."""
        return self.jpeg is not None and len(set(self.jpeg.sampling)) > 1

    @property
    def beyond_range(self) -> bool:
        """Floating-point files can be darker than black or brighter than white."""
        return self.span[0] < 0 or self.span[1] > 1

    def samples(self, sample_type: DTypeLike | None = None) -> Samples:
        """The inverse of `of`. It goes plane by plane, to need little memory."""
        kind = np.dtype(self.sample_type if sample_type is None else sample_type)
        colours, white = self.pixels[: 1 if self.one_channel else 3], white_of(kind)
        samples = np.empty((*colours.shape[1:], len(colours) + (self.alpha is not None)), kind)
        low, high = self.span
        for channel in range(samples.shape[2]):
            if self.alpha is not None and channel == len(colours):
                values = self.alpha * white
            else:
                values = (colours[channel] + 1).mul_(white * (high - low) / 2).add_(white * low)
            require(
                values.isfinite().all(),
                "The image holds NaN or infinite values, so it was not saved.",
            )
            samples[..., channel] = values if kind.kind == "f" else values.round_().clamp_(0, white)
        return samples


def white_of(sample_type: np.dtype[Any]) -> int:
    return 1 if sample_type.kind == "f" else int(np.iinfo(sample_type).max)


def as_16_bits(samples: Samples) -> Samples:
    """Programs use signed and 32-bit integers to hold 16-bit values."""
    require(0 <= samples.min() <= samples.max() <= 65535, "Its values lie outside 0 to 65535.")
    require(
        not 0 < samples.max() <= 255,
        "It has wide or signed integers, none above 255, so its white is unknown.",
    )
    return samples.astype(np.uint16)


def upright(samples: Samples, orientation: int) -> Samples:
    """A view of stored (H,W,...) values as a viewer shows them."""
    samples = samples[::-1] if orientation in (3, 4, 6, 7) else samples
    samples = samples[:, ::-1] if orientation in (2, 3, 7, 8) else samples
    return samples.swapaxes(0, 1) if orientation > 4 else samples


def on_byte_levels(pixels: Tensor) -> bool:
    """Whether 8 bits would hold a (C,H,W) image in [-1,1], whatever it was stored in."""
    for plane in pixels:
        levels = (plane + 1).mul_(127.5)
        if levels.sub_(levels.round()).abs_().max() > 1e-3:
            return False
    return True


def check_size(width: int, height: int) -> None:
    require(width and height, f"A picture of {width}x{height} has no pixels.")
    require(
        width * height <= MAX_PIXELS,
        f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels.",
    )

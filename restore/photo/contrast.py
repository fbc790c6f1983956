"""Raising the contrast of a deep photo that uses little of its range, such as a dark scan.

Priors know pictures of ordinary contrast, and samplers take noise to be no less than a part of an
8-bit level. Blurs, masks and reductions are linear, so a gain does not change what they did.
"""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from restore.files.photo import Photo

Span = tuple[float, float]

MOST_GAIN = 256
"""It makes a 16-bit level an 8-bit one."""
OUTLYING_SHARE = 5e-4


def outliers(photo: Photo, unknown: Tensor | None, room: float, lone: bool) -> Tensor:
    """The few pixels, such as hot ones, that lie beyond `room` times the range of all others.

    If they must be `lone`, those that touch another do not count: a blurred star is no outlier.
    """
    darkest, brightest = photo.pixels.aminmax(dim=0)
    known = torch.ones_like(darkest, dtype=torch.bool) if unknown is None else ~unknown
    count = int(known.sum())
    rank = 2 + int(OUTLYING_SHARE * count)
    if count < 4 * rank:
        return torch.zeros_like(known)
    ends = darkest[known].topk(rank, largest=False)[0][-1], brightest[known].topk(rank)[0][-1]
    low, high = widened((float(ends[0]), float(ends[1])), room, (-1, 1))
    # Unclipped noise may pass black and white, and is no outlier for that.
    outside = known & (((darkest < low) & (low > -1)) | ((brightest > high) & (high < 1)))
    if lone and outside.any():
        outside &= F.avg_pool2d(outside[None].float(), 3, 1, 1, divisor_override=1)[0] == 1
    return outside


def used_span(photo: Photo, unknown: Tensor | None, room: float) -> Span:
    """The part of the photo's span that its known pixels lie in, made `room` times as wide."""
    planes = (plane if unknown is None else plane[~unknown] for plane in photo.pixels)
    lows, highs = zip(*(plane.aminmax() for plane in planes), strict=True)
    start, width = photo.span[0], width_of(photo.span)
    low, high = (start + width * (float(end) + 1) / 2 for end in (min(lows), max(highs)))
    return widened((low, high), room, photo.span)


def widened(span: Span, factor: float, limits: Span) -> Span:
    """About its middle, but inside the limits, so that a clipped black or white stays at the end."""
    width = max(width_of(span) * factor, width_of(limits) / MOST_GAIN)
    if width >= width_of(limits):
        return limits
    low = max(limits[0], (sum(span) - width) / 2)
    return (low, low + width) if low + width < limits[1] else (limits[1] - width, limits[1])


def with_span(photo: Photo, span: Span) -> Photo:
    """The same picture, with -1 and 1 standing for other values."""
    if span == photo.span:
        return photo
    gain, shift = width_of(photo.span) / width_of(span), (photo.span[0] - span[0]) / width_of(span)
    return replace(photo, pixels=(photo.pixels + 1).mul_(gain).add_(2 * shift - 1), span=span)


def width_of(span: Span) -> float:
    return span[1] - span[0]

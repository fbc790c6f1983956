"""From a sampler's pixels to a photo."""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from restore.files.photo import Photo
from restore.maths.scaling import Size, size_of
from restore.photo.compression import Compression
from restore.photo.harms import Gaps
from restore.photo.preparation import Prepared
from restore.run import MIN_NOISE


def finished(prepared: Prepared, pixels: Tensor) -> Photo:
    """The sampler's `pixels`, which it changes, with all that the photo is to keep."""
    photo, damage, omissions = prepared.photo, prepared.damage, prepared.omissions
    if prepared.sigma < MIN_NOISE and all(isinstance(harm, Gaps) for harm in damage.harms):
        # The sampler took the noise to be higher, and a denoiser's step grows with the variance.
        weight, hidden = torch.tensor(1 - (prepared.sigma / MIN_NOISE) ** 2), omissions.hidden
        pixels.lerp_(photo.pixels, weight if hidden is None else weight * ~hidden)
    pixels = damage.settled(pixels)
    match damage.harms:
        case (Compression(estimated=True) as compression,):
            torch.where(compression.untouched(photo.pixels), photo.pixels, pixels, out=pixels)
    if omissions.ignored is not None:
        _put_back(pixels, photo, omissions.ignored)
    if photo.grey:
        pixels = pixels.mean(dim=0).expand_as(pixels)
    alpha = omissions.kept_alpha(photo)
    if alpha is not None and damage.scale > 1:
        alpha = _resized(alpha, size_of(pixels)).clamp_(0, 1)
    dpi = photo.dpi and (photo.dpi[0] * damage.scale, photo.dpi[1] * damage.scale)
    return replace(photo, pixels=pixels, alpha=alpha, dpi=dpi, jpeg=None)


def _put_back(pixels: Tensor, photo: Photo, ignored: Tensor) -> None:
    size = size_of(pixels)
    if size == size_of(ignored):
        torch.where(ignored, photo.pixels, pixels, out=pixels)
        return
    # Enlarged alpha reaches into what was invisible, whose colour must not show there.
    visible = ignored if photo.alpha is None else ignored & (photo.alpha > 0)
    if visible.any():
        weight = _resized(visible.float(), size).clamp_(0, 1)
        for plane, original in zip(pixels, photo.pixels, strict=True):
            plane.lerp_(_resized(original, size).clamp_(*original.aminmax()), weight)


def _resized(plane: Tensor, size: Size) -> Tensor:
    return F.interpolate(plane[None, None], size, mode="bicubic", antialias=True)[0, 0]

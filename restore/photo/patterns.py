"""Kernels and masks, in the forms in which people make and save them."""

import logging
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from restore.errors import RestoreError, first_line, require
from restore.files.photo import Photo
from restore.files.reading import read_photo
from restore.maths.scaling import Size, block_sum, dilate, size_of
from restore.photo.contrast import width_of
from restore.photo.inputs import Picture, as_photo

log = logging.getLogger(__name__)

Pattern = Picture | str | Path
"""A kernel or a mask: a picture, or the path of an image or .npy file."""

MAX_KERNEL = 255
SMALLEST_WITH_BACKGROUND = 11
HARMLESS_BACKGROUND = 0.04
"""A background that holds less than this share of the light may be part of the blur."""
PAINTED = 0.25
"""Of the mask's brightest value. Low, so that a soft brush's edge is filled too."""
MOST_BETWEEN = 0.05
MOST_UNANCHORED = 0.7
"""A mask is taken to be inverted if it leaves more of the 8-pixel blocks with nothing kept."""


def read_kernel(source: Pattern) -> Tensor:
    """An (h,w) kernel that sums to 1, without the empty margin that would only slow the work."""
    kernel = _channels(source, "kernel")[0].mean(dim=0)
    require(
        kernel.sum() > 0, "The kernel is empty. It must be bright where the light falls, on black."
    )
    require(
        not (_border(kernel).min() > 0.6 * kernel.max() and kernel.min() < 0.5 * kernel.max()),
        "The kernel is dark on white. Invert it: it must be bright where the light falls, "
        "on black.",
    )
    kernel = _without_background(kernel)
    for dim, length in enumerate(kernel.shape):
        lit = kernel.abs().sum(dim=1 - dim).nonzero()
        # Equal on both sides, so that the centre stays.
        empty = min(int(lit.min()), length - 1 - int(lit.max()))
        kernel = kernel.narrow(dim, empty, length - 2 * empty)
    require(
        max(kernel.shape) <= MAX_KERNEL,
        f"The kernel spans {max(kernel.shape)} pixels; the limit is {MAX_KERNEL}. "
        "Check that it is the right file.",
    )
    return kernel / kernel.sum()


def picture_of(kernel: Tensor) -> Photo:
    """What `read_kernel` reads: 16-bit grey, on a black margin that shows where black is."""
    require(
        kernel.min() >= 0,
        "The kernel has negative values, which a picture cannot hold. Leave out --save-kernel.",
    )
    pixels = F.pad(kernel / kernel.max(), (2, 2, 2, 2)) * 2 - 1
    return Photo(pixels.expand(3, -1, -1), one_channel=True, sample_type=np.dtype(np.uint16))


def _border(kernel: Tensor) -> Tensor:
    return torch.cat([kernel[0], kernel[-1], kernel[:, 0], kernel[:, -1]])


def _without_background(kernel: Tensor) -> Tensor:
    """A picture's black is often not quite 0, and summed over its area it outweighs the blur.

    A background is level but for its noise. A kernel's own tails slope, and are left alone.
    """
    if min(kernel.shape) < SMALLEST_WITH_BACKGROUND:
        return kernel
    border = _border(kernel)
    above = kernel - border.median()
    roughness = border.diff(2).abs().quantile(0.8)  # About three deviations of white noise.
    level = above.abs() <= roughness
    if level.float().mean() < 0.6 or _border(level).float().mean() < 0.85:
        return kernel
    lit = above > 2 * roughness
    cleaned = above.clamp(min=0) * dilate(lit, 1)
    share = float(1 - cleaned.sum() / kernel.sum())
    if share < HARMLESS_BACKGROUND or not lit.any():
        return kernel
    log.info("Removed the kernel's background, which held %.0f%% of its light.", 100 * share)
    return cleaned


def read_mask(source: Pattern, size: Size) -> Tensor:
    """True where the mask is white or a strong colour, which is where the photo is to be filled in."""
    colours, alpha = _channels(source, "mask")
    mask = colours.amax(dim=0)
    turned = " Turn it as a viewer shows the photo." if size_of(mask) == size[::-1] else ""
    require(
        size_of(mask) == size,
        f"The mask is {mask.shape[1]}x{mask.shape[0]} and the photo is {size[1]}x{size[0]}. "
        f"Make them the same size.{turned}",
    )
    if alpha is None or alpha.min() == alpha.max():
        return _painted(mask)
    # Some programs paint strokes on a clear layer, and others erase holes from an opaque one.
    strokes = alpha.mean() < alpha.max() / 2
    if strokes or _two_toned(mask[alpha == alpha.max()]):
        with suppress(RestoreError):
            if (hidden := _painted(mask)).float().mean() <= MOST_UNANCHORED:
                return hidden
    log.info(
        "The mask is drawn in alpha: its %s part is filled in.", "opaque" if strokes else "clear"
    )
    return _painted(alpha if strokes else alpha.max() - alpha)


def _two_toned(values: Tensor) -> bool:
    """True of a painted mask, and false of a photo, however dark."""
    return bool(((values > 0) & (values < values.max())).float().mean() < MOST_BETWEEN)


def _painted(mask: Tensor) -> Tensor:
    cure = "Paint it white where the photo is to be filled in, and black elsewhere."
    require(mask.max() > 0, f"The mask is all black. {cure}")
    mask = mask / mask.max()
    require(
        ((mask - 0.5).abs() < 0.4).float().mean() < 0.25, f"The mask is not black and white. {cure}"
    )
    hidden = mask > PAINTED
    require(
        (block_sum((~hidden)[None].float(), 8) == 0).float().mean() <= MOST_UNANCHORED,
        f"The mask would replace {hidden.float().mean():.0%} of the photo; it may be inverted. "
        f"{cure}",
    )
    return hidden


def _channels(source: Pattern, role: str) -> tuple[Tensor, Tensor | None]:
    """(C,H,W) values of any range, with black at 0, and any alpha. Transparency counts as black."""
    if isinstance(source, str | Path):
        path = Path(source)
        require(path.is_file(), f"There is no {role} file {path}.")
        if path.suffix.lower() != ".npy":
            return _visible(read_photo(path, needs_white=False), role)
        try:
            source = np.load(path, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise RestoreError(
                f"Cannot read {path}: {first_line(error)}. Save it with numpy.save."
            ) from error
    if isinstance(source, Image.Image):
        return _visible(as_photo(source.convert("F") if source.mode == "I" else source), role)
    if isinstance(source, Tensor):
        source = source.detach().cpu()
        source = (source.float() if source.is_floating_point() else source).numpy()
        source = np.moveaxis(source, 0, -1) if source.ndim == 3 and len(source) == 3 else source
    try:
        array = np.asarray(source)
    except ValueError as error:
        raise RestoreError(f"The {role}'s rows must be equally long.") from error
    require(array.dtype.kind in "biuf", f"The {role} must hold real numbers.")
    planes = array.squeeze() if array.ndim > 2 else array
    coloured = planes.ndim == 3 and planes.shape[-1] == 3
    planes = np.moveaxis(planes, -1, 0) if coloured else np.atleast_2d(planes)[None]
    require(
        planes.ndim == 3 and planes.size and np.isfinite(planes).all(),
        f"The {role} must be a finite array of two dimensions; its shape is {array.shape}.",
    )
    return torch.from_numpy(planes.astype(np.float32)), None


def _visible(photo: Photo, role: str) -> tuple[Tensor, Tensor | None]:
    values = photo.pixels.add(1).mul_(width_of(photo.span) / 2).add_(photo.span[0])
    if role == "kernel" and photo.jpeg and photo.grey:
        from restore.photo.ripples import without_ripples  # Late, since scipy is slow to import.

        levels = without_ripples((255 * values[0]).round().double().numpy(), photo.jpeg, MAX_KERNEL)
        values = torch.from_numpy(levels / 255).float()[None]
    return values if photo.alpha is None else values * photo.alpha, photo.alpha

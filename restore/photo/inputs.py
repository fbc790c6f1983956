"""The forms in which users pass images, kernels and masks."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from restore.errors import RestoreError, first_line, require
from restore.images import MAX_PIXELS, Photo, read_photo, to_photo
from restore.scaling import size_of

Picture = Image.Image | NDArray[Any] | Tensor
Pattern = Picture | str | Path
"""A kernel or a mask: a picture, or the path of an image or .npy file."""

MAX_KERNEL = 255
FULL_RANGE = {torch.uint8: 255, torch.uint16: 65535}


def as_photo(image: Picture) -> Photo:
    """Arrays are (H,W) or (H,W,C), and tensors (H,W) or (C,H,W), with 1 or 3 channels."""
    if isinstance(image, Image.Image):
        return to_photo(image)
    require(
        isinstance(image, np.ndarray | Tensor),
        "The image must be a PIL image, an array or a tensor.",
    )
    values = image.detach().cpu() if isinstance(image, Tensor) else torch.from_numpy(image.copy())
    if values.ndim == 2:
        values = values[None]
    elif values.ndim == 3 and isinstance(image, np.ndarray):
        values = values.permute(2, 0, 1)
    require(
        values.ndim == 3 and len(values) in (1, 3) and 0 < values[0].numel() <= MAX_PIXELS,
        f"Cannot use an image of shape {tuple(image.shape)}. Pass an (H,W) or (H,W,3) array, or an "
        f"(H,W) or (3,H,W) tensor, of at most {MAX_PIXELS // 10**6} megapixels.",
    )
    require(
        values.is_floating_point() or values.dtype in FULL_RANGE,
        f"Pixels must be uint8, uint16 or float, not {values.dtype}.",
    )
    pixels = values.float() / (FULL_RANGE.get(values.dtype, 1) / 2) - 1
    # Noise may overshoot, but a mean outside the range is another convention.
    require(
        pixels.isfinite().all()
        and pixels.mean().abs() <= 1.05
        and (pixels < -1.8).float().mean() < 0.02,
        "Float pixels must be finite, with black at 0 and white at 1.",
    )
    return Photo(pixels.expand(3, -1, -1).contiguous(), one_channel=len(values) == 1)


def like(original: Picture, photo: Photo) -> Picture:
    """The photo in the type, layout and range that `original` has."""
    if isinstance(original, Image.Image):
        return photo.to_pil()
    values = ((photo.pixels[:1] if photo.one_channel else photo.pixels) + 1) / 2
    if original.ndim == 2:
        values = values[0]
    elif isinstance(original, np.ndarray):
        values = values.permute(1, 2, 0).contiguous()
    model = (
        original if isinstance(original, Tensor) else torch.from_numpy(np.empty(0, original.dtype))
    )
    values = (values * FULL_RANGE[model.dtype]).round() if model.dtype in FULL_RANGE else values
    return values.to(model) if isinstance(original, Tensor) else values.to(model).numpy()


def read_kernel(source: Pattern) -> Tensor:
    """An (h,w) kernel that sums to 1, without the empty margin that would only slow the work."""
    kernel = _plane(source, "kernel")
    require(
        kernel.sum() > 0, "The kernel is empty. It must be bright where the light falls, on black."
    )
    border = torch.cat([kernel[0], kernel[-1], kernel[:, 0], kernel[:, -1]])
    require(
        not (border.min() > 0.9 * kernel.max() and kernel.min() < 0.5 * kernel.max()),
        "The kernel is dark on white. Invert it: it must be bright where the light falls, "
        "on black.",
    )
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
    return (kernel / kernel.sum()).float()


def read_mask(source: Pattern, size: tuple[int, int]) -> Tensor:
    """True where the mask is white, which is where the photo is to be filled in."""
    mask = _plane(source, "mask")
    require(
        size_of(mask) == size,
        f"The mask is {mask.shape[1]}x{mask.shape[0]} and the photo is {size[1]}x{size[0]}. "
        "Make them the same size.",
    )
    require(
        mask.max() > 0, "The mask is all black. Paint it white where the photo is to be filled in."
    )
    mask = mask / mask.max()
    require(
        ((mask - 0.5).abs() < 0.4).float().mean() < 0.25,
        "The mask is not black and white. Paint it white where the photo is to be filled in, "
        "and black elsewhere.",
    )
    return mask > 0.5


def _plane(source: Pattern, role: str) -> Tensor:
    """One channel of values, with black at 0. Transparency counts as black."""
    if isinstance(source, str | Path):
        path = Path(source)
        require(path.is_file(), f"There is no {role} file {path}.")
        if path.suffix.lower() != ".npy":
            return _brightness(read_photo(path))
        try:
            source = np.load(path, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise RestoreError(
                f"Cannot read {path}: {first_line(error)}. Save it with numpy.save."
            ) from error
    if isinstance(source, Image.Image):
        return _brightness(to_photo(source))
    values = source.detach().cpu().numpy() if isinstance(source, Tensor) else np.asarray(source)
    require(values.dtype.kind in "biuf", f"The {role} must hold real numbers.")
    values = np.atleast_2d(values.squeeze() if values.ndim > 2 else values).astype(np.float32)
    require(
        values.ndim == 2 and values.size and np.isfinite(values).all(),
        f"The {role} must be a finite array of two dimensions; its shape is {values.shape}.",
    )
    return torch.from_numpy(values)


def _brightness(photo: Photo) -> Tensor:
    values = (photo.pixels.mean(dim=0) + 1) / 2
    return values * torch.from_numpy(np.array(photo.alpha)) / 255 if photo.alpha else values

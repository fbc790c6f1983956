"""The forms in which users pass images."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from restore.errors import RestoreError, first_line, require
from restore.files.formats.pillow import from_samples, to_photo
from restore.files.photo import BLACK_TO_WHITE, MAX_PIXELS, Photo
from restore.photo.contrast import with_span

Picture = Image.Image | NDArray[Any] | Tensor
FULL_RANGE = {torch.uint8: 255, torch.uint16: 65535}
PNG_COLOUR_KEYS = ("gamma", "chromaticity", "srgb")


def as_photo(image: Picture) -> Photo:
    """Arrays are (H,W) or (H,W,C), and tensors (H,W) or (C,H,W), with 1 or 3 channels."""
    if isinstance(image, Image.Image):
        try:
            return to_photo(image)
        except (OSError, ValueError, SyntaxError) as error:
            raise RestoreError(f"Cannot load the image: {first_line(error)}") from error
    require(
        isinstance(image, np.ndarray | Tensor),
        "The image must be a PIL image, an array or a tensor.",
    )
    values = image.detach().cpu() if isinstance(image, Tensor) else _from_array(image)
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


def _from_array(array: NDArray[Any]) -> Tensor:
    try:
        return torch.from_numpy(array.astype(array.dtype.newbyteorder("=")))
    except TypeError as error:
        raise RestoreError(f"Pixels must be uint8, uint16 or float, not {array.dtype}.") from error


def _to_pil(original: Image.Image, photo: Photo) -> Image.Image:
    # Past 8 bits, Pillow has only grey without alpha.
    image = from_samples(photo.samples(None if photo.alpha is None else np.uint8))
    image = image.convert("I") if original.mode == "I" and photo.alpha is None else image
    tags = {key: original.info.get(key) for key in PNG_COLOUR_KEYS}
    tags |= {"icc_profile": photo.colour.profile, "dpi": photo.dpi}
    image.info |= {key: value for key, value in tags.items() if value is not None}
    return image


def like(original: Picture, photo: Photo) -> Picture:
    """The photo in the type, layout and range that `original` has."""
    if isinstance(original, Image.Image):
        return _to_pil(original, photo)
    photo = with_span(photo, BLACK_TO_WHITE)
    values = ((photo.pixels[:1] if photo.one_channel else photo.pixels) + 1) / 2
    if original.ndim == 2:
        values = values[0]
    elif isinstance(original, np.ndarray):
        values = values.permute(1, 2, 0).contiguous()
    model = original if isinstance(original, Tensor) else _from_array(np.empty(0, original.dtype))
    values = (values * FULL_RANGE[model.dtype]).round() if model.dtype in FULL_RANGE else values
    return values.to(model) if isinstance(original, Tensor) else values.to(model).numpy()

"""Image files. Inside the library an image is a float (3,H,W) tensor in [-1,1]."""

import io
import logging
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION
from torch import Tensor

from restore.errors import RestoreError, first_line, require
from restore.files.atomic import atomic_path
from restore.maths.scaling import size_of

log = logging.getLogger(__name__)

MAX_PIXELS = 64_000_000
SUFFIXES = {
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".webp",
    ".avif",
    ".tif",
    ".tiff",
    ".bmp",
    ".gif",
    ".ppm",
    ".pgm",
}


@dataclass(frozen=True)
class Photo:
    """An upright image, with what its file held besides the colours."""

    pixels: Tensor
    one_channel: bool = False
    alpha: Image.Image | None = None
    profile: bytes | None = None
    dpi: tuple[float, ...] | None = None
    coarse_colour: bool = False
    """The file stored colour at a lower resolution than brightness, as most JPEGs do."""

    @cached_property
    def grey(self) -> bool:
        """Also true of a grey picture that was saved in colour."""
        return self.pixels[0].equal(self.pixels[1]) and self.pixels[1].equal(self.pixels[2])

    def to_pil(self) -> Image.Image:
        image = to_pil(self.pixels)
        image = image.convert("L") if self.one_channel else image
        if self.alpha:
            image.putalpha(self.alpha)
        if self.profile:
            image.info["icc_profile"] = self.profile
        return image


def list_images(folder: Path, recursive: bool = False) -> list[Path]:
    """The image files in a folder, sorted. Hidden files and other files are passed over."""
    paths = folder.rglob("*") if recursive else folder.iterdir()
    return sorted(
        path
        for path in paths
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )


def unique_names(paths: list[Path]) -> list[str]:
    """Each file's stem; or its whole name, where stems are equal on a case-blind file system."""
    stems = Counter(path.stem.casefold() for path in paths)
    names = [path.stem if stems[path.stem.casefold()] == 1 else path.name for path in paths]
    counts = Counter(name.casefold() for name in names)
    clashes = [str(p) for p, name in zip(paths, names, strict=True) if counts[name.casefold()] > 1]
    require(not clashes, f"{' and '.join(clashes[:2])} would share an output name. Rename one.")
    return names


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Whatever goes wrong inside the block is reported as a problem with the file."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            yield image
    except UnidentifiedImageError as error:
        raise RestoreError(
            f"Cannot read {path}: it is damaged, or not a PNG, JPEG, WebP, AVIF, BMP, GIF, PPM or "
            "ordinary TIFF image. Save it as a PNG, or remove it."
        ) from error
    except (
        OSError,
        SyntaxError,
        ValueError,
        Image.DecompressionBombError,
        ImageCms.PyCMSError,
        RestoreError,
    ) as error:
        raise RestoreError(
            f"Cannot read {path}: {first_line(error).rstrip('.')}. Replace or remove the file."
        ) from error


def read_photo(path: Path) -> Photo:
    with open_image(path) as image:
        return to_photo(image)


def check_size(image: Image.Image) -> None:
    require(
        image.width * image.height <= MAX_PIXELS,
        f"{image.width}x{image.height} is over the limit of {MAX_PIXELS // 10**6} megapixels.",
    )


def to_photo(image: Image.Image) -> Photo:
    check_size(image)
    tags = dict(getattr(image, "tag_v2", {}))
    # Pillow opens 16-bit grey with alpha as RGBA.
    deep_grey = any(tile.args == "LA;16B" for tile in getattr(image, "tile", []))
    jpeg_samplings = (
        {layer[1:3] for layer in image.layer} if isinstance(image, JpegImageFile) else ()
    )
    image = ImageOps.exif_transpose(image)
    profile = image.info.get("icc_profile")
    dpi = tuple(np.broadcast_to(np.array(image.info.get("dpi", 0), float), 2).tolist())
    if image.mode in ("CMYK", "LAB"):
        image, profile = _to_srgb(image, profile), None
    one_channel = deep_grey or Image.getmodebase(image.mode) == "L"
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None

    if image.mode[0] in "IF":
        values, white = _deep_grey(image, tags)[..., None], 1.0
    else:
        colours = image.convert("RGBA") if alpha else image
        values, white = np.array(colours.convert("RGB")), 255
    pixels = torch.from_numpy(values).permute(2, 0, 1).expand(3, -1, -1).contiguous().float()
    return Photo(
        pixels.div_(white / 2).sub_(1),
        one_channel,
        alpha,
        profile,
        dpi if all(1 < value < 1e5 for value in dpi) else None,
        len(jpeg_samplings) > 1,
    )


def _deep_grey(image: Image.Image, tiff_tags: dict[int, Any]) -> NDArray[np.float32]:
    """From 0 to 1. Past 8 bits, Pillow leaves a TIFF's depth and polarity to its caller."""
    values = np.array(image, dtype=np.float32)
    bits = tiff_tags.get(BITSPERSAMPLE, (16,))[0]
    white = 1 if image.mode == "F" else 2 ** min(bits, 16) - 1
    require(0 <= values.min() <= values.max() <= white, f"Its values lie outside 0 to {white}.")
    require(
        not (image.mode == "I" and 0 < values.max() <= 255),
        "It has 32-bit integers, none above 255, so its white is unknown.",
    )
    values /= white
    return 1 - values if tiff_tags.get(PHOTOMETRIC_INTERPRETATION) == 0 else values


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if not profile:
        return image.convert("RGB")
    srgb = ImageCms.createProfile("sRGB")
    return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image


def read_image(path: Path, size: int | None = None) -> Tensor:
    """A file's colours. With `size`, the central square after the shorter side is brought to it."""
    pixels = read_photo(path).pixels
    if size is None:
        return pixels
    if (shorter := min(size_of(pixels))) != size:
        resized = [round(side * size / shorter) for side in size_of(pixels)]
        pixels = F.interpolate(pixels[None], resized, mode="bicubic", antialias=True)[0]
        pixels = to_bytes(pixels) / 127.5 - 1  # On 8-bit levels, so that a saved copy is exact.
    top, left = ((side - size) // 2 for side in size_of(pixels))
    return pixels[:, top : top + size, left : left + size].contiguous()


def to_bytes(pixels: Tensor) -> Tensor:
    require(pixels.isfinite().all(), "The image holds NaN or infinite values, so it was not saved.")
    return (pixels + 1).mul_(127.5).round_().clamp_(0, 255).to(torch.uint8)


def to_pil(pixels: Tensor) -> Image.Image:
    return Image.fromarray(to_bytes(pixels.detach()).permute(1, 2, 0).cpu().numpy())


def write_png(path: Path, image: Tensor | Image.Image) -> None:
    picture = to_pil(image) if isinstance(image, Tensor) else image
    with atomic_path(path) as partial:
        picture.save(partial, "PNG", compress_level=1)

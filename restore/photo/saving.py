"""Encoding restored photos in the format that a file's name asks for."""

import io
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from restore.errors import require
from restore.files.colour_tags import ColourTags, in_srgb
from restore.files.formats.pillow import from_samples
from restore.files.formats.png import encode_png
from restore.files.formats.tiff import MAX_BYTES, encode_tiff
from restore.files.metadata import EXIF_PREFIX, Metadata
from restore.files.photo import BLACK_TO_WHITE, Photo
from restore.maths.scaling import size_of
from restore.photo.contrast import with_span
from restore.photo.preparation import Prepared

log = logging.getLogger(__name__)

JPEG_QUALITY = 95
JPEG_SEGMENT = 65_000
JPEG_MOST_DPI = 65_535


@dataclass(frozen=True)
class Format:
    name: str
    longest_side: int
    bits: int


PNG, TIFF = Format("PNG", 1_000_000, 16), Format("TIFF", 2**32 - 1, 64)
JPEG, WEBP = Format("JPEG", 65_500, 8), Format("WEBP", 16_383, 8)
FORMATS = {".png": PNG, ".jpg": JPEG, ".jpeg": JPEG, ".tif": TIFF, ".tiff": TIFF, ".webp": WEBP}


def format_of(path: Path) -> Format:
    return FORMATS[path.suffix.lower()]


def check_fits(path: Path, pages: Iterable[Prepared]) -> None:
    """Refuse, before the work, a result that the file could not hold."""
    form, size = format_of(path), 0
    for number, page in enumerate(pages):
        photo, alpha = page.photo, page.omissions.kept_alpha(page.photo)
        height, width = page.damage.restored_size(size_of(photo.pixels))
        channels = (1 if photo.one_channel else 3) + (alpha is not None)
        size += height * width * channels * photo.sample_type.itemsize
        cannot = f"which {path.name} cannot hold."
        require(form is TIFF or not number, f"The file has several pages, {cannot} Write a .tif.")
        require(size <= MAX_BYTES, f"The pages come to over 4 GB, {cannot} Split the file.")
        require(
            max(height, width) <= form.longest_side,
            f"The result would be {width}x{height}, {cannot} Its sides end at {form.longest_side} "
            "pixels. Write a .tif.",
        )
        require(
            form is not JPEG or alpha is None or alpha.min() == 1,
            f"The photo has transparency, {cannot} Write a .png.",
        )
        require(
            form is TIFF or not photo.beyond_range,
            f"The photo has values outside 0 to 1, {cannot} Write a .tif.",
        )
        require(
            form is PNG or photo.colour.convertible,
            f"The photo has a rare colour space, {cannot} Write a .png.",
        )


def encode(path: Path, pages: Iterator[Photo], quality: int | None = None) -> bytes:
    """The content of the file at `path`, for pages that `check_fits` has passed."""
    form = format_of(path)
    if form is TIFF:
        return encode_tiff(_adapted(page, path) for page in pages)
    photo = _adapted(next(pages), path)
    if form is PNG:
        return encode_png(photo, photo.sample_type)

    samples, profile, metadata = photo.samples(), photo.colour.profile, photo.metadata
    settings: dict[str, Any] = {"lossless": True, "exact": True}
    if form is JPEG:
        samples, metadata = (
            samples[..., : 1 if photo.one_channel else 3],
            _shortened(metadata, path),
        )
        settings = {"quality": quality or JPEG_QUALITY, "subsampling": 0}
        settings |= {"dpi": photo.dpi} if photo.dpi and max(photo.dpi) < JPEG_MOST_DPI else {}
    elif photo.one_channel and profile and profile[16:20] == b"GRAY":  # WebP has only colour.
        colours, profile = in_srgb(samples[..., 0], "gray", profile), None
        samples = samples if colours is None else np.dstack([colours, samples[..., 1:]])
    settings |= {"exif": EXIF_PREFIX + metadata.exif(), "xmp": metadata.xmp or b""}
    # Given a real file, Pillow does not notice that a write was cut short.
    from_samples(samples).save(file := io.BytesIO(), form.name, icc_profile=profile, **settings)
    return file.getvalue()


def _adapted(photo: Photo, path: Path) -> Photo:
    """With the depth and the colour tags that the format can hold, and with true metadata."""
    form, (height, width) = format_of(path), size_of(photo.pixels)
    photo = replace(photo, metadata=photo.metadata.describing(width, height, photo.dpi))
    floats = photo.sample_type.kind == "f"
    if form is not TIFF and (floats or 8 * photo.sample_type.itemsize > form.bits):
        log.warning("%s holds %d-bit integers. A .tif would keep the depth.", path, form.bits)
        photo = replace(photo, sample_type=np.dtype(f"uint{form.bits}"))
    if form is PNG:
        return photo

    if photo.colour.hdr:
        log.warning("%s cannot hold HDR, so highlights are compressed. A .png keeps them.", path)
    change, profile = photo.colour.as_profile(photo.one_channel)
    if change:
        photo = with_span(photo, BLACK_TO_WHITE)
        photo = replace(photo, pixels=photo.pixels.clone())
        for row in photo.pixels.numpy().swapaxes(0, 1):
            row[:] = 2 * change(((row.astype(float) + 1) / 2).clip(0, 1)) - 1
    return replace(photo, colour=ColourTags(profile=profile))


def _shortened(metadata: Metadata, path: Path) -> Metadata:
    """Without its longest values, if it would not fit a JPEG's segments."""
    short = replace(metadata, xmp=None) if len(metadata.xmp or b"") > JPEG_SEGMENT else metadata
    longest = JPEG_SEGMENT
    while len(short.exif()) > JPEG_SEGMENT:
        longest //= 2
        main, camera, location = (
            {tag: entry for tag, entry in entries.items() if len(repr(entry.value)) < longest}
            for entries in (short.main, short.camera, short.location)
        )
        short = replace(short, main=main, camera=camera, location=location)
    if short is not metadata:
        log.warning("%s cannot hold the longest of the photo's metadata. A .png can.", path)
    return short

"""TIFF files of any depth, and of any number of pages."""

import io
import logging
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.TiffTags import BYTE, LONG
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from restore.errors import RestoreError, require
from restore.files.colour_tags import ColourTags, in_srgb
from restore.files.formats.pillow import decode
from restore.files.metadata import MetadataReader, encode_directory
from restore.files.photo import Photo, Samples, as_16_bits, check_size, white_of

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MAX_BYTES = 4_000_000_000
CHANNELS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
PHOTOSHOP_LAYERS = 37724
FIRST_PAGE_AT = VALUE_IN_ENTRY = 8
GEOMETRY = (Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit)
POINTERS = {Tag.ExifOffset.value: "ExifTag", Tag.GPSInfo.value: "GPSTag"}


def tiff_pages(path: Path) -> dict[int, bool]:
    """By number, whether each page holds floats. Thumbnails and masks are not pages."""
    with tifffile.TiffFile(path) as file:
        pages: list[Any] = list(file.pages)
        require(pages, "It has no pages.")
        pictures = [page for page in pages if not (page.is_reduced or page.is_mask)]
        return {page.index: page.sampleformat == 3 for page in pictures or pages[:1]}


def is_dng(path: Path) -> bool:
    with tifffile.TiffFile(path) as file:
        return bool(file.is_dng)


def read_tiff(path: Path, number: int, needs_white: bool) -> Photo:
    reader = MetadataReader()
    with tifffile.TiffFile(path) as file:
        page: Any = file.pages[number]
        check_size(page.imagewidth, page.imagelength)
        _read_tags(path, page, reader)
        profile = page.tags.valueof(Tag.InterColorProfile)
        profile = profile if isinstance(profile, bytes) else None
        if _needs_pillow(page):
            with Image.open(path) as image:
                image.seek(number)
                # Pillow has turned these upright.
                layout: dict[str, Any] = {"samples": decode(image, reader)}
        else:
            layout = _decode(page, profile, reader, needs_white)
            layout["orientation"] = reader.orientation
        converted = page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB)
        alpha = np.atleast_3d(layout["samples"]).shape[2] % 2 == 0
        if len(page.extrasamples) > alpha:
            reader.left_out.append("its extra channels")
    colour = ColourTags(profile=None if converted else profile)
    return Photo.of(**layout, colour=colour, **reader.fields(reader.orientation))


def _read_tags(path: Path, page: Any, reader: MetadataReader) -> None:
    with path.open("rb") as file:
        reader.read_directories(file, page.offset)
        if records := page.tags.get(Tag.IPTCNAA):
            file.seek(records.valueoffset)
            reader.read_iptc(file.read(records.valuebytecount))
    reader.read_xmp(page.tags.valueof(Tag.XMLPacket))
    if page.is_shaped or page.is_imagej or page.is_ome:  # It then describes the old layout.
        reader.metadata.main.pop(Tag.ImageDescription, None)
    if PHOTOSHOP_LAYERS in page.tags:
        reader.left_out.append("its layers")


def _needs_pillow(page: Any) -> bool:
    """tifffile leaves palettes, faxes, inks and the like uninterpreted, but minds no broken tag."""
    if page.bitspersample != 8:
        return bool(np.max(page.bitspersample) <= 8)
    return not (
        page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
        and page.samplesperpixel == CHANNELS[page.photometric] + len(page.extrasamples)
        and EXTRASAMPLE.ASSOCALPHA not in page.extrasamples
        and page.compression not in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
        and page.dtype == np.uint8
    )


def _decode(
    page: Any, profile: bytes | None, reader: MetadataReader, needs_white: bool
) -> dict[str, Any]:
    """The arguments of `Photo.of` that describe the pixels."""
    if page.photometric not in CHANNELS or page.imagedepth > 1 or page.samplesperpixel > 8:
        raise RestoreError("Past 8 bits, a TIFF must be a grey, RGB or CMYK picture.")
    samples = _whole_samples(page)[:, 0]  # Planes, rows, columns, interleaved channels.
    samples = np.moveaxis(samples[..., 0], 0, 2) if len(samples) > 1 else samples[0]
    channels, extra = CHANNELS[page.photometric], page.extrasamples[:1]
    alpha = extra in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    samples = samples[..., : channels + alpha]
    require(samples.dtype.kind in "uif", "Its values are not real numbers.")
    if samples.dtype.kind != "f" and samples.dtype not in (np.uint8, np.uint16):
        samples = as_16_bits(samples) if needs_white else samples.astype(np.float32)
    white = min(white_of(samples.dtype), 2**page.bitspersample - 1)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        samples[..., 0] = white - samples[..., 0]
    elif page.photometric == PHOTOMETRIC.SEPARATED:
        samples = np.dstack([_from_ink(samples[..., :4], white, profile, reader), samples[..., 4:]])
    return {"samples": samples, "white": white, "premultiplied": extra == (EXTRASAMPLE.ASSOCALPHA,)}


def _whole_samples(page: Any) -> Samples:
    """tifffile pads what a cut or damaged file lacks with black, and only logs an error."""
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
    require(max(ends) <= page.parent.filehandle.size, "It is cut short.")

    def refuse_errors(record: logging.LogRecord) -> bool:
        require(record.levelno < logging.ERROR, "Some of its pixels are missing.")
        return True

    tifffile.logger().addFilter(refuse_errors)
    try:
        return page.asarray(squeeze=False)
    finally:
        tifffile.logger().removeFilter(refuse_errors)


def _from_ink(ink: Samples, white: int, profile: bytes | None, reader: MetadataReader) -> Samples:
    if profile and white == 65535:
        if (colours := in_srgb(ink, "cmyk", profile)) is not None:
            return colours
        reader.left_out.append("its damaged colour profile")
    return ((white - ink[..., :3]) * (1 - ink[..., 3:] / np.float32(white))).astype(ink.dtype)


def encode_tiff(pages: Iterable[Photo]) -> bytes:
    """Each page is compressed before the next is asked for."""
    file, branches = io.BytesIO(), []
    with tifffile.TiffWriter(file, byteorder="<") as writer:
        for photo in pages:
            _add_page(writer, photo)
            branches.append(photo.metadata.branches)
            del photo
    # tifffile writes no EXIF directories, so they are appended and its pointers are filled in.
    file.seek(0)
    with tifffile.TiffFile(file) as written:
        places = [{tag.code: tag.offset for tag in page.tags} for page in written.pages]
    for place, directories in zip(places, branches, strict=True):
        for pointer, entries in directories.items():
            file.write(bytes(file.seek(0, io.SEEK_END) % 2))
            file.write(encode_directory(entries, start := file.tell(), pointer))
            file.seek(place[pointer] + VALUE_IN_ENTRY)
            file.write(struct.pack("<I", start))
    return file.getvalue()


def _add_page(writer: tifffile.TiffWriter, photo: Photo) -> None:
    metadata, samples = photo.metadata, photo.samples()
    tags: list[Any] = [
        (tag, kind, len(value) if isinstance(value, bytes | tuple) else 1, value, False)
        for tag, (kind, value) in metadata.main.items()
        if tag not in GEOMETRY
    ]
    tags += [(POINTERS[pointer], LONG, 1, FIRST_PAGE_AT, False) for pointer in metadata.branches]
    if metadata.xmp:
        tags.append((Tag.XMLPacket.value, BYTE, len(metadata.xmp), metadata.xmp, False))
    writer.write(
        samples[..., 0] if samples.shape[2] == 1 else samples,
        photometric="minisblack" if photo.one_channel else "rgb",
        planarconfig=None if samples.shape[2] == 1 else "contig",
        extrasamples=None if photo.alpha is None else ["unassalpha"],
        compression="adobe_deflate",
        predictor=samples.dtype.kind == "u",
        resolution=photo.dpi,
        resolutionunit="inch" if photo.dpi else None,
        iccprofile=photo.colour.profile,
        software=False,
        metadata=None,
        extratags=tags,
    )

"""PNG files of any depth. Pixels and tags are read apart, so that a broken tag costs only itself."""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import imagecodecs
from PIL import Image
from PIL.PngImagePlugin import PngInfo, PngStream, putchunk

from restore.files.formats.pillow import to_photo, with_samples
from restore.files.metadata import MetadataReader
from restore.files.photo import Photo, check_size

SIGNATURE = b"\x89PNG\r\n\x1a\n"
PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"}
TAG_CHUNKS = {b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP", b"pHYs", b"eXIf"}
TEXT_CHUNKS = {b"tEXt", b"zTXt", b"iTXt"}
DEPTH_AT, HEADER_END = 24, 33
INCH = 0.0254


def read_png(data: bytes) -> Photo:
    reader, bare = MetadataReader(), [SIGNATURE]
    info: dict[Any, Any] = {}
    for name, chunk in _chunks(data):
        if name in PIXEL_CHUNKS:
            bare.append(chunk)
        elif name in TAG_CHUNKS | TEXT_CHUNKS:
            with reader.attempt(f"{name.decode()} chunk"):
                info |= _parse(name, chunk)
        elif name == b"acTL":
            reader.left_out.append("the later frames of its animation")
    data = b"".join(bare)
    with Image.open(io.BytesIO(data)) as image:
        check_size(*image.size)
        # With no "exif" at all, Pillow would decode the pixels to look for some behind them.
        image.info |= info if "Raw profile type exif" in info else {"exif": b""} | info
        if data[DEPTH_AT] == 16:
            return with_samples(image, reader, imagecodecs.png_decode(data))
        return to_photo(image, reader)


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk's name, and all of it: length, name, content and checksum."""
    start, name = len(SIGNATURE), b""
    while start + 8 <= len(data) and name != b"IEND":
        length, name = struct.unpack_from(">I4s", data, start)
        yield name, data[start : start + length + 12]
        start += length + 12


def _parse(name: bytes, chunk: bytes) -> dict[Any, Any]:
    content = chunk[8:-4]
    if zlib.crc32(name + content) != int.from_bytes(chunk[-4:]):
        raise ValueError("wrong checksum")
    if name == b"cICP":
        return {"cicp": struct.unpack("4B", content)}
    stream = PngStream(io.BytesIO(content))
    stream.call(name, 0, len(content))
    # A text may have any keyword, even one that Pillow gives a meaning of its own.
    return {
        key: value
        for key, value in stream.im_info.items()
        if name in TAG_CHUNKS or key == "xmp" or str(key)[:1].isupper()
    }


def encode_png(photo: Photo, sample_type: Any) -> bytes:
    tags, colour, metadata = PngInfo(), photo.colour, photo.metadata
    if colour.cicp:
        tags.add(b"cICP", bytes(colour.cicp))
    if colour.profile:
        tags.add(b"iCCP", b"ICC Profile\0\0" + zlib.compress(colour.profile))
    elif colour.srgb_intent is not None:
        tags.add(b"sRGB", bytes([colour.srgb_intent]))
    if colour.gamma:
        tags.add(b"gAMA", struct.pack(">I", round(colour.gamma * 1e5)))
    if colour.chromaticity:
        tags.add(b"cHRM", struct.pack(">8I", *(round(v * 1e5) for v in colour.chromaticity)))
    if photo.dpi:
        tags.add(b"pHYs", struct.pack(">IIB", *(round(d / INCH) for d in photo.dpi), 1))
    if metadata.main:
        tags.add(b"eXIf", metadata.exif())
    if metadata.xmp:
        tags.add_itxt("XML:com.adobe.xmp", metadata.xmp)
    for keyword, text in metadata.captions.items():
        tags.add_text(keyword, text)

    encoded = memoryview(imagecodecs.png_encode(photo.samples(sample_type), level=3))
    file = io.BytesIO()
    file.write(encoded[:HEADER_END])
    for name, content, *_ in tags.chunks:
        putchunk(file, name, content)
    file.write(encoded[HEADER_END:])
    return file.getvalue()

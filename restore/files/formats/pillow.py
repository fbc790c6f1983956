"""Images that Pillow decodes: those of 8 bits, and any that a program passes in."""

import io
import re
from typing import Any

import numpy as np
from PIL import Image, ImageCms
from PIL.ExifTags import Base as Tag
from PIL.JpegImagePlugin import JpegImageFile

from restore.files.colour_tags import ColourTags, adobe_rgb, are_primaries
from restore.files.metadata import MetadataReader
from restore.files.photo import JpegCoding, Photo, Samples, as_16_bits, check_size, white_of

WHITE_IS_ZERO, IPTC_RESOURCE = 0, 0x0404
JPEG_SIGNATURE = b"\xff\xd8\xff"
EXIF_SEGMENT, HIDDEN_EXIF = re.compile(rb"(\xff\xe1..)Exif\0\0", re.DOTALL), b"Hidden"


def to_photo(image: Image.Image, reader: MetadataReader | None = None) -> Photo:
    check_size(*image.size)
    reader = reader or MetadataReader()
    orientation = _orientation(image, reader)
    samples = decode(image, reader)
    # Pillow turns a TIFF as it loads it, and then removes the tag.
    turn = _orientation(image, reader)
    return Photo.of(samples, orientation=turn, **_describe(image, reader, orientation))


def with_samples(
    image: Image.Image, reader: MetadataReader, samples: Samples, white: int | None = None
) -> Photo:
    """For a file whose header Pillow reads, but whose pixels it would cut to 8 bits."""
    orientation = _orientation(image, reader)
    return Photo.of(samples, white, orientation, **_describe(image, reader, orientation))


def read_jpeg(data: bytes) -> Photo:
    """Pillow cannot open some JPEGs with broken EXIF, so it is hidden until the file is open."""
    with Image.open(io.BytesIO(EXIF_SEGMENT.sub(rb"\1" + HIDDEN_EXIF, data))) as image:
        segments = [content for _, content in getattr(image, "applist", ())]
        parts = [
            part.removeprefix(HIDDEN_EXIF) for part in segments if part.startswith(HIDDEN_EXIF)
        ]
        image.info["exif"] = b"".join(parts)
        return to_photo(image)


def read_ppm(image: Any) -> Photo:
    """Raw converters write PPM files of 16 bits."""
    check_size(*image.size)
    tile = image.tile[0]
    if not (image.mode == "RGB" and tile.codec_name == "ppm" and tile.args[-1] > 255):
        return to_photo(image)
    image.fp.seek(tile.offset)
    samples = np.frombuffer(image.fp.read(), ">u2", 3 * image.width * image.height)
    return Photo.of(samples.reshape(image.height, image.width, 3), tile.args[-1])


def decode(image: Image.Image, reader: MetadataReader) -> Samples:
    image.load()
    if image.mode in ("CMYK", "LAB"):
        if profile := image.info.get("icc_profile"):
            with reader.attempt("colour profile"):
                srgb = ImageCms.createProfile("sRGB")
                return np.asarray(
                    ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
                )
        return np.asarray(image.convert("RGB"))
    if image.mode[0] in "IF":
        values = np.asarray(image)
        if values.dtype.kind == "i":  # Pillow scales a deep PGM to 16 bits.
            values = values.astype(np.uint16) if image.format == "PPM" else as_16_bits(values)
        if getattr(image, "tag_v2", {}).get(Tag.PhotometricInterpretation) == WHITE_IS_ZERO:
            values = white_of(values.dtype) - values
        if image.has_transparency_data:
            return np.dstack([values, (values != image.info["transparency"]) * np.uint16(65535)])
        return values
    grey = Image.getmodebase(image.mode) == "L"
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))[..., slice(2, 4) if grey else slice(4)]
    return np.asarray(image.convert("L" if grey else "RGB"))


def _orientation(image: Image.Image, reader: MetadataReader) -> int:
    with reader.attempt("EXIF data"):
        if (orientation := image.getexif().get(Tag.Orientation, 1)) in range(1, 9):
            return int(orientation)
    return 1


def _describe(image: Image.Image, reader: MetadataReader, orientation: int) -> dict[str, Any]:
    info, jpeg = image.info, None
    with reader.attempt("EXIF data"):
        hexadecimal = "".join(info.get("Raw profile type exif", "").split()[2:])
        reader.read_exif(info.get("exif") or bytes.fromhex(hexadecimal))
    reader.read_xmp(info.get("xmp"))
    reader.read_captions({"Comment": info.get("comment")} | info)
    if isinstance(image, JpegImageFile):
        reader.read_iptc(info.get("photoshop", {}).get(IPTC_RESOURCE, b""))
        jpeg = JpegCoding(
            tuple(tuple(image.quantization.get(layer[3], ())) for layer in image.layer),
            tuple((layer[1], layer[2]) for layer in image.layer),
            orientation,
        )
    # Where a JPEG's own header has no resolution, Pillow's is a guess.
    if jpeg is None or info.get("jfif_unit") in (1, 2):
        reader.read_dpi(info.get("dpi", 0))
    reader.left_out += _other_pictures(image, reader)
    return {"colour": _colour(image, reader), "jpeg": jpeg, **reader.fields(orientation)}


def _other_pictures(image: Any, reader: MetadataReader) -> list[str]:
    if image.format != "MPO":
        with reader.attempt("later frames"):
            return ["the later frames of its animation"] * getattr(image, "is_animated", False)
        return []
    kinds = [entry["Attribute"]["MPType"] for entry in image.mpinfo[0xB002][1:]]
    previews = all("Thumbnail" in kind for kind in kinds)
    return [] if previews else ["its second picture (a gain map, depth map or other view)"]


def _colour(image: Image.Image, reader: MetadataReader) -> ColourTags:
    info = image.info
    if image.mode in ("CMYK", "LAB"):
        return ColourTags()
    implied = reader.adobe_rgb and image.mode == "RGB"
    chromaticity = tuple(info.get("chromaticity", ()))
    return ColourTags(
        info.get("cicp"),
        info.get("icc_profile") or (adobe_rgb() if implied else None),
        info.get("srgb"),
        info.get("gamma") or None,
        chromaticity if are_primaries(chromaticity) else None,
    )


def from_samples(samples: Samples) -> Image.Image:
    return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)

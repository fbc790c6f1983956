"""HEIC and AVIF files, which share a container."""

import io
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np
import pi_heif
from PIL import Image

from restore.files.colour_tags import ColourTags
from restore.files.formats.pillow import to_photo, with_samples
from restore.files.metadata import MetadataReader
from restore.files.photo import Photo, check_size

PLAIN_PRIMARIES, PLAIN_CURVES = (1, 2), (2, 13)


def read_heif(data: bytes) -> Photo:
    """The primary picture. The container says how it is turned; EXIF only repeats that."""
    file = pi_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    check_size(*file.size)
    info, reader, brands = file.info, MetadataReader(), data[8 : int.from_bytes(data[:4])]
    reader.read_exif(info["exif"])
    reader.read_xmp(info.get("xmp"))
    layers = list(info.get("aux", ()))
    if b"tmap" in brands or any("gainmap" in layer for layer in layers):
        reader.left_out.append("its gain map")
    if info["depth_images"] or any("matte" in layer for layer in layers):
        reader.left_out.append("its depth map or mattes")
    if len(file) > 1:
        reader.left_out.append("its other pictures")
    white = 2 ** info["bit_depth"] - 1

    if b"avif" in brands or b"avis" in brands:
        # Pillow refuses an AVIF with broken EXIF, so that item is hidden from it.
        data = data.replace(b"Exif", b"free", 1) if info["exif"] else data
        with Image.open(io.BytesIO(data), formats=["AVIF"]) as image:
            if white == 255:
                photo = to_photo(image, reader)
            else:
                photo = with_samples(image, reader, imagecodecs.avif_decode(data, 0), white)
    else:
        samples = np.asarray(file)
        premultiplied = "a" in file.mode
        photo = Photo.of(samples, white, 1, premultiplied, **reader.fields(reader.orientation))
    return replace(photo, colour=_colour(info))


def _colour(info: dict[str, Any]) -> ColourTags:
    if profile := info.get("icc_profile"):
        return ColourTags(profile=profile)
    codes = info.get("nclx_profile", {})
    primaries, curve = codes.get("color_primaries", 2), codes.get("transfer_characteristics", 2)
    if primaries in PLAIN_PRIMARIES and curve in PLAIN_CURVES:
        return ColourTags()
    # The decoder has already undone the matrix and any narrow range.
    return ColourTags(cicp=(1 if primaries == 2 else primaries, 13 if curve == 2 else curve, 0, 1))

"""Making photo files, and running the command on them with a sampler that changes nothing."""

import io
import struct
import zlib
from dataclasses import dataclass
from functools import cache
from unittest import mock

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from restore import Restorer
from restore.photo import batch
from restore.photo.cli import parser
from restore.samplers import Sampler

TAKEN, CREDIT, LENS = "2019:05:06 07:08:09", "© Zoë", "50 mm ƒ/2"
XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about=""
xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:exif="http://ns.adobe.com/exif/1.0/"
xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
exif:GPSLatitude="47,33.5N" exif:PixelXDimension="4321" xmp:Rating="4">
<dc:subject><rdf:Bag><rdf:li>harbour</rdf:li></rdf:Bag></dc:subject>
<photoshop:City>Basel</photoshop:City><xmp:Thumbnails>OLDPREVIEW</xmp:Thumbnails>
</rdf:Description></rdf:RDF></x:xmpmeta>"""


@dataclass
class Unchanged(Sampler):
    calls = 0

    def __call__(self, run):
        Unchanged.calls += 1
        return run.operator.lift(run.y)


@cache
def idle_restorer():
    return Restorer(Unchanged(), "compact", "cpu")


def cli(*arguments, task="denoising"):
    """The number of files that failed. `Unchanged.calls` then counts this command's work."""
    Unchanged.calls = 0
    words = [*map(str, arguments), *(["--task", task] if task else [])]
    with mock.patch.object(batch, "Restorer", lambda *_: idle_restorer()):
        return batch.restore_files(parser().parse_args(words))


def speckle(channels=3, kind=np.uint8, size=(10, 14), seed=0):
    values = np.random.default_rng(seed).random((*size, channels))
    return (values if np.dtype(kind).kind == "f" else values * np.iinfo(kind).max).astype(kind)


def picture(samples):
    return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({Tag.Make: "Maker", Tag.Copyright: CREDIT.encode(), Tag.Orientation: orientation})
    exif.update({Tag.XResolution: 300, Tag.YResolution: 150, Tag.ResolutionUnit: 2})
    exif[IFD.Exif] = {
        Tag.DateTimeOriginal: TAKEN,
        Tag.LensModel: LENS.encode(),
        Tag.ExifImageWidth: 4321,
        Tag.MakerNote: b"SECRETNOTE",
        Tag.BodySerialNumber: "SECRETSERIAL",
        Tag.CameraOwnerName: "SECRETOWNER",
    }
    exif[IFD.GPSInfo] = {1: "N", 18: "SECRETDATUM"}
    return exif


def png(samples, **chunks):
    encoded = imagecodecs.png_encode(samples)
    added = b"".join(
        struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))
        for name, content in chunks.items()
        for body in [name.encode() + content]
    )
    return encoded[:33] + added + encoded[33:]


def png_chunks(path):
    data, start, chunks = path.read_bytes(), 8, {}
    while start < len(data):
        length, name = struct.unpack_from(">I4s", data, start)
        chunks[name.decode()] = data[start + 8 : start + 8 + length]
        start += length + 12
    return chunks


def add_tiff_page(path, samples, **options):
    channels = samples.shape[2]
    layout = {
        "photometric": "rgb" if channels > 2 else "minisblack",
        "planarconfig": "contig" if channels > 1 else None,
        "extrasamples": None if channels % 2 else ["unassalpha"],
    }
    values = samples if channels > 1 else samples[..., 0]
    tifffile.imwrite(path, values, append=True, metadata=None, **layout | options)
    return path


def stored(path):
    """A file's (H,W,C) samples."""
    decode = {".png": imagecodecs.png_decode, ".tif": imagecodecs.tiff_decode}.get(path.suffix)
    return np.atleast_3d(decode(path.read_bytes()) if decode else np.array(Image.open(path)))


def exif_of(path):
    exif = Image.Exif()
    if path.suffix == ".tif":
        exif.load_from_fp(io.BytesIO(path.read_bytes()))
    else:
        exif.load(Image.open(path).info.get("exif", b""))
    return exif


def profile_of(path):
    if path.suffix == ".tif":
        return exif_of(path).get(Tag.InterColorProfile)
    return Image.open(path).info.get("icc_profile")

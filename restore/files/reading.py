"""Reading a photo from a file of any supported format. Its content decides which, not its name."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from restore.errors import RestoreError, first_line, require
from restore.files.formats import png, tiff
from restore.files.formats.heif import read_heif
from restore.files.formats.pillow import JPEG_SIGNATURE, read_jpeg, read_ppm, to_photo
from restore.files.metadata import MetadataReader
from restore.files.photo import Photo

SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".heic", ".heif", ".hif"),
    *(".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm"),
}
RAW_SUFFIXES = {
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".iiq", ".kdc", ".mrw", ".nef"),
    *(".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"),
}
RAW_CURE = "Develop it to a 16-bit TIFF first, in a program such as darktable or RawTherapee."


def read_photo(path: Path, page: int = 0, needs_white: bool = True) -> Photo:
    """`page` is one of `list_pages`. A kernel or a mask may have any range, so it needs no white."""
    with _blaming(path):
        raw = path.suffix.lower() in RAW_SUFFIXES or (_is_tiff(path) and tiff.is_dng(path))
    require(not raw, f"Cannot read {path}: it is a camera raw file. {RAW_CURE}")
    with _blaming(path):
        if _is_tiff(path):
            return tiff.read_tiff(path, page, needs_white)
        if _start(path) == png.SIGNATURE:
            return png.read_png(path.read_bytes())
        if _start(path).startswith(JPEG_SIGNATURE):
            return read_jpeg(path.read_bytes())
        if _start(path).endswith(b"ftyp"):
            return read_heif(path.read_bytes())
        with Image.open(path) as image:
            return read_ppm(image) if image.format == "PPM" else to_photo(image)


def list_pages(path: Path) -> dict[int, bool]:
    """By number, whether each page holds floats. Only a TIFF has floats, or several pages."""
    with _blaming(path):
        paged = path.suffix.lower() not in RAW_SUFFIXES and _is_tiff(path)
        return tiff.tiff_pages(path) if paged else {0: False}


def read_software(path: Path) -> str:
    """EXIF's Software tag, without decoding the pixels. Empty if the file has none, or is broken."""
    reader = MetadataReader()
    with suppress(RestoreError), _blaming(path), path.open("rb") as file:
        if _is_tiff(path):
            reader.read_directories(file)
        else:
            reader.read_exif(Image.open(file, formats=["PNG", "JPEG", "WEBP"]).info.get("exif"))
    return reader.metadata.software


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def _is_tiff(path: Path) -> bool:
    return _start(path).startswith(tiff.SIGNATURES)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Whatever goes wrong inside the block is reported as a problem with the file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except UnidentifiedImageError as error:
        raise RestoreError(
            f"Cannot read {path}: it is damaged, or not a PNG, JPEG, HEIC, WebP, AVIF, BMP, GIF, "
            "PPM or ordinary TIFF image. Save it as a PNG, or remove it."
        ) from error
    except MemoryError:
        raise
    except Exception as error:  # Decoders fail on broken input in every way.
        raise RestoreError(
            f"Cannot read {path}: {first_line(error).rstrip('.')}. Replace or remove the file."
        ) from error

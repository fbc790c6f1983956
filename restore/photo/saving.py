"""Writing a restored photo in the format that its name asks for."""

from pathlib import Path
from typing import Any

from PIL import Image

from restore.errors import RestoreError, first_line, require
from restore.files.atomic import atomic_path
from restore.files.images import Photo

JPEG = ("JPEG", {"quality": 95, "subsampling": 0})
TIFF = ("TIFF", {"compression": "tiff_adobe_deflate"})
FORMATS: dict[str, tuple[str, dict[str, Any]]] = {
    ".png": ("PNG", {"compress_level": 3}),
    ".jpg": JPEG,
    ".jpeg": JPEG,
    ".tif": TIFF,
    ".tiff": TIFF,
    ".webp": ("WEBP", {"lossless": True, "exact": True}),
}


def check_format(alpha: Image.Image | None, path: Path) -> None:
    see_through = alpha is not None and alpha.getextrema() != (255, 255)
    require(
        not see_through or FORMATS[path.suffix.lower()] is not JPEG,
        f"The photo has transparency, which {path.name} cannot hold. Write a .png.",
    )


def write_photo(path: Path, photo: Photo) -> None:
    name, settings = FORMATS[path.suffix.lower()]
    settings = settings | ({"dpi": photo.dpi} if photo.dpi else {})
    image = photo.to_pil()
    image = image.convert(image.mode.removesuffix("A")) if name == "JPEG" else image
    with atomic_path(path) as partial:
        try:
            image.save(partial, name, icc_profile=photo.profile, **settings)
        except ValueError as error:
            raise RestoreError(
                f"Cannot write {path}: {first_line(error)}. Write a .png."
            ) from error

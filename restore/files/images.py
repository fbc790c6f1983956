"""Image files. Inside the library an image is a float (3,H,W) tensor in [-1,1]."""

from collections import Counter
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from restore.errors import require
from restore.files.atomic import atomic_path
from restore.files.formats.png import encode_png
from restore.files.photo import MAX_PIXELS, Photo
from restore.files.reading import SUFFIXES, read_photo
from restore.maths.scaling import size_of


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


def read_image(path: Path, size: int | None = None) -> Tensor:
    """A file's colours. With `size`, the central square after the shorter side is brought to it."""
    photo = read_photo(path)
    require(
        not photo.beyond_range,
        f"Cannot use {path}: its values lie outside 0 to 1. Scale them, or remove the file.",
    )
    if size is None:
        return photo.pixels
    square = _central_square(photo.pixels, size)
    if photo.sample_type == np.uint8:  # On 8-bit levels, so that a saved copy is exact.
        square = to_bytes(square) / 127.5 - 1
    return square.clamp(-1, 1).contiguous()


def _central_square(pixels: Tensor, size: int) -> Tensor:
    (height, width), shorter = size_of(pixels), min(size_of(pixels))
    rows, columns = (round(side * size / shorter) for side in (height, width))
    top, left = (rows - size) // 2, (columns - size) // 2
    if shorter != size and rows * columns > MAX_PIXELS:
        # Pillow resizes a part alone, with the same filter. Only its rounding errors differ.
        down, across = height / rows, width / columns
        box = left * across, top * down, (left + size) * across, (top + size) * down
        planes = [
            Image.fromarray(plane.numpy()).resize((size, size), Image.Resampling.BICUBIC, box)
            for plane in pixels
        ]
        return torch.from_numpy(np.array(planes))
    if shorter != size:
        pixels = F.interpolate(pixels[None], (rows, columns), mode="bicubic", antialias=True)[0]
    return pixels[:, top : top + size, left : left + size]


def to_bytes(pixels: Tensor) -> Tensor:
    return torch.from_numpy(Photo(pixels.detach().float().cpu()).samples()).permute(2, 0, 1)


def to_pil(pixels: Tensor) -> Image.Image:
    return Image.fromarray(to_bytes(pixels).permute(1, 2, 0).numpy())


def write_png(path: Path, image: Tensor | Image.Image) -> None:
    with atomic_path(path) as partial:
        if isinstance(image, Tensor):
            partial.write_bytes(encode_png(Photo(image.detach().float().cpu()), "uint8"))
        else:
            image.save(partial, "PNG", compress_level=1)

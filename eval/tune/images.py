"""The images that a search is scored on."""

from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from restore.errors import require
from restore.files.images import read_image, write_png
from restore.jobs.datasets import Dataset
from restore.maths.scaling import size_of


def tuning_files(root: Any, count: int, dataset: Dataset) -> list[Path]:
    """From each of the folders in turn; with none, from the data set's training images."""
    if root is None:
        require(
            dataset.name not in ("demo", "folder"),
            "Tuning needs images that are not the test images. Pass tuning.root=FOLDER.",
        )
        every = dataset.files("train")
        paths = every[:: max(1, len(every) // count)]
    else:
        folders = [
            Path(str(each)).expanduser() for each in (root if isinstance(root, list) else [root])
        ]
        for folder in folders:
            require(folder.is_dir(), f"There is no folder {folder}. Check tuning.root.")
        lists = (replace(dataset, name="folder", root=str(f)).files("test") for f in folders)
        paths = [path for path in chain(*zip_longest(*lists)) if path]
    return paths[:count]


def write_crops(paths: list[Path], size: int | None, crop: int | None, folder: Path) -> None:
    """Each image at the test images' size, or a square of it at a fixed, random place."""
    for number, path in enumerate(paths):
        pixels = read_image(path, size)
        if crop:
            require(crop <= min(size_of(pixels)), f"tuning.crop={crop} is larger than {path}.")
            top, left = np.random.default_rng(number).integers(
                np.subtract(size_of(pixels), crop - 1)
            )
            pixels = pixels[:, top : top + crop, left : left + crop]
        write_png(folder / f"{number:05}.png", pixels)

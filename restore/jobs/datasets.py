"""Data sets: which files of a folder belong to a split. Splits go by file name alone."""

import math
import re
import zipfile
from dataclasses import dataclass, fields
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from restore.config.checks import require_count, require_keys
from restore.errors import RestoreError, require
from restore.files.downloads import Source, fetch, turn_to_write
from restore.files.images import MAX_PIXELS, list_images

Split = Literal["train", "test"]

MAX_SIDE = math.isqrt(MAX_PIXELS)
DEMO_PHOTOS = ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg")
DIV2K_URL = "https://data.vision.ee.ethz.ch/cvl/DIV2K"
HOW_TO_GET = {
    "ffhq": "Download the images from https://github.com/NVlabs/ffhq-dataset, keep their names "
    "(00000.png to 00999.png are for testing, the rest for training)",
    "imagenet": "Register at https://image-net.org, unpack ILSVRC2012_img_val.tar (testing) or "
    "ILSVRC2012_img_train.tar and the archives inside it (training), keep the files' names",
    "div2k": f"Unpack {DIV2K_URL}/DIV2K_valid_HR.zip (testing) or DIV2K_train_HR.zip (training)",
}


@dataclass(frozen=True)
class Dataset:
    """The fields of conf/dataset. `size` is the side of the square that images are brought to."""

    name: str
    root: str | None = None
    limit: int | None = None
    size: int | None = None

    def __post_init__(self) -> None:
        if self.limit is not None:
            require_count("dataset.limit", self.limit)
        if self.size is not None:
            require_count("dataset.size", self.size, most=MAX_SIDE)

    @classmethod
    def of(cls, settings: dict[str, Any]) -> Dataset:
        require_keys(settings, [field.name for field in fields(cls)], "dataset")
        return cls(**settings)

    def files(self, split: Split) -> list[Path]:
        """Every file of the split, in the order in which `limit` takes them."""
        if self.name == "demo":
            require(
                self.root is None,
                "dataset=demo has no root. For your own images add dataset=folder.",
            )
            return [Path(str(files("skimage") / "data" / name)) for name in DEMO_PHOTOS]
        root = self._folder(split)
        if self.name not in HOW_TO_GET:
            paths = list_images(root, recursive=split == "train")
            require(paths, f"{root} holds no images. Set dataset.root to a folder of image files.")
            return paths
        paths = [
            p for p in list_images(root, recursive=True) if _split_of(self.name, p.stem) == split
        ]
        require(paths, self._absent(f"{root} holds no {split} images of {self.name}"))
        return sorted(paths, key=_imagenet_order if self.name == "imagenet" else lambda p: p.name)

    def _folder(self, split: Split) -> Path:
        if self.root is None and self.name == "div2k":
            return _download_div2k(split)
        if self.root is None:
            raise RestoreError(self._absent(f"dataset={self.name} needs a folder"))
        root = Path(str(self.root)).expanduser()
        require(root.is_dir(), self._absent(f"There is no folder {root}"))
        return root

    def _absent(self, cause: str) -> str:
        cure = HOW_TO_GET.get(self.name, "Put the images in a folder")
        return f"{cause}. {cure}, and pass dataset.root=FOLDER."


def _number(stem: str) -> int | None:
    match = re.fullmatch(r"(?:img|ILSVRC2012_val_)?(\d+)", stem)
    return int(match[1]) if match else None


def _split_of(dataset: str, stem: str) -> Split | None:
    if dataset == "imagenet" and re.fullmatch(r"n\d{8}_\d+", stem):
        return "train"
    if (number := _number(stem)) is None:
        return None
    held_out = {"ffhq": number < 1000, "div2k": number > 800, "imagenet": True}[dataset]
    return "test" if held_out else "train"


def _imagenet_order(path: Path) -> tuple[int, str]:
    """Validation images count up from number 49000, where DAPS's test set starts, and wrap round."""
    return ((_number(path.stem) or 0) - 49000) % 50001, path.name


def _download_div2k(split: Split) -> Path:
    name, megabytes = ("DIV2K_train_HR", 3530) if split == "train" else ("DIV2K_valid_HR", 449)
    source = Source(f"{name}.zip", megabytes, url=f"{DIV2K_URL}/{name}.zip")
    folder = source.cache_path.with_suffix("")
    if folder.is_dir():  # Without the lock, since the cache may be read-only.
        return folder
    with turn_to_write(folder):  # Several processes may share the job.
        if not folder.is_dir():
            archive = fetch(source, otherwise="pass an unpacked copy as dataset.root=FOLDER")
            with zipfile.ZipFile(archive) as bundle:
                bundle.extractall(folder.with_suffix(".partial"))
            folder.with_suffix(".partial").rename(folder)
    return folder

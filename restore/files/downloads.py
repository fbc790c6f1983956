"""Fetching weights and data sets into the user's cache."""

import logging
import shutil
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlretrieve

import torch
from filelock import FileLock
from tqdm import tqdm

from restore.errors import RestoreError, require
from restore.files import hub
from restore.files.integrity import is_whole

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """Where a file is published: exactly one of a hub repository, a URL, or Google Drive."""

    file: str
    megabytes: int
    hub: str | None = None
    url: str | None = None
    drive_file: str | None = None
    drive_folder: str | None = None
    sha256: str = ""
    """The digest, or its first characters, where one is published."""

    @property
    def page(self) -> str:
        if self.hub:
            return f"https://huggingface.co/{self.hub}"
        if self.drive_folder:
            return f"https://drive.google.com/drive/folders/{self.drive_folder}"
        return self.url or f"https://drive.google.com/uc?id={self.drive_file}"

    @property
    def cache_path(self) -> Path:
        # Fine-tuned files in a Drive folder carry the same names as the originals.
        return Path(torch.hub.get_dir(), "checkpoints", self.drive_folder or "", self.file)


def fetch(source: Source, otherwise: str) -> Path:
    """A whole local copy of `source`, downloaded if need be, and once for all processes.

    `otherwise` is the user's way round a failure.
    """
    if path := _cached(source):
        return path
    try:
        with turn_to_write(source.cache_path):
            return _cached(source) or _download(source)
    except Exception as error:  # Each client has its own family of errors.
        cause = textwrap.shorten(str(error), 400) or type(error).__name__
        raise RestoreError(
            f"Could not download {source.file} ({cause}). Run the command again later, or "
            f"save it as {source.cache_path} from {source.page}, or {otherwise}."
        ) from error


@contextmanager
def turn_to_write(path: Path) -> Iterator[None]:
    """Waits until no other process is making this file of the cache."""
    (locks := Path(torch.hub.get_dir(), "locks")).mkdir(parents=True, exist_ok=True)
    with FileLock(locks / f"{path.parent.name}-{path.name}.lock"):
        yield


def _cached(source: Source) -> Path | None:
    places = source.cache_path, source.hub and hub.cached_file(source.hub, source.file)
    return next((path for path in places if path and is_whole(path, source.sha256)), None)


def _download(source: Source) -> Path:
    log.info("Downloading %s (%d MB) from %s", source.file, source.megabytes, source.page)
    if source.hub:
        return _checked(hub.download_file(source.hub, source.file), source)
    # One place for each file, so that the next try clears what a killed one left.
    folder = source.cache_path.with_name(f".{source.file}.partial")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        (_from_url if source.url else _from_drive)(source, folder / source.file)
        return _checked(folder / source.file, source).replace(source.cache_path)
    finally:
        shutil.rmtree(folder)


def _checked(path: Path, source: Source) -> Path:
    require(is_whole(path, source.sha256), "what came is cut short, damaged, or only a web page")
    return path


def _from_url(source: Source, target: Path) -> None:
    """Unlike PyTorch's downloader, this one compares the length with what the server announced."""
    with tqdm(total=source.megabytes * 10**6, unit="B", unit_scale=True, disable=None) as bar:
        urlretrieve(source.page, target, lambda blocks, size, _: bar.update(blocks and size))


def _from_drive(source: Source, target: Path) -> None:
    import gdown

    file_id = source.drive_file
    if source.drive_folder:
        listing = gdown.download_folder(id=source.drive_folder, skip_download=True, quiet=True)
        file_id = {Path(entry.path).name: entry.id for entry in listing}[source.file]
    gdown.download(id=file_id, output=str(target))

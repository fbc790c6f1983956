"""Fetching weights and data sets into the user's cache."""

import logging
from dataclasses import dataclass
from pathlib import Path

import torch

from restore.errors import RestoreError, first_line, require
from restore.files.atomic import atomic_path
from restore.files.digests import file_digest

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
    """The local copy of `source`, downloaded if need be. `otherwise` is the user's way round a failure."""
    if source.cache_path.is_file():
        return source.cache_path
    try:
        return _from_hub(source.hub, source) if source.hub else _download(source)
    except RestoreError:
        raise
    except Exception as error:  # Each client has its own family of errors.
        by_hand = (
            "Check the connection to" if source.hub else f"Save it as {source.cache_path} from"
        )
        raise RestoreError(
            f"Could not download {source.file} ({first_line(error)}). "
            f"{by_hand} {source.page}, or {otherwise}."
        ) from error


def _announce(source: Source) -> None:
    log.info("Downloading %s (%d MB) from %s", source.file, source.megabytes, source.page)


def _from_hub(repository: str, source: Source) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, source.file), str):
        return Path(cached)
    _announce(source)
    return Path(hf_hub_download(repository, source.file))


def _download(source: Source) -> Path:
    _announce(source)
    with atomic_path(source.cache_path) as partial:
        if source.url:
            torch.hub.download_url_to_file(source.url, str(partial))
        else:
            _from_drive(source, partial)
        require(
            file_digest(partial).startswith(source.sha256),
            f"The download of {source.file} from {source.page} is damaged. Run the command again.",
        )
    return source.cache_path


def _from_drive(source: Source, target: Path) -> None:
    import gdown

    file_id = source.drive_file
    if source.drive_folder:
        listing = gdown.download_folder(id=source.drive_folder, skip_download=True, quiet=True)
        file_id = {Path(entry.path).name: entry.id for entry in listing}[source.file]
    gdown.download(id=file_id, output=str(target))

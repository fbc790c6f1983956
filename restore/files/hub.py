"""Files and diffusers models from the Hugging Face hub, whose client locks its own cache."""

import logging
import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from restore.errors import RestoreError, first_line, require
from restore.files.integrity import is_whole

log = logging.getLogger(__name__)

TEXT_FILES = ["*.json", "*.txt"]
WEIGHTS = re.compile(r"(diffusion_pytorch_|pytorch_)?model(-\d+-of-\d+)?\.(safetensors|bin)")
UNUSED_PARTS = ("safety_checker", "text_encoder_3")
"""SD3 works without its largest text encoder, as its makers intend for small machines."""


def cached_file(repository: str, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(repository, file)
    return Path(cached) if isinstance(cached, str) else None


def download_file(repository: str, file: str) -> Path:
    """Replaces a cached copy."""
    from huggingface_hub import hf_hub_download

    stale = cached_file(repository, file) is not None
    return Path(hf_hub_download(repository, file, force_download=stale))


def find_model(name: str) -> Path:
    """The folder of a diffusers model: `name` itself, or the hub's copy of that repository."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    try:
        return _hub_model(name)
    except RestoreError:
        raise
    except Exception as error:  # The hub's client raises its transport's errors too.
        raise RestoreError(
            f"{name} is not a folder, and could not be downloaded ({first_line(error)}). "
            "Run the command again, or pass prior.weights=FOLDER with a copy of the model."
        ) from error


def _hub_model(name: str) -> Path:
    from huggingface_hub import model_info, snapshot_download

    try:
        listing = model_info(name, files_metadata=True, timeout=10).siblings or []
    except Exception:
        if folder := _cached_model(name):
            return folder
        raise
    sizes = {file.rfilename: file.size or 0 for file in listing}
    weights = wanted_weights(sizes)
    require(weights, f"{name} has no weights in diffusers' format. Choose another model.")
    if missing := sum(sizes[file] for file in weights if not cached_file(name, file)):
        log.info("Downloading %s (%d MB) from the Hugging Face hub", name, missing / 1e6)
    elif folder := _cached_model(name):
        return folder
    folder = Path(snapshot_download(name, allow_patterns=[*TEXT_FILES, *weights]))
    for file in weights:
        require(
            is_whole(folder / file) or is_whole(download_file(name, file)),
            f"The download of {file} from {name} is damaged. Run the command again.",
        )
    return folder


def _cached_model(name: str) -> Path | None:
    """The cache's copy, if it has weights and they are whole."""
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(name, allow_patterns=TEXT_FILES, local_files_only=True))
    except OSError, ValueError:
        return None
    weights = wanted_weights([path.relative_to(folder).as_posix() for path in folder.rglob("*")])
    return folder if weights and all(is_whole(folder / file) for file in weights) else None


def wanted_weights(files: Collection[str]) -> list[str]:
    """Each part's weights or their shards, as safetensors if it has them, and else as .bin files."""
    paths = [
        path
        for path in map(PurePosixPath, files)
        if WEIGHTS.fullmatch(path.name) and path.parent.name not in UNUSED_PARTS
    ]
    safe = {path.parent for path in paths if path.suffix == ".safetensors"}
    return [str(p) for p in paths if p.suffix == ".safetensors" or p.parent not in safe]

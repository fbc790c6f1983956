"""What a result depends on, as plain data: files count by their content, and code by its source."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from restore.config.objects import target_of
from restore.files.digests import file_digest, json_digest
from restore.jobs.code import own_digest

FILE_KEYS = ("weights", "embeddings")
"""Which of our own settings may name a file. Any of a user's may."""


def by_content(settings: Any) -> Any:
    """`settings` with digests in place of files' names, and with one for each user's `_target_`."""
    return json.loads(json.dumps(_by_content(settings, own=False)))


def _by_content(value: Any, own: bool) -> Any:
    if isinstance(value, list):
        return [_by_content(entry, own) for entry in value]
    if not isinstance(value, dict):
        return file_digest(path) if own and (path := _file(value)) else value
    own = is_own(value) if "_target_" in value else own
    found = {
        key: entry if key in ("name", "_target_") else _by_content(entry, own or key in FILE_KEYS)
        for key, entry in value.items()
        if key != "_partial_"
    }
    if is_own(value):
        found["code"] = own_digest(module_of(value))
    return found


def _file(value: Any) -> Path | None:
    try:
        path = Path(value).expanduser()
        return path if path.is_file() else None
    except TypeError, OSError, RuntimeError:  # It cannot even be a file's name.
        return None


def is_own(settings: dict[str, Any]) -> bool:
    """Whether the `_target_` is the user's."""
    return not settings.get("_target_", "restore.").startswith("restore.")


def module_of(settings: dict[str, Any]) -> str:
    named = settings["_target_"].rpartition(".")[0]
    return getattr(target_of(settings), "__module__", None) or named


def file_stamps(settings: Any) -> list[int]:
    """When each file that `settings` names was last changed."""
    if isinstance(settings, dict | list):
        entries = settings.values() if isinstance(settings, dict) else settings
        return [stamp for entry in entries for stamp in file_stamps(entry)]
    return [path.stat().st_mtime_ns] if (path := _file(settings)) else []


def weights_digest(network: nn.Module) -> str:
    """Of every tensor that a module holds, registered or not."""
    digest = hashlib.sha256()
    loose = (v for part in network.modules() for v in vars(part).values() if isinstance(v, Tensor))
    for tensor in (*network.parameters(), *network.buffers(), *loose):
        digest.update(tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def folder_name(words: list[str], identity: Any) -> str:
    return re.sub(r"[^\w.-]+", "_", "-".join(map(str, words))) + "-" + json_digest(identity)[:8]

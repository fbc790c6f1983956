"""Reading weight files strictly, and without running pickled code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from restore.errors import RestoreError, require
from restore.files.atomic import atomic_path
from restore.files.digests import file_digest, json_digest
from restore.files.downloads import Source, fetch
from restore.files.pickles import load_saved

FORMAT = 1
INDEX = ".index.json"
HEADER_KEY = "subspace_restore"


def locate(weights: str | Path | None, source: Source | None, option: str) -> Path:
    """The file that the user named with `option`, or else the published one."""
    if weights is None:
        if source is None:
            raise RestoreError(f"There are no weights to download. Pass {option}=PATH.")
        return fetch(source, otherwise=f"pass a copy as {option}=PATH")
    path = Path(weights).expanduser()
    require(path.is_file(), f"There is no weights file at {path}. Check {option}.")
    return path


def read_weights(path: Path, inert_objects: bool = False) -> dict[str, Any]:
    """`path` may be an index of shards. With `inert_objects`, a trainer's leftovers are passed over."""
    if path.name.endswith(INDEX):
        return {k: v for shard in _shards(path) for k, v in read_weights(shard).items()}
    try:
        state = (
            load_file(path) if path.suffix == ".safetensors" else load_saved(path, inert_objects)
        )
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise RestoreError(
            f"Cannot read {path}: it is cut short, or holds something other than tensors. "
            "Download or export it again."
        ) from error
    require(isinstance(state, dict), f"{path} does not hold named tensors. Pass a state dict.")
    return state


def weights_digest(path: Path) -> str:
    """Of a weights file, or of all the shards that an index names."""
    if path.name.endswith(INDEX):
        return json_digest([file_digest(shard) for shard in _shards(path)])
    return file_digest(path)


def _shards(index: Path) -> list[Path]:
    try:
        names = set(json.loads(index.read_bytes())["weight_map"].values())
    except (ValueError, KeyError) as error:
        raise RestoreError(f"{index} is no index of shards. Download it again.") from error
    return [index.with_name(name) for name in sorted(names)]


def load_strictly(network: nn.Module, state: Mapping[str, Any], path: Path, expected: str) -> None:
    """Give `network`, which may be on the meta device, exactly the tensors in `state`."""
    shapes = {key: tensor.shape for key, tensor in network.state_dict().items()}
    shared = shapes.keys() & state.keys()
    faults = {
        "missing": shapes.keys() - shared,
        "unexpected": state.keys() - shared,
        "of another shape": {k for k in shared if getattr(state[k], "shape", None) != shapes[k]},
    }
    found = [f"{len(keys)} {fault}, such as {min(keys)}" for fault, keys in faults.items() if keys]
    require(
        not found,
        f"{path} is not a checkpoint of {expected} (tensors: {'; '.join(found)}). "
        "Pass the matching file, or choose the model that this one belongs to.",
    )
    tensors: dict[str, Tensor] = {key: state[key].float() for key in shapes}
    network.load_state_dict(tensors, assign=True)


def write_described(
    path: Path, network: nn.Module, header: dict[str, Any], dtype: torch.dtype
) -> None:
    """A safetensors file whose header says, in JSON, what the weights are for."""
    tensors = {
        name: t.detach().to("cpu", dtype).contiguous() for name, t in network.state_dict().items()
    }
    with atomic_path(path) as partial:
        partial.write_bytes(save(tensors, {HEADER_KEY: json.dumps({"format": FORMAT, **header})}))


def read_described_header(path: Path, key: str, expected: str) -> dict[str, Any]:
    """The header of `write_described`, which must have `key`. `expected` ends the error message."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[HEADER_KEY])
    except (SafetensorError, KeyError, ValueError) as error:
        raise RestoreError(f"{path} is not {expected}") from error
    require(
        header["format"] <= FORMAT,
        f"{path} has format {header['format']}, and this version reads up to {FORMAT}. "
        "Upgrade subspace-restore.",
    )
    require(key in header, f"{path} is not {expected}")
    return header

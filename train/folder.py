"""A training run's folder: what it holds, and whether a run may go on from there."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open

from restore.errors import RestoreError, require
from restore.files.weights import read_described_header
from restore.jobs.folder import OutputFolder

log = logging.getLogger(__name__)

STATE_FORMAT = 2
STATE_FILE = "last.ckpt"
RUN_FILE = "wandb.json"
SCORES_FILE = "scores.json"
OWN_PICTURE = re.compile(r"(.*)/(previews/step-\d+\.png|wandb/[^/]+/files/media/.*)")


@dataclass(frozen=True)
class TrainingFolder(OutputFolder):
    export_name: str

    outputs = (STATE_FILE, "prior.safetensors", "silo.safetensors", "turbo.safetensors")
    pictures = ("previews",)
    marker = "start"

    @property
    def state(self) -> Path:
        return self.path / STATE_FILE

    @property
    def export(self) -> Path:
        return self.path / self.export_name

    def was_made_with(self, settings: dict[str, Any]) -> bool:
        return settings.items() <= (self._export_notes() or {}).items()

    def saved_step(self) -> int | None:
        """That of the checkpoint, if there is a whole one."""
        try:
            state = torch.load(self.state, "cpu", weights_only=True, mmap=True)
            version, step = state["format"], state["global_step"]
        except Exception as error:  # A damaged pickle can raise nearly anything.
            if isinstance(error, PermissionError):
                raise
            return None
        require(version <= STATE_FORMAT, f"{self.state} is from a later version. Upgrade.")
        return step

    def is_done_without_state(self, steps: int, dtype: torch.dtype) -> bool:
        """With no whole checkpoint, whether the export is all that was asked for.

        If there is one and it is not, refuse: training would start afresh and replace it.
        """
        lost = f"{self.state} is {'damaged' if self.state.exists() else 'missing'}"
        if (notes := self._export_notes()) is None:
            if self.state.exists() or self.export.exists():
                log.warning("%s, and there is no whole export either. Starting again.", lost)
            return False
        if notes.get("steps", steps) >= steps and self._export_dtype() == dtype:
            log.warning("%s, but the run had finished.", lost)
            return True
        raise RestoreError(
            f"{lost}, and starting again would overwrite {self.export}. To start again, move that "
            "file away. To train a prior on from it, pass it as prior.weights with another "
            "output_dir."
        )

    def exported_steps(self) -> int | None:
        return (self._export_notes() or {}).get("steps")

    def _export_notes(self) -> dict[str, Any] | None:
        try:
            return read_described_header(self.export, "notes", "whole")["notes"] or {}
        except RestoreError, FileNotFoundError:
            return None

    def _export_dtype(self) -> torch.dtype:
        with safe_open(self.export, "pt") as file:
            return file.get_tensor(file.keys()[0]).dtype


def is_own_picture(path: Path) -> bool:
    """Whether a run wrote it. One whose folder is inside the data set must not be fed its previews."""
    match = OWN_PICTURE.fullmatch(f"./{path.as_posix()}")
    return bool(match and Path(match[1][2:] or ".", RUN_FILE).is_file())

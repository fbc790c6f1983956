"""Settings for a whole process. The commands choose them; the library leaves its host's alone."""

import os
from pathlib import Path

import torch

from restore.engine.memory import reuse_freed_memory


def tune_process() -> None:
    """Keep freed memory for reuse, and compiled code for later runs. Neither can be undone."""
    reuse_freed_memory()
    # PyTorch fills this in with a temporary folder, which does not outlive a reboot or a job.
    if "torchinductor_" in os.environ.get("TORCHINDUCTOR_CACHE_DIR", "torchinductor_"):
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(Path(torch.hub.get_dir()).with_name("inductor"))

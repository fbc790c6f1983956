"""One Weights & Biases run for one job, closed with the job's true exit status."""

import inspect
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from restore.config.checks import require_keys
from restore.errors import RestoreError, first_line, require

log = logging.getLogger(__name__)

MODES = ("offline", "online", "disabled")
USUAL_KEYS = {"mode", "project", "entity", "group"}


def check_tracking(settings: dict[str, Any]) -> None:
    require(settings["mode"] in MODES, f"wandb.mode must be one of {', '.join(MODES)}.")
    if settings.keys() - USUAL_KEYS:
        import wandb

        fixed = {"dir", "resume", "reinit", "settings"}
        require_keys(settings, inspect.signature(wandb.init).parameters.keys() - fixed, "wandb")


@contextmanager
def tracked(settings: dict[str, Any], folder: Path, **details: Any) -> Iterator[Any]:
    """Yield the open run, or None if tracking is disabled. `details` go to `wandb.init`."""
    if settings["mode"] == "disabled":
        yield None
        return
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    online = settings["mode"] == "online"
    try:
        require(
            not online or wandb.login(prompt=False),
            "wandb.mode=online needs a login. Run `wandb login`, or set WANDB_API_KEY.",
        )
        run = wandb.init(
            dir=folder,
            resume="allow" if online else None,
            reinit="create_new",
            settings=wandb.Settings(silent=not online, console="off"),
            **{**details, **{key: value for key, value in settings.items() if value is not None}},
        )
    except wandb.Error as error:
        raise RestoreError(
            f"W&B failed to start ({first_line(error)}). Try wandb.mode=offline."
        ) from error
    exit_code = 1
    try:
        yield run
        exit_code = 0
    finally:
        try:
            run.finish(exit_code=exit_code)
        except Exception as error:  # SLURM's SIGTERM kills W&B's helper; what that raises varies.
            log.warning("W&B could not close its run (%s).", first_line(error))

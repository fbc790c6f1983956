"""Image restoration with diffusion priors.

from restore import restore_image
better = restore_image(photo)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from restore.errors import RestoreError

if TYPE_CHECKING:
    from restore.photo.restorer import Restorer, diagnose, restore_image
    from restore.solving.interface import solve

__all__ = ["RestoreError", "Restorer", "diagnose", "restore_image", "solve"]


def __getattr__(name: str) -> Any:
    """Loads PyTorch on first use, so that the commands can show their help without it."""
    if name not in __all__:
        raise AttributeError(f"module 'restore' has no attribute {name!r}")
    home = "restore.solving.interface" if name == "solve" else "restore.photo.restorer"
    return getattr(import_module(home), name)

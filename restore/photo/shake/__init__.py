"""Finding a camera's shake from the photo alone."""

from restore.photo.shake.search import estimate_shake

__all__ = ["estimate_shake"]

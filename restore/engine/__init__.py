"""Running samplers on a device: precision, batches, compilation, memory and the clock."""

from restore.engine.core import Engine, Restoration
from restore.engine.settings import REFERENCE, EngineSettings

__all__ = ["REFERENCE", "Engine", "EngineSettings", "Restoration"]

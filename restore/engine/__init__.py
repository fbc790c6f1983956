"""Running samplers on a device: precision, batches, compilation, memory and the clock."""

from restore.engine.core import REFERENCE, Engine, EngineSettings, Restoration

__all__ = ["REFERENCE", "Engine", "EngineSettings", "Restoration"]

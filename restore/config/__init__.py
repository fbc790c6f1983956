"""Settings: the only part of the library that uses Hydra."""

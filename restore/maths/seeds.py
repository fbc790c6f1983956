"""Seeds that depend only on what they are for."""

from restore.files.digests import json_digest


def derive_seed(*parts: int | str) -> int:
    """A 63-bit seed for the stream that `parts` name."""
    return int(json_digest(parts)[:16], 16) >> 1

"""What a loss is given."""

from typing import NamedTuple

from torch import Tensor


class Example(NamedTuple):
    """One image at each scale, noise of the same shapes, and a quantile that picks the level."""

    images: dict[int, Tensor]
    noises: dict[int, Tensor]
    quantile: Tensor
    problem: str = ""
    """Why the file could not be read. A loader's worker would bury an exception in a traceback."""
    number: str = "0"
    """Its place in the run, as text, which stays on the host when a batch moves to a device."""

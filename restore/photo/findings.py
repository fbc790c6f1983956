"""What is wrong with a photo, for a person or a program to read."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from restore.photo.blind.estimate import Estimate
from restore.photo.compression import Compression
from restore.photo.harms import Blur
from restore.photo.preparation import Prepared
from restore.photo.request import Request


@dataclass(frozen=True)
class Findings:
    """The damage that a restoration undoes, whether it was stated or found."""

    noise: float
    """A standard deviation, as a fraction of the pixel range."""
    noise_stated: bool = False
    compressed: bool = False
    blur: str | None = None
    """In words, such as "a shake of 21x17 pixels"."""
    kernel: NDArray[np.float32] | None = field(default=None, compare=False, repr=False)
    scale: float = 1
    filled: float = 0
    """The share of the pixels that is filled in."""
    ignored: float = 0
    """The share that stays as it is, being overexposed, outlying or transparent."""

    @classmethod
    def of(cls, page: Prepared, request: Request, found: Estimate | None) -> "Findings":
        blur = page.damage.find(Blur)
        kernel = None if blur is None or blur.kernel.numel() == 1 else blur.kernel.numpy()
        filled, ignored = (
            0.0 if marked is None else float(marked.count_nonzero() / marked.numel())
            for marked in (page.omissions.hidden, page.omissions.ignored)
        )
        return cls(
            page.noise,
            request.noise is not None,
            page.damage.find(Compression) is not None,
            None if kernel is None else str(found or "the stated blur"),
            kernel,
            float(page.damage.scale),
            filled,
            ignored,
        )

    def __str__(self) -> str:
        origin = "given" if self.noise_stated else "estimated"
        parts = {
            f"noise {self.noise:.2g} of the pixel range ({origin})": True,
            "JPEG compression": self.compressed,
            str(self.blur): self.blur,
            f"enlarging {self.scale:.4g} times": self.scale > 1,
            f"filling in {self.filled:.1%} of it": self.filled,
            f"ignoring {self.ignored:.1%} as overexposed, outlying or transparent": self.ignored,
        }
        return ", ".join(part for part, applies in parts.items() if applies)

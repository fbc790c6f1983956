"""What is wrong with a photo, for a person or a program to read."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from restore.photo.blind.estimate import Estimate
from restore.photo.compression import Compression
from restore.photo.harms import Blur, Reduction
from restore.photo.preparation import Prepared
from restore.photo.request import Request


@dataclass(frozen=True)
class Findings:
    """The damage that a restoration undoes, whether it was stated or found. It prints as one line."""

    noise: float
    """A standard deviation, as a fraction of the pixel range."""
    noise_stated: bool
    jpeg_quality: int | None
    blur: str | None
    """In words, such as "a shake of 21x17 pixels"."""
    kernel: NDArray[np.float32] | None = field(compare=False, repr=False)
    blur_sought: bool
    """An estimate of it was asked for."""
    enlargement: str | None
    """In words."""
    filled: float
    """The share of the pixels that is filled in."""
    ignored: float
    """The share that stays as it is, being outlying or transparent."""

    @classmethod
    def of(cls, page: Prepared, request: Request, found: Estimate | None) -> Findings:
        find, words, kernel = page.damage.find, None, None
        if (blur := find(Blur)) and blur.kernel.count_nonzero() > 1:
            words = str(found or "the stated blur") + " in linear light" * blur.in_light
            kernel = blur.kernel.numpy()
        compression, reduction = find(Compression), find(Reduction)
        filled, ignored = (
            0.0 if marked is None else float(marked.count_nonzero() / marked.numel())
            for marked in (page.omissions.hidden, page.omissions.ignored)
        )
        return cls(
            noise=page.noise,
            noise_stated=request.noise is not None,
            jpeg_quality=compression.quality if compression else None,
            blur=words,
            kernel=kernel,
            blur_sought=request.seeks_shake,
            enlargement=str(reduction) if reduction else None,
            filled=filled,
            ignored=ignored,
        )

    def __str__(self) -> str:
        origin = "given" if self.noise_stated else "estimated"
        parts = (
            self.noise and f"noise {self.noise:.2g} of the pixel range ({origin})",
            self.jpeg_quality and f"JPEG compression of quality {self.jpeg_quality}",
            self.blur or (self.blur_sought and "no blur found"),
            self.enlargement,
            self.filled and f"filling in {self.filled:.1%} of it",
            self.ignored and f"ignoring {self.ignored:.1%} as outlying or transparent",
        )
        return (
            ", ".join(str(part) for part in parts if part) or "no noise, compression or clear blur"
        )

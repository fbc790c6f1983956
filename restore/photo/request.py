"""What a user asks for, checked before any photo is read."""

from dataclasses import dataclass
from numbers import Integral, Real

from restore.errors import require
from restore.photo.damage import MAX_BLUR_SIGMA, resolve_task
from restore.photo.patterns import Pattern


@dataclass
class Request:
    """The arguments of a `Restorer`'s call. An empty `task` becomes the one that the rest implies."""

    task: str = ""
    kernel: Pattern | None = None
    blur_sigma: float | None = None
    mask: Pattern | None = None
    scale: int | None = None
    noise: float | None = None
    samples: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        blur, scale, noise = self.blur_sigma, self.scale, self.noise
        require(
            isinstance(self.task, str),
            f"The task must be a name, not a {type(self.task).__name__}. Pass the rest by keyword.",
        )
        self.task = resolve_task(
            self.task, kernel=self.kernel, blur_sigma=blur, mask=self.mask, scale=scale
        )
        require(
            blur is None or (isinstance(blur, Real) and 0 < blur <= MAX_BLUR_SIGMA),
            f"--blur-sigma must be above 0 and at most {MAX_BLUR_SIGMA} pixels; it is {blur!r}.",
        )
        require(
            scale is None or (isinstance(scale, Integral) and scale >= 1),
            f"--scale must be a whole number from 1 up; it is {scale!r}.",
        )
        require(
            noise is None or (isinstance(noise, Real) and 0 <= noise <= 0.5),
            f"--noise is a fraction of the pixel range, from 0 to 0.5; it is {noise!r}. "
            "For 5 levels of 255, give 0.02.",
        )
        require(
            isinstance(self.samples, Integral) and self.samples > 0,
            f"--samples must be 1 or more; it is {self.samples!r}.",
        )
        require(
            isinstance(self.seed, Integral), f"--seed must be a whole number; it is {self.seed!r}."
        )

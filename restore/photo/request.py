"""What a user asks for, checked before any photo is read."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from numbers import Integral, Real

import numpy as np

from restore.errors import require
from restore.photo.patterns import MAX_KERNEL, Pattern
from restore.photo.tasks import AUTO, TASK_OPTIONS, resolve_task

MAX_BLUR_SIGMA, MAX_DEFOCUS = MAX_KERNEL // 8, MAX_KERNEL // 2
MOST_DENOMINATOR = 20
"""Of a scale. Tiles must start on whole pixels of both the photo and the result."""


@dataclass
class Request:
    """The arguments of a `Restorer`'s call. An empty `task` becomes the one that the rest implies."""

    task: str = ""
    kernel: Pattern | None = None
    blur_sigma: float | None = None
    mask: Pattern | None = None
    scale: float | None = None
    noise: float | None = None
    samples: int = 1
    seed: int = 0
    defocus: float | None = None
    force: bool = False
    """A stated blur is undone even if the photo contradicts it."""
    by_alpha: bool = False
    """The photo was named as its own mask."""

    def __post_init__(self) -> None:
        blur, defocus, scale, noise = self.blur_sigma, self.defocus, self.scale, self.noise
        require(
            isinstance(self.task, str),
            f"The task must be a name, not a {type(self.task).__name__}. Pass the rest by keyword.",
        )
        self.task = resolve_task(
            self.task,
            kernel=self.kernel,
            blur_sigma=blur,
            defocus=defocus,
            mask=self.mask,
            scale=scale,
        )
        require(
            blur is None or (isinstance(blur, Real) and 0 < blur <= MAX_BLUR_SIGMA),
            f"--blur-sigma must be above 0 and at most {MAX_BLUR_SIGMA} pixels; it is {blur!r}.",
        )
        require(
            defocus is None or (isinstance(defocus, Real) and 0 < defocus <= MAX_DEFOCUS),
            f"--defocus is a radius above 0 and at most {MAX_DEFOCUS} pixels; it is {defocus!r}.",
        )
        require(
            not self.seeks_shake or (blur is None and defocus is None),
            "--kernel auto estimates the whole blur. Leave out --blur-sigma and --defocus.",
        )
        require(
            scale is None or (isinstance(scale, Real) and 1 <= scale < math.inf),
            f"--scale must be a number from 1 up; it is {scale!r}.",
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

    @property
    def seeks_shake(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == AUTO

    @property
    def may_deblur(self) -> bool:
        blurs = self.kernel, self.blur_sigma, self.defocus
        return self.task == AUTO or any(blur is not None for blur in blurs)

    def before_search(self) -> Request:
        """With no blur in place of one that is yet to be estimated."""
        if self.task == AUTO:
            return replace(self, task="denoising")
        return replace(self, kernel=np.ones((1, 1))) if self.seeks_shake else self

    @property
    def exact_scale(self) -> Fraction:
        return Fraction(float(self.scale or 1)).limit_denominator(MOST_DENOMINATOR)

    @property
    def fills_alpha(self) -> bool:
        return self.by_alpha or (self.mask is None and "mask" in TASK_OPTIONS[self.task])

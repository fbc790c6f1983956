"""What happened to a photo, as an operator for any rectangle of it."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from restore import operators
from restore.errors import RestoreError, require
from restore.files.photo import MAX_PIXELS, Photo
from restore.maths.scaling import Size, size_of
from restore.operators import Draw, Operator
from restore.operators.kernels import gaussian_kernel
from restore.operators.nonlinear import FromLight, ToLight
from restore.photo.holes import Holes, fill_smoothly
from restore.photo.overexposure import overexposed
from restore.photo.patterns import MAX_KERNEL, Pattern, read_kernel, read_mask

Window = tuple[slice, slice]

TASK_OPTIONS = {
    "motion_blur": ("kernel",),
    "gaussian_blur": ("blur_sigma", "kernel"),
    "gamma_blur": ("kernel", "blur_sigma"),
    "inpainting": ("mask",),
    "box_inpainting": ("mask",),
    "super_resolution": ("scale",),
    "denoising": (),
    "hdr": (),
}
"""The options that can describe each task. The first task that takes an option is implied by it."""
MAX_BLUR_SIGMA = MAX_KERNEL // 8


def resolve_task(task: str | None, **options: object) -> str:
    """The task, once it is clear that the options which were given describe it."""
    given = [name for name, value in options.items() if value is not None]
    flags = " and ".join(map(_flag, given))
    require(len(given) <= 1, f"{flags} describe different damage. Give one of them.")
    task = task or next(
        (name for name, takes in TASK_OPTIONS.items() if given and given[0] in takes), None
    )
    if task not in TASK_OPTIONS:
        raise RestoreError(f"Choose a --task from {', '.join(TASK_OPTIONS)}.")
    takes = TASK_OPTIONS[task]
    require(not given or given[0] in takes, f"The task {task} does not take {flags}.")
    require(
        given or not takes or "mask" in takes,
        f"The task {task} needs {' or '.join(map(_flag, takes))}.",
    )
    return task


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")


@dataclass(frozen=True)
class Damage:
    """Made from the fields of a `Request`. `kernel` and `hidden` are two-dimensional."""

    task: str
    kernel: Tensor | None = None
    hidden: Tensor | None = None
    scale: int = 1
    fills_alpha: bool = False
    """The photo's transparency marks its holes, so the result is opaque."""
    ignored: Tensor | None = None
    """Pixels that would mislead: invisible ones, and overexposed trails. They stay as they are."""

    @classmethod
    def of(
        cls,
        photo: Photo,
        task: str,
        kernel: Pattern | None,
        blur_sigma: float | None,
        mask: Pattern | None,
        scale: int | None,
    ) -> "Damage":
        height, width = size_of(photo.pixels)
        if blur_sigma is not None:
            kernel = gaussian_kernel(2 * math.ceil(4 * blur_sigma) + 1, blur_sigma)
        if kernel is not None:
            return cls(task, kernel=read_kernel(kernel))
        if scale is not None:
            require(
                height * width * scale**2 <= MAX_PIXELS,
                f"The result would be {width * scale}x{height * scale}, over the limit of "
                f"{MAX_PIXELS // 10**6} megapixels. Lower --scale, or crop the photo.",
            )
            return cls(task, scale=int(scale))
        if mask is not None:
            return cls(task, hidden=read_mask(mask, (height, width)))
        if "mask" in TASK_OPTIONS[task]:
            hidden = torch.zeros(1) if photo.alpha is None else photo.alpha < 1
            require(
                hidden.any(),
                "There is nothing to fill in. Give a --mask, or a photo with transparent pixels.",
            )
            require(
                not hidden.all(), "No pixel is fully opaque, so none would be kept. Give a --mask."
            )
            return cls(task, hidden=hidden, fills_alpha=True)
        return cls(task)

    def ignoring_misleading(self, photo: Photo) -> "Damage":
        ignored = torch.zeros(size_of(photo.pixels), dtype=torch.bool)
        if photo.alpha is not None and self.hidden is None:
            ignored = photo.alpha == 0
            require(not ignored.all(), "The photo is wholly transparent. Save it without alpha.")
        if self.kernel is not None:
            ignored |= overexposed(photo.pixels, self.kernel, ignored)
        return replace(self, ignored=ignored) if ignored.any() else self

    @property
    def reach(self) -> int:
        """How far the damage spreads light, in the photo's pixels."""
        return 0 if self.kernel is None else max(self.kernel.shape) // 2

    @property
    def unknown(self) -> Tensor | None:
        """The pixels that say nothing about the scene."""
        return self.ignored if self.hidden is None else self.hidden

    def kept_alpha(self, photo: Photo) -> Tensor | None:
        return None if self.fills_alpha else photo.alpha

    def first_guess(self, pixels: Tensor) -> Tensor:
        """Holes are filled from the whole photo, since one may be larger than a tile."""
        unknown = self.unknown
        if unknown is None:
            return pixels
        guess = torch.empty_like(pixels)
        for channel, plane in enumerate(pixels):  # One at a time, to need less memory.
            guess[channel] = fill_smoothly(plane[None, None], ~unknown[None, None])[0, 0]
        return guess

    def problem(
        self, guess: Tensor, windows: list[Window], device: torch.device
    ) -> tuple[Operator, Tensor]:
        """The operator and the measurement of equally large windows of `first_guess`'s result."""
        y = torch.stack([guess[:, rows, columns] for rows, columns in windows]).to(device)
        operator, unknown = self._operator(size_of(y), device), self.unknown
        # Only deblurring is misled by a smooth filling in place of the ignored pixels.
        if unknown is None or (self.hidden is None and self.kernel is None):
            return operator, y
        kept = torch.stack([~unknown[window] for window in windows])[:, None].to(y)
        if self.hidden is not None:
            return Holes(kept, y), y * kept
        if kept.all():
            return operator, y
        return operators.compose(operator, Holes(kept, y)), y * kept

    def _operator(self, size: Size, device: torch.device) -> Operator:
        draw = Draw((size[0] * self.scale, size[1] * self.scale), [], device)
        if self.kernel is None:
            if self.scale > 1:
                return operators.bicubic(draw, self.scale)
            return operators.hdr(draw) if self.task == "hdr" else operators.identity(draw)
        scene = size[0] + self.kernel.shape[0] - 1, size[1] + self.kernel.shape[1] - 1
        blur = operators.cropping_convolution(scene, self.kernel[None, None].to(device))
        if self.task == "gamma_blur":
            return operators.compose(operators.compose(ToLight(scene), blur), FromLight(size))
        return blur

    def in_frame(self, scenes: Tensor) -> Tensor:
        """Drop what was restored outside the frame."""
        if self.kernel is None:
            return scenes
        (rows, columns), (height, width) = (side - 1 for side in self.kernel.shape), size_of(scenes)
        return scenes[
            ...,
            rows // 2 : rows // 2 + height - rows,
            columns // 2 : columns // 2 + width - columns,
        ]

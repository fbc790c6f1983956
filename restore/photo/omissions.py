"""Which of a photo's pixels are left out of the fit."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from restore.errors import require
from restore.files.photo import Photo
from restore.maths.scaling import size_of
from restore.photo.patterns import read_mask
from restore.photo.request import Request


@dataclass(frozen=True)
class Omissions:
    """(H,W) maps, or None where no pixel is marked."""

    hidden: Tensor | None = None
    """Holes, which are filled in."""
    ignored: Tensor | None = None
    """Pixels that would mislead: invisible or outlying ones. They stay as they are."""
    fills_alpha: bool = False
    """The photo's transparency marks its holes, so the result is opaque."""

    @classmethod
    def of(cls, photo: Photo, request: Request) -> Omissions:
        if request.mask is not None:
            return cls(read_mask(request.mask, size_of(photo.pixels)))
        if request.fills_alpha:
            hidden = torch.zeros(1) if photo.alpha is None else photo.alpha < 1
            require(
                hidden.any(),
                "There is nothing to fill in. Give a --mask, or a photo with transparent pixels.",
            )
            require(
                not hidden.all(), "No pixel is fully opaque, so none would be kept. Give a --mask."
            )
            return cls(hidden, fills_alpha=True)
        if photo.alpha is None or photo.alpha.all():
            return cls()
        require(photo.alpha.any(), "The photo is wholly transparent. Save it without alpha.")
        return cls(ignored=photo.alpha == 0)

    def with_invisible(self, photo: Photo) -> Omissions:
        """A blur mixes transparent pixels with their neighbours, also where a mask is given."""
        if self.hidden is None or photo.alpha is None:
            return self
        return self.ignoring((photo.alpha == 0) & ~self.hidden)

    def ignoring(self, more: Tensor) -> Omissions:
        if not more.any():
            return self
        return replace(self, ignored=more if self.ignored is None else self.ignored | more)

    @property
    def unknown(self) -> Tensor | None:
        if self.hidden is None or self.ignored is None:
            return self.ignored if self.hidden is None else self.hidden
        return self.hidden | self.ignored

    def kept_alpha(self, photo: Photo) -> Tensor | None:
        return None if self.fills_alpha else photo.alpha

"""Operators and a first guess for a photo with pixels that say nothing about the scene."""

import torch
from torch import Tensor

from restore.maths.colour import LUMA
from restore.maths.filling import fill_smoothly
from restore.maths.scaling import dilate
from restore.operators import Mask

COLOUR_REACH = 4
"""How many pixels away a replacement colour may come from."""


class Holes(Mask):
    """A mask that carries a first guess at what it hides."""

    guess_is_given = True

    def __init__(self, kept: Tensor, guess: Tensor) -> None:
        super().__init__(kept)
        self.guess = guess

    def lift(self, y: Tensor) -> Tensor:
        return self.guess


def without_bleeding(pixels: Tensor, hidden: Tensor) -> Tensor:
    """Recolour the rim of the holes in a (3,H,W) photo from further out, and keep its brightness.

    JPEG shares colour between neighbours, so a scratch tints the pixels beside it, and a filling
    would continue that tint.
    """
    tinted = dilate(hidden, 1)
    luma = torch.tensordot(pixels.new_tensor(LUMA), pixels, dims=1)
    recoloured = fill_smoothly((pixels - luma)[None], ~tinted[None, None])[0].add_(luma)
    rim = tinted & dilate(~tinted, COLOUR_REACH)
    return torch.where(rim, recoloured.clamp_(-1, 1), pixels, out=recoloured)

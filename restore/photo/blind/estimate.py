"""Choosing among a shake, a lens's blur and no blur."""

from statistics import median
from typing import NamedTuple

from torch import Tensor

from restore.errors import require
from restore.maths.scaling import size_of
from restore.photo.blind.lenses import Lens, Spectrum
from restore.photo.blind.sample import Sample
from restore.photo.blind.shake import MOST_SIDE, STYLES, polished, side_for, traced
from restore.photo.blind.shapes import no_blur, width_of
from restore.photo.blind.sharpness import sharpness
from restore.photo.blind.trial import Trial, refitted

LEAST_SIDE = 40
REGION = 1024
TRIAL_WIDTH = 11
"""A trial is made so much smaller that its kernels are about this wide."""
SHAKE_LEAD = 0.02
"""By how much a shake, which is free to take any shape, must beat a lens in the trial."""


class Bar(NamedTuple):
    """How clear the evidence must be. Widths count as `width_of` does."""

    sharpness: float
    trial_gain: float
    width: float
    soft_width: float
    """Of a Gaussian, which a soft scene imitates."""
    signature: float
    """How much better than any Gaussian a shake or a disc must explain the spectrum."""


ASKED, UNASKED = Bar(2, 0.02, 4.5, 3.6, 0.01), Bar(0.57, 0.08, 4.5, 6.3, 0.07)


class Estimate(NamedTuple):
    kernel: Tensor
    lens: Lens | None = None

    def __str__(self) -> str:
        if self.lens is not None:
            return str(self.lens)
        return f"a shake of {self.kernel.shape[1]}x{self.kernel.shape[0]} pixels"


def estimate_blur(photo: Sample, noise: float, asked: bool) -> Estimate | None:
    """`noise` is the deviation of the brightness's. Unless it was `asked` for, blur must be clear."""
    bar, large = ASKED if asked else UNASKED, min(size_of(photo.brightness)) >= LEAST_SIDE
    require(
        large or not asked,
        f"--kernel auto needs a photo of at least {LEAST_SIDE} pixels a side. Give a kernel.",
    )
    if not large or sharpness(photo, noise) > bar.sharpness:
        return None
    region = photo.best_part(REGION, detail=4)
    spectrum = Spectrum(region.best_part(MOST_SIDE), noise)
    (soft, softs_surprise), (disc, discs_surprise) = map(spectrum.best_lens, (False, True))
    rings = softs_surprise - discs_surprise > bar.signature
    lens, clear = (disc, bar.width) if rings else (soft, bar.soft_width)

    shakes = [traced(region, noise, style) for style in STYLES]
    trial = Trial(region, noise, max(1, median(map(width_of, shakes)) / TRIAL_WIDTH))
    shake = polished(region, min(shakes, key=trial.surprise), noise)
    to_beat, lenses_surprise = (
        trial.surprise(no_blur()) - bar.trial_gain,
        trial.surprise(lens.kernel()),
    )
    if (
        width_of(shake) >= bar.width
        and spectrum.excess(soft.kernel(), shake) > bar.signature
        and trial.surprise(shake) < min(to_beat, lenses_surprise - SHAKE_LEAD)
    ):
        return Estimate(refitted(region.best_part(side_for(shake)), shake, noise))
    if lens.width >= clear and lenses_surprise < to_beat:
        return Estimate(lens.kernel(), lens)
    return None

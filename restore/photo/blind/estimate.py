"""Choosing among a shake, a lens's blur and no blur."""

import math
from statistics import median
from typing import NamedTuple

from torch import Tensor

from restore.errors import require
from restore.maths.scaling import size_of
from restore.photo.blind.lenses import Lens, Spectrum
from restore.photo.blind.patterned import patterned
from restore.photo.blind.sample import Sample
from restore.photo.blind.shake import MOST_SIDE, STYLES, polished, side_for, traced
from restore.photo.blind.shapes import no_blur, width_of
from restore.photo.blind.sharpness import sharpness
from restore.photo.blind.trial import TRIAL_WIDTH, Trial, refitted
from restore.photo.harms import Blur

LEAST_SIDE = 40
REGION = 1024
SHAKE_LEAD = 0.02
"""By how much a shake, which is free to take any shape, must beat a lens in the trial."""
LIGHT_LEAD = 0.01


class Bar(NamedTuple):
    """How clear the evidence must be. Widths count as `width_of` does."""

    sharpness: float
    trial_gain: float
    width: float
    soft_width: float
    """Of a Gaussian, which a soft scene imitates."""
    signature: float
    """How much better than any Gaussian a disc must explain the spectrum. For a shake, its lead in
    the trial counts too."""


ASKED = Bar(sharpness=math.inf, trial_gain=0.02, width=4.5, soft_width=3.6, signature=0.02)
UNASKED = Bar(sharpness=0.7, trial_gain=0.08, width=6, soft_width=6.3, signature=0.1)


class Estimate(NamedTuple):
    blur: Blur
    lens: Lens | None = None

    @property
    def kernel(self) -> Tensor:
        return self.blur.kernel

    def __str__(self) -> str:
        rows, columns = self.kernel.shape
        return str(self.lens or f"a shake of {columns}x{rows} pixels")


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
    part = region.best_part(MOST_SIDE)
    if not asked and patterned(part):
        return None
    spectrum = Spectrum(part, noise)
    (soft, softs_surprise), (disc, discs_surprise) = map(spectrum.best_lens, (False, True))
    rings = softs_surprise - discs_surprise > bar.signature
    lens, clear = (disc, bar.width) if rings else (soft, bar.soft_width)

    samples = {False: region, True: region.in_light()}
    roughs = [Blur(traced(samples[s.in_light], noise, s), s.in_light) for s in STYLES]
    widths = [width_of(rough.kernel) for rough in roughs]
    if max(widths) < bar.width and lens.width < clear:
        return None

    trial = Trial(region, noise, max(1, median(widths) / TRIAL_WIDTH))
    to_beat = trial.surprise(Blur(no_blur())) - bar.trial_gain
    lenses_surprise = trial.surprise(Blur(lens.kernel()))
    rough = min(roughs, key=trial.surprise).kernel
    stored, light = (polished(sample, rough, noise) for sample in samples.values())
    shake, shakes_surprise = _either(trial, Blur(stored), Blur(light, in_light=True))
    lead = lenses_surprise - shakes_surprise
    if (
        shakes_surprise < to_beat
        and width_of(shake.kernel) >= bar.width
        and lead > SHAKE_LEAD
        and lead + max(0, spectrum.excess(soft.kernel(), shake.kernel)) > bar.signature
    ):
        return Estimate(refitted(region.best_part(side_for(shake.kernel)), shake, noise))
    if lens.width < clear:
        return None
    blur, lenses_surprise = _either(trial, Blur(lens.kernel()), Blur(lens.kernel(), in_light=True))
    return Estimate(blur, lens) if lenses_surprise < to_beat else None


def _either(trial: Trial, stored: Blur, light: Blur) -> tuple[Blur, float]:
    """Programs blur the stored values, and cameras blur the light. The first is quicker to undo."""
    plain, physical = trial.surprise(stored), trial.surprise(light)
    return (light, physical) if physical < plain - LIGHT_LEAD else (stored, plain)

"""Finding the damage that a request leaves open."""

from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from restore.errors import RestoreError
from restore.files.photo import Photo
from restore.photo.blind.contradiction import contradicts
from restore.photo.blind.estimate import Estimate, estimate_blur
from restore.photo.blind.sample import Sample
from restore.photo.blind.shake import MOST_SIDE
from restore.photo.blind.shapes import no_blur
from restore.photo.damage import first_guess
from restore.photo.findings import Findings
from restore.photo.harms import Blur, Tiles
from restore.photo.noise_level import SHARED
from restore.photo.overexposure import Overexposure
from restore.photo.preparation import Prepared, prepare
from restore.photo.request import Request
from restore.photo.tasks import AUTO
from restore.run import MIN_NOISE


class Diagnosis(NamedTuple):
    prepared: Prepared
    findings: Findings

    @property
    def kernel(self) -> Tensor:
        blur = self.prepared.damage.find(Blur)
        return no_blur() if blur is None else blur.kernel


def examine(photo: Photo, request: Request, trained: bool) -> Diagnosis:
    """A sampler that was `trained` through its operators copes with JPEG and with linear light."""
    page, found = prepare(photo, request.before_search(), trained), None
    if request.seeks_shake or request.task == AUTO:
        found = estimate_blur(*_evidence(page), asked=request.seeks_shake)
    elif (blur := page.damage.find(Blur)) and not request.force:
        _check(blur.kernel, page)
    if found is not None:
        task = "motion_blur" if request.task == AUTO else request.task
        if found.blur.in_light and trained and request.exact_scale == 1:
            task = "gamma_blur"
        page = prepare(photo, replace(request, task=task, kernel=found.kernel), trained)
    return Diagnosis(page, Findings.of(page, request, found))


def _evidence(page: Prepared) -> tuple[Sample, float]:
    """The photo's brightness, and the deviation of its noise."""
    hidden = page.omissions.unknown
    sample = Sample.of(first_guess(page.photo.pixels, hidden), hidden)
    return sample, max(page.sigma, page.error, MIN_NOISE) / SHARED


def _check(kernel: Tensor, page: Prepared) -> None:
    photo, noise = _evidence(page)
    window = photo.best_window(MOST_SIDE)
    part = photo[window]
    if not contradicts(part, kernel, noise):
        return
    if overexposure := page.damage.find(Overexposure):  # Excess light contradicts any kernel.
        tiles = overexposure.corrected(Tiles([window], page.photo.pixels[None, :, *window]))
        dimmed = replace(part, brightness=tiles.pixels[0].mean(dim=0))
        # With a wild kernel, taking that light out redraws the whole picture to suit it.
        kept = (dimmed.brightness - part.brightness).abs().median() < noise
        if kept and not contradicts(dimmed, kernel, noise):
            return
    found = estimate_blur(photo, noise, asked=True)
    raise RestoreError(
        "The photo does not have the stated blur, and undoing it would do harm. "
        f"{_advice(found)} To undo the stated blur anyway, add --force."
    )


def _advice(found: Estimate | None) -> str:
    if found is None:
        return "It shows no clear blur: leave the blur out."
    return f"It shows {found}: use {found.lens.option if found.lens else '--kernel auto'}."

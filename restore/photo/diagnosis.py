"""Finding the damage that a request leaves open."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from restore.config.named import Method
from restore.engine import Engine
from restore.files.photo import Photo
from restore.photo.damage import Damage, first_guess
from restore.photo.findings import Findings
from restore.photo.harms import Blur
from restore.photo.omissions import Omissions
from restore.photo.preparation import SHARED, Prepared, prepare
from restore.photo.request import Request
from restore.photo.sampling import sample_tiles
from restore.photo.shake import estimate_shake
from restore.run import MIN_NOISE


class Diagnosis(NamedTuple):
    prepared: Prepared
    findings: Findings

    @property
    def kernel(self) -> Tensor:
        blur = self.prepared.damage.find(Blur)
        return torch.ones(1, 1) if blur is None else blur.kernel


def diagnose(photo: Photo, request: Request, method: Method, engine: Engine) -> Diagnosis:
    page = prepare(photo, request.before_search(), knows_jpeg=method.kind.unrolled)

    def deblur(plane: Tensor, kernel: Tensor, noise: float) -> Tensor:
        grey, damage = Photo(plane.expand(3, -1, -1)), Damage((Blur(kernel),))
        part = Prepared(grey, "motion_blur", damage, Omissions(), noise * SHARED, grey.span)
        return sample_tiles(engine, method.sampler(part.task), part).pixels.mean(dim=0)

    if request.seeks_shake:
        unknown = page.omissions.unknown
        pixels = first_guess(page.photo.pixels, unknown)
        kernel = estimate_shake(pixels, unknown, max(page.sigma, MIN_NOISE) / SHARED, deblur)
        page = prepare(photo, replace(request, kernel=kernel), knows_jpeg=method.kind.unrolled)
    return Diagnosis(page, Findings.of(page, request))

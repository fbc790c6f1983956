"""The Python interface for degraded photos."""

import logging
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from restore.config.named import Method
from restore.engine import Engine, EngineSettings
from restore.engine.host import usual_defaults
from restore.errors import require
from restore.files.photo import Photo
from restore.photo.diagnosis import Diagnosis, examine
from restore.photo.findings import Findings
from restore.photo.finishing import finished
from restore.photo.inputs import as_photo, like
from restore.photo.patterns import Pattern
from restore.photo.request import Request
from restore.photo.sampling import Progress, sample_tiles
from restore.priors import Prior
from restore.run import MIN_NOISE
from restore.samplers import Sampler

type Picture = Image.Image | NDArray[Any] | Tensor

DEFAULT_SAMPLER = "subdaps_turbo"
ZERO_SHOT_SAMPLER = "subdaps_fast"
"""The default for several samples, and with a prior that was not trained through the default one."""
MOST_MISFIT, ALARMING_MISFIT, MOST_RAISE = 2.0, 3.0, 4.0
"""In deviations of the noise. A result that fits its photo has a misfit of about 1, or less."""

log = logging.getLogger(__name__)


class Restorer:
    """Loads a prior once, and then restores any number of photos.

    `sampler` and `prior` are names as in `python -m eval`, or objects. `prior` may also be the path
    of a prior.safetensors, and is by default the sampler's usual one. `config_dir` is a folder with
    your own samplers and priors.
    """

    @usual_defaults()
    def __init__(
        self,
        sampler: str | Sampler | None = None,
        prior: str | Path | Prior | None = None,
        device: str = "auto",
        config_dir: str | Path | None = None,
    ) -> None:
        self._by_default = sampler is None and prior is None
        self._place = device, config_dir
        if sampler is None and prior is not None:
            prior = Method(ZERO_SHOT_SAMPLER, config_dir).load_prior(prior)
            sampler = DEFAULT_SAMPLER if prior.unrolled else ZERO_SHOT_SAMPLER
        self.method = Method(DEFAULT_SAMPLER if sampler is None else sampler, config_dir)
        kind = self.method.kind
        require(
            not kind.trained_for_one_operator,
            f"{kind.__name__} knows only the one operator that it was trained for, so it cannot "
            "restore your photos. Choose another sampler, such as latent_daps.",
        )
        settings = EngineSettings(device)
        self.engine = Engine(self.method.load_prior(prior), settings)

    @usual_defaults()
    def __call__[Given: Picture](
        self,
        image: Given,
        task: str | None = None,
        *,
        kernel: Pattern | None = None,
        blur_sigma: float | None = None,
        defocus: float | None = None,
        mask: Pattern | None = None,
        scale: float | None = None,
        noise: float | None = None,
        samples: int = 1,
        seed: int = 0,
        force: bool = False,
    ) -> Given:
        """The restored image, in the type, layout and range of `image`.

        `image` is a PIL image, an (H,W) or (H,W,3) array, or an (H,W) or (3,H,W) tensor; floats run
        from 0 to 1. Any of `kernel`, `blur_sigma`, `defocus` (a radius), `mask` (white is filled in)
        and `scale` describe the damage together, and imply a `task`. With none, the damage is found
        from the image. `kernel="auto"` looks for a blur even if none is clear, and `force` undoes
        a stated one that the image contradicts. `noise` is a standard deviation, as a fraction of
        the full pixel range; it is estimated unless given. Several `samples` are averaged.
        """
        task = "" if task is None else task
        request = Request(
            task, kernel, blur_sigma, mask, scale, noise, samples, seed, defocus, force
        )
        restorer = self.for_samples(samples)
        restored, _ = restorer.restore(restorer.examine(as_photo(image), request), samples, seed)
        return cast(Given, like(image, restored))

    @usual_defaults()
    def diagnose(self, image: Picture, task: str | None = None, **options: Any) -> Findings:
        """What a call with the same arguments would undo. Nothing is restored."""
        request = Request(task or "", **options)
        return self.for_samples(request.samples).examine(as_photo(image), request).findings

    def for_samples(self, samples: int) -> Restorer:
        """The default sampler's draws differ only in grain, so they would show no uncertainty."""
        return self._zero_shot if self._by_default and samples > 1 else self

    @cached_property
    def _zero_shot(self) -> Restorer:
        return Restorer(ZERO_SHOT_SAMPLER, None, *self._place)

    @usual_defaults()
    def examine(self, photo: Photo, request: Request) -> Diagnosis:
        return examine(photo, request, trained=self.method.kind.unrolled)

    @usual_defaults()
    def restore(
        self,
        diagnosis: Diagnosis,
        samples: int = 1,
        seed: int = 0,
        progress: Progress = lambda share: None,
    ) -> tuple[Photo, Tensor | None]:
        """The result and, for several samples, a picture of their spread."""
        prepared = diagnosis.prepared
        if prepared.harmless and samples == 1:
            return finished(prepared, prepared.photo.pixels.clone()), None
        sampler = self.method.sampler(prepared.task)
        # The default sampler magnifies whatever a blur cannot explain.
        found = diagnosis.findings
        may_raise_noise = sampler.unrolled and found.blur is not None and not found.noise_stated
        while True:
            pixels, spread, misfit = sample_tiles(
                self.engine, sampler, prepared, samples, seed, progress
            )
            if prepared.clips(pixels):
                prepared = prepared.with_more_room()
            elif misfit > MOST_MISFIT and may_raise_noise:
                sigma = max(prepared.sigma, MIN_NOISE) * min(misfit, MOST_RAISE)
                prepared, may_raise_noise = replace(prepared, sigma=sigma), False
                log.info("The result missed the photo. Again, with noise %.2g.", prepared.noise)
            else:
                break
            del pixels, spread
        if misfit > ALARMING_MISFIT:
            log.warning(
                "Damaged again, the result misses the photo by %.1f times its noise. "
                "Check the damage, or raise --noise.",
                misfit,
            )
        if spread is not None:
            spread = (spread[0] + 1).div_(prepared.gain).sub_(1).expand_as(spread)
        return finished(prepared, pixels), spread


def restore_image[Given: Picture](image: Given, task: str | None = None, **options: Any) -> Given:
    """Restore one image with the default prior and sampler. Takes what a `Restorer`'s call takes."""
    return Restorer()(image, task, **options)


def diagnose(image: Picture, task: str | None = None, **options: Any) -> Findings:
    """What `restore_image` would undo, given the same arguments."""
    return Restorer().diagnose(image, task, **options)

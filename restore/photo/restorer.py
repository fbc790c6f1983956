"""The Python interface for degraded photos."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from restore.config.named import Method
from restore.engine import Engine, EngineSettings
from restore.engine.host import usual_defaults
from restore.errors import RestoreError, require
from restore.files.photo import Photo
from restore.jobs.samples import restore_samples
from restore.maths.scaling import size_of
from restore.maths.seeds import derive_seed
from restore.photo.damage import Damage, first_guess
from restore.photo.finishing import finished
from restore.photo.harms import Blur
from restore.photo.inputs import as_photo, like
from restore.photo.omissions import Omissions
from restore.photo.patterns import Pattern
from restore.photo.preparation import SHARED, Prepared, prepare
from restore.photo.request import Request
from restore.photo.shake import estimate_shake
from restore.photo.tiles import Mosaic
from restore.priors import Prior
from restore.run import MIN_NOISE
from restore.samplers import Sampler

AnyPicture = TypeVar("AnyPicture", Image.Image, NDArray[Any], Tensor)

DEFAULT_SAMPLER = "subdaps_turbo"
ZERO_SHOT_SAMPLER = "subdaps_fast"
"""The default for several samples, and with a prior that was not trained through the default one."""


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
    def __call__(
        self,
        image: AnyPicture,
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
    ) -> AnyPicture:
        """The restored image, in the type, layout and range of `image`.

        `image` is a PIL image, an (H,W) or (H,W,3) array, or an (H,W) or (3,H,W) tensor; floats run
        from 0 to 1. Any of `kernel`, `blur_sigma`, `defocus` (a radius), `mask` (white is filled in)
        and `scale` describe the damage together, and imply a `task`. `kernel="auto"` estimates a
        camera's shake. `noise` is a standard deviation, as a fraction of the full pixel range; it is
        estimated unless given. Several `samples` are averaged.
        """
        task = "" if task is None else task
        request = Request(task, kernel, blur_sigma, mask, scale, noise, samples, seed, defocus)
        restorer = self.for_samples(samples)
        restored, _ = restorer.restore(restorer.prepare(as_photo(image), request), samples, seed)
        return cast(AnyPicture, like(image, restored))

    def for_samples(self, samples: int) -> "Restorer":
        """The default sampler's draws differ only in grain, so they would show no uncertainty."""
        return self._zero_shot if self._by_default and samples > 1 else self

    @cached_property
    def _zero_shot(self) -> "Restorer":
        return Restorer(ZERO_SHOT_SAMPLER, None, *self._place)

    @usual_defaults()
    def prepare(self, photo: Photo, request: Request) -> Prepared:
        if request.seeks_shake:
            request = replace(request, kernel=self._shake(photo, request))
        return prepare(photo, request, knows_jpeg=self.method.kind.unrolled)

    def _shake(self, photo: Photo, request: Request) -> Tensor:
        page = prepare(photo, request.before_search())

        def deblur(plane: Tensor, kernel: Tensor, noise: float) -> Tensor:
            grey, damage = Photo(plane.expand(3, -1, -1)), Damage((Blur(kernel),))
            part = Prepared(grey, "motion_blur", damage, Omissions(), noise * SHARED, grey.span)
            return self._sample(part, 1, request.seed, lambda share: None)[0].mean(dim=0)

        unknown = page.omissions.unknown
        pixels = first_guess(page.photo.pixels, unknown)
        return estimate_shake(pixels, unknown, max(page.sigma, MIN_NOISE) / SHARED, deblur)

    @usual_defaults()
    def restore(
        self,
        prepared: Prepared,
        samples: int = 1,
        seed: int = 0,
        progress: Callable[[float], object] = lambda share: None,
    ) -> tuple[Photo, Tensor | None]:
        """The result and, for several samples, a picture of their spread."""
        pixels, spread = self._sample(prepared, samples, seed, progress)
        while prepared.clips(pixels):
            del pixels, spread
            prepared = prepared.with_more_room()
            pixels, spread = self._sample(prepared, samples, seed, progress)
        if spread is not None:
            spread = (spread[0] + 1).div_(prepared.gain).sub_(1).expand_as(spread)
        return finished(prepared, pixels), spread

    def _sample(
        self, prepared: Prepared, samples: int, seed: int, progress: Callable[[float], object]
    ) -> tuple[Tensor, Tensor | None]:
        photo, damage, sigma = prepared.photo, prepared.damage, prepared.sigma
        sampler = self.method.sampler(prepared.task)
        guess = first_guess(photo.pixels, prepared.omissions.unknown)
        mosaics = [Mosaic(size_of(guess), damage) for _ in range(min(samples, 2))]
        windows, tile_size = mosaics[0].windows, mosaics[0].tile_size

        def work(numbers: Sequence[int], batches_left: int) -> list[Tensor]:
            operator, y = damage.problem(guess, [windows[n] for n in numbers], self.engine.device)
            seeds = [
                [derive_seed(int(seed), sample, n) for n in numbers] for sample in range(samples)
            ]
            result, spread = restore_samples(
                self.engine,
                sampler,
                operator,
                y,
                sigma,
                seeds,
                lambda done: progress(done * len(numbers) / len(windows)),
                batches_left,
            )
            if failure := next(filter(None, result.failures), None):
                raise RestoreError(
                    f"The sampler {failure}. Try a higher --noise, or another sampler."
                )
            return [result.images] if spread is None else [result.images, spread]

        batches = self.engine.in_batches(range(len(windows)), sampler, tile_size, work)
        for numbers, layers in batches:
            for mosaic, tiles in zip(mosaics, layers, strict=True):
                for number, tile in zip(numbers, damage.in_frame(tiles, tile_size), strict=True):
                    mosaic.add(windows[number], tile)
        return mosaics[0].image.clamp_(-1, 1), mosaics[1].image if samples > 1 else None


def restore_image(image: AnyPicture, task: str | None = None, **options: Any) -> AnyPicture:
    """Restore one image with the default prior and sampler. Takes what a `Restorer`'s call takes."""
    return Restorer()(image, task, **options)

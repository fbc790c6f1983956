"""The Python interface for degraded photos."""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar, cast

import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from restore.config.named import Method
from restore.engine import Engine, EngineSettings
from restore.errors import RestoreError, require
from restore.files.images import Photo
from restore.jobs.samples import restore_samples
from restore.maths.scaling import size_of
from restore.maths.seeds import derive_seed
from restore.photo.damage import Damage, resolve_task
from restore.photo.holes import without_bleeding
from restore.photo.inputs import as_photo, like
from restore.photo.noise_level import estimate_noise
from restore.photo.patterns import Pattern
from restore.photo.tiles import Mosaic
from restore.priors import Prior
from restore.samplers import Sampler

AnyPicture = TypeVar("AnyPicture", Image.Image, NDArray[Any], Tensor)

LEAST_ESTIMATE = 0.008
"""One 8-bit level. No real kernel or resampling filter is known more exactly than that."""


class Restorer:
    """Loads a prior once, and then restores any number of photos.

    `sampler` and `prior` are names as in `python -m eval`, or objects. `prior` may also be the path
    of a prior.safetensors, and is by default the sampler's usual one. `config_dir` is a folder with
    your own samplers and priors.
    """

    def __init__(
        self,
        sampler: str | Sampler = "subdaps_fast",
        prior: str | Path | Prior | None = None,
        device: str = "auto",
        config_dir: str | Path | None = None,
    ) -> None:
        self._method = Method(sampler, config_dir)
        kind = self._method.kind
        require(
            not kind.trained_for_one_operator,
            f"{kind.__name__} knows only the one operator that it was trained for, so it cannot "
            "restore your photos. Choose another sampler, such as latent_daps.",
        )
        settings = EngineSettings(device)
        self.engine = Engine(self._method.load_prior(prior), settings)

    def __call__(
        self,
        image: AnyPicture,
        task: str | None = None,
        *,
        kernel: Pattern | None = None,
        blur_sigma: float | None = None,
        mask: Pattern | None = None,
        scale: int | None = None,
        noise: float | None = None,
        samples: int = 1,
        seed: int = 0,
    ) -> AnyPicture:
        """The restored image, in the type, layout and range of `image`.

        `image` is a PIL image, an (H,W) or (H,W,3) array, or an (H,W) or (3,H,W) tensor; floats run
        from 0 to 1. One of `kernel`, `blur_sigma`, `mask` (white is filled in) and `scale` describes
        the damage, and implies a `task`. `noise` is a standard deviation, as a fraction of the full
        pixel range; it is estimated unless given. Several `samples` are averaged.
        """
        task = resolve_task(task, kernel=kernel, blur_sigma=blur_sigma, mask=mask, scale=scale)
        photo = as_photo(image)
        damage = Damage.of(photo, task, kernel, blur_sigma, mask, scale).ignoring_misleading(photo)
        restored, _ = self.restore(photo, damage, noise_sigma(photo, damage, noise), samples, seed)
        return cast(AnyPicture, like(image, restored))

    def restore(
        self,
        photo: Photo,
        damage: Damage,
        sigma: float,
        samples: int = 1,
        seed: int = 0,
        progress: Callable[[float], object] = lambda share: None,
    ) -> tuple[Photo, Tensor | None]:
        """The result and, for several samples, a picture of their spread. `sigma` is on [-1,1]."""
        require(
            isinstance(samples, Integral) and samples > 0,
            f"--samples must be 1 or more; it is {samples}.",
        )
        sampler = self._method.sampler(damage.task)
        if damage.hidden is not None and photo.coarse_colour and sigma > 0:
            photo = replace(photo, pixels=without_bleeding(photo.pixels, damage.hidden))
        guess = damage.first_guess(photo.pixels)
        mosaics = [Mosaic(size_of(guess), damage) for _ in range(min(samples, 2))]
        windows, batch = mosaics[0].windows, self.engine.batch_size(sampler, mosaics[0].tile_size)

        for start in range(0, len(windows), batch):
            chosen = windows[start : start + batch]
            operator, y = damage.problem(guess, chosen, self.engine.device)
            share = len(chosen) / len(windows)
            seeds = [
                [derive_seed(int(seed), sample, start + index) for index in range(len(chosen))]
                for sample in range(samples)
            ]
            result, spread = restore_samples(
                self.engine,
                sampler,
                operator,
                y,
                sigma,
                seeds,
                lambda done, share=share: progress(done * share),  # type: ignore[misc]
                batches_left=(len(windows) - start) // batch,
            )
            if failure := next(filter(None, result.failures), None):
                raise RestoreError(
                    f"The sampler {failure}. Try a higher --noise, or another sampler."
                )
            layers = [result.images] if spread is None else [result.images, spread]
            for mosaic, tiles in zip(mosaics, layers, strict=True):
                for window, tile in zip(chosen, damage.in_frame(tiles), strict=True):
                    mosaic.add(window, tile)

        pixels = mosaics[0].image.clamp_(-1, 1)
        if damage.ignored is not None and damage.scale == 1:
            torch.where(damage.ignored, photo.pixels, pixels, out=pixels)
        if photo.grey:
            pixels = pixels.mean(dim=0).expand_as(pixels)
        if alpha := damage.kept_alpha(photo):
            alpha = alpha.resize(size_of(pixels)[::-1], Image.Resampling.BICUBIC)
        dpi = photo.dpi and tuple(value * damage.scale for value in photo.dpi)
        restored = replace(photo, pixels=pixels, alpha=alpha, dpi=dpi)
        return restored, mosaics[1].image if samples > 1 else None


def noise_sigma(photo: Photo, damage: Damage, noise: float | None) -> float:
    """What the sampler is told, on [-1,1], for a `noise` that is a fraction of the pixel range."""
    if noise is None:
        return max(
            LEAST_ESTIMATE, estimate_noise(photo.pixels, damage.task, damage.kernel, damage.unknown)
        )
    require(
        0 <= noise <= 0.5,
        f"--noise is a fraction of the pixel range, from 0 to 0.5; it is {noise}. "
        "For 5 levels of 255, give 0.02.",
    )
    return noise * sigma_per_noise(photo)


def sigma_per_noise(photo: Photo) -> float:
    """A grey photo's three channels share their noise, so it does not average out between them."""
    return 2 * (math.sqrt(3) if photo.grey else 1)


def restore_image(image: AnyPicture, task: str | None = None, **options: Any) -> AnyPicture:
    """Restore one image with the default prior and sampler. Takes what a `Restorer`'s call takes."""
    return Restorer()(image, task, **options)

"""Restoring files and folders: which input goes where, and one bad file costing no other."""

import logging
import sys
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from restore.config.cli import USER_ERRORS, describe
from restore.errors import RestoreError, require
from restore.files.atomic import check_writable
from restore.files.images import (
    SUFFIXES,
    list_images,
    open_image,
    to_photo,
    unique_names,
    write_png,
)
from restore.jobs.progress import progress_bar
from restore.photo.damage import Damage, resolve_task
from restore.photo.patterns import read_kernel
from restore.photo.restorer import Restorer, noise_sigma, sigma_per_noise
from restore.photo.saving import FORMATS, check_format, write_photo

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Errand:
    source: Path
    target: Path

    @property
    def spread_target(self) -> Path:
        return self.target.with_name(f"{self.target.stem}.uncertainty.png")


def restore_files(options: Namespace) -> int:
    """Returns the number of inputs that failed."""
    task = resolve_task(
        options.task,
        kernel=options.kernel,
        blur_sigma=options.blur_sigma,
        mask=options.mask,
        scale=options.scale,
    )
    helpers = options.kernel or options.mask
    require(helpers is None or helpers.exists(), f"There is no file or folder {helpers}.")
    if options.kernel and options.kernel.is_file():
        read_kernel(options.kernel)
    errands = plan(options.inputs, options.output, helpers)
    if options.samples > 1:
        _check_spreads_are_free(errands)
    restorer = Restorer(options.sampler, options.prior, options.device, options.config_dir)

    failures = 0
    for errand in errands:
        try:
            _restore_file(restorer, errand, task, options)
        except USER_ERRORS as error:
            message = describe(error)
            named = "" if str(errand.source) in message else f"{errand.source}: "
            print(f"error: {named}{message}", file=sys.stderr)
            failures += 1
    if len(errands) > 1:
        log.info(
            "Restored %d of %d photos into %s",
            len(errands) - failures,
            len(errands),
            options.output,
        )
    return failures


def plan(inputs: list[Path], output: Path, helpers: Path | None) -> list[Errand]:
    """`helpers` is the kernel or mask, or a folder of them. It is neither an input nor overwritten."""
    protected = [] if helpers is None else [*helpers.iterdir()] if helpers.is_dir() else [helpers]
    sources: list[Path] = []
    for path in inputs:
        require(path.exists(), f"There is no file or folder {path}.")
        found = (
            [p for p in list_images(path) if not _among(p, protected)] if path.is_dir() else [path]
        )
        if path.is_dir():
            _name_passed_over(path)
        require(found, f"{path} holds no images.")
        sources += found
    sources = list({path.resolve(): path for path in sources}.values())

    one_file = len(inputs) == 1 and inputs[0].is_file() and not output.is_dir() and output.suffix
    if one_file:
        require(
            output.suffix.lower() in FORMATS,
            f"Cannot write {output}. End its name with one of {', '.join(FORMATS)}.",
        )
        errands = [Errand(sources[0], output)]
    else:
        require(
            output.is_dir() or output.suffix.lower() not in SUFFIXES,
            f"{output} names a file, and several photos need a folder. Give -o a folder.",
        )
        errands = [
            Errand(s, output / f"{name}.png")
            for s, name in zip(sources, unique_names(sources), strict=True)
        ]
    check_writable(errands[0].target.parent)
    taken = {_identity(path) for path in (*sources, *protected) if path.exists()}
    for target in (path for errand in errands for path in (errand.target, errand.spread_target)):
        require(
            not (target.exists() and _identity(target) in taken),
            f"{target} is one of the inputs. Choose another output.",
        )
    return errands


def _check_spreads_are_free(errands: list[Errand]) -> None:
    sources = {errand.target.name.casefold(): errand.source for errand in errands}
    for errand in errands:
        clash = sources.get(errand.spread_target.name.casefold())
        require(
            clash is None,
            f"{clash} would share an output name with the spread of {errand.source}. Rename one.",
        )


def _name_passed_over(folder: Path) -> None:
    names = sorted(
        path.name
        for path in folder.iterdir()
        if path.is_file() and path.suffix.lower() not in SUFFIXES and not path.name.startswith(".")
    )
    if names:
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        log.info("Passing over %s%s: not of a supported image type.", ", ".join(names[:5]), more)


def _identity(path: Path) -> tuple[int, int]:
    """Equal for two names of one file."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _among(path: Path, others: list[Path]) -> bool:
    return any(path.resolve() == other.resolve() for other in others if other.name == path.name)


def _restore_file(restorer: Restorer, errand: Errand, task: str, options: Namespace) -> None:
    replacing = errand.target.exists()
    for target in (errand.target, errand.spread_target)[: min(options.samples, 2)]:
        require(
            options.overwrite or not target.exists(),
            f"{target} exists. To replace it, add --overwrite.",
        )
    with open_image(errand.source) as image:
        photo = to_photo(image)
        if image.format != "MPO" and getattr(image, "is_animated", False):  # An MPO adds previews.
            log.warning("%s holds several pictures. Only the first is restored.", errand.source)
    kernel, mask = (_matching(path, errand.source) for path in (options.kernel, options.mask))
    if mask and photo.alpha and mask.samefile(errand.source):
        mask = None
    damage = Damage.of(photo, task, kernel, options.blur_sigma, mask, options.scale)
    damage = damage.ignoring_misleading(photo)
    check_format(damage.kept_alpha(photo), errand.target)

    sigma = noise_sigma(photo, damage, options.noise)
    noise = sigma / sigma_per_noise(photo)
    origin = "estimated" if options.noise is None else "given"
    filled = (
        "" if damage.hidden is None else f", filling in {damage.hidden.float().mean():.1%} of it"
    )
    if damage.ignored is not None:
        filled = f", ignoring {damage.ignored.float().mean():.1%} as overexposed or transparent"
    log.info(
        "%s: %s, noise %.4f of the pixel range (%s)%s", errand.source, task, noise, origin, filled
    )
    with progress_bar(1) as advance:
        restored, spread = restorer.restore(
            photo, damage, sigma, options.samples, options.seed, advance
        )
    write_photo(errand.target, restored)
    if spread is not None:
        write_png(errand.spread_target, spread)
    elif replacing and errand.spread_target.exists():
        log.warning("%s belongs to an earlier result, not to this one.", errand.spread_target)
    print(errand.target)


def _matching(path: Path | None, source: Path) -> Path | None:
    """`path` itself or, if it is a folder, its file that is named after `source`."""
    if path is None or not path.is_dir():
        return path
    files = [file for file in sorted(path.iterdir()) if file.suffix.lower() in (*SUFFIXES, ".npy")]
    exact = [file for file in files if source.name in (file.name, file.stem)]
    matches = exact or [file for file in files if file.stem == source.stem]
    if len(matches) != 1:
        raise RestoreError(f"{path} needs one file named {source.stem}, and has {len(matches)}.")
    return matches[0]

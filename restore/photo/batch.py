"""Restoring files: each is done once, is written whole, and costs no other if it fails."""

import logging
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from restore.config.cli import describe
from restore.config.objects import USER_ERRORS
from restore.errors import RestoreError, require
from restore.files.atomic import atomic_path, remove_partials
from restore.files.digests import file_digest
from restore.files.metadata import Metadata
from restore.files.photo import Photo
from restore.files.reading import SUFFIXES, list_pages, read_photo
from restore.jobs.progress import progress_bar
from restore.photo.diagnosis import Diagnosis
from restore.photo.errands import Errand, Source, check_spreads_are_free, plan
from restore.photo.patterns import picture_of, read_kernel
from restore.photo.preparation import prepare
from restore.photo.request import Request
from restore.photo.restorer import Restorer
from restore.photo.saving import JPEG, check_fits, encode, format_of
from restore.photo.stamps import Stamp, method_settings

log = logging.getLogger(__name__)

REQUEST_OPTIONS = (
    "kernel",
    "blur_sigma",
    "defocus",
    "mask",
    "scale",
    "noise",
    "samples",
    "seed",
    "force",
)


def restore_files(options: Namespace) -> int:
    """Returns the number of inputs that failed."""
    request = Request(options.task or "", **{n: getattr(options, n) for n in REQUEST_OPTIONS})
    helpers = [path for path in (options.kernel, options.mask) if isinstance(path, Path)]
    for helper in helpers:
        require(helper.exists(), f"There is no file or folder {helper}.")
    if options.kernel in helpers and options.kernel.is_file():
        read_kernel(options.kernel)
    require(
        options.save_kernel is None or request.may_deblur,
        "--save-kernel needs a blur. Add --kernel auto.",
    )
    errands = plan(
        options.inputs,
        options.output,
        helpers,
        options.format,
        options.recursive,
        options.save_kernel,
    )
    if options.samples > 1:
        check_spreads_are_free(errands)
    if options.quality is not None:
        require(1 <= options.quality <= 100, f"--quality is from 1 to 100, not {options.quality}.")
        require(
            format_of(errands[0].target) is JPEG,
            "--quality is for JPEG files. Write a .jpg, or add --format jpg.",
        )
    restorer = Restorer(options.sampler, options.prior, options.device, options.config_dir)
    restorer = restorer.for_samples(request.samples)
    method = method_settings(
        restorer.method.sampler(request.before_search().task), restorer.engine.prior
    )

    for folder in {path.parent for errand in errands for path in errand.places}:
        remove_partials(folder, shared=True)

    restored = failures = 0
    for errand in errands:
        try:
            restored += _run(errand, restorer, request, options, method)
        except USER_ERRORS as error:
            message, source = describe(error), errand.source.path
            named = "" if str(source) in message else f"{source}: "
            print(f"error: {named}{message}", file=sys.stderr)
            failures += 1
    if len(errands) > 1:
        skipped = len(errands) - restored - failures
        earlier = f", where {skipped} more were already finished" if skipped else ""
        log.info(
            "Restored %d of %d photos into %s%s", restored, len(errands), options.output, earlier
        )
    return failures


def _run(
    errand: Errand, restorer: Restorer, request: Request, options: Namespace, method: dict[str, Any]
) -> bool:
    """False if the result was already there."""
    source = errand.source.path
    kernel, mask = (_matching(path, errand.source) for path in (options.kernel, options.mask))
    request = replace(request, kernel=kernel, mask=mask)
    settings = {"quality": options.quality, "keep_location": options.keep_location}
    settings |= {k: file_digest(v) if isinstance(v, Path) else v for k, v in vars(request).items()}
    stamp = Stamp.of(source, settings | method)

    targets = [errand.target, errand.spread_target][: min(request.samples, 2)]
    targets += [errand.kernel_target] if errand.kernel_target else []
    existing = [target for target in targets if target.exists()]
    for target in existing:
        require(not target.is_dir(), f"{target} is a folder. Move it, or choose another output.")
        require(
            options.overwrite or Stamp.read(target) == stamp,
            f"{target} exists, and was not made from this photo with these options. "
            "To replace it, add --overwrite.",
        )
    if existing == targets and not options.overwrite:
        log.info("%s is already finished.", errand.target)
        return False

    spreads: list[Photo] = []
    kernels: list[Photo] = []
    stamped = Metadata().made_by(str(stamp))

    def restored_pages() -> Iterator[Photo]:
        for page in _checked_pages(errand, restorer, request):
            log.info("%s: %s", source, page.findings)
            if left_out := page.prepared.photo.left_out:
                log.warning("%s: the result will lack %s.", source, "; ".join(left_out))
            if errand.kernel_target:
                kernels.append(replace(picture_of(page.kernel), metadata=stamped))
            with progress_bar(1) as advance:
                photo, spread = restorer.restore(page, request.samples, request.seed, advance)
            del page
            if spread is not None:
                spreads.append(Photo(spread, metadata=stamped))
            kept = photo.metadata if options.keep_location else photo.metadata.without_location()
            yield replace(photo, metadata=kept.made_by(str(stamp)))

    contents = {errand.target: encode(errand.target, restored_pages(), options.quality)}
    if errand.kernel_target:
        contents[errand.kernel_target] = encode(errand.kernel_target, iter(kernels))
    if spreads:
        contents[errand.spread_target] = encode(errand.spread_target, iter(spreads))
    elif existing and errand.spread_target.exists():
        log.warning("%s belongs to an earlier result, not to this one.", errand.spread_target)
    _write_together(contents)
    print(errand.target)
    return True


def _checked_pages(errand: Errand, restorer: Restorer, request: Request) -> Iterator[Diagnosis]:
    """One page is in memory at a time, and all are checked before the first is handed out."""
    source = errand.source.path
    numbers = list(list_pages(source))

    require(
        errand.kernel_target is None or len(numbers) == 1,
        "The file has several pages, and --save-kernel writes one kernel. Leave it out.",
    )

    def page(number: int) -> tuple[Photo, Request]:
        photo = read_photo(source, number)
        own_mask = isinstance(request.mask, Path) and request.mask.samefile(source)
        by_alpha = own_mask and photo.alpha is not None
        return photo, replace(request, mask=None, by_alpha=True) if by_alpha else request

    if len(numbers) == 1:
        only = [restorer.examine(*page(numbers[0]))]
        check_fits(errand.target, [only[0].prepared])
        yield only.pop()
    else:
        pages = map(page, numbers)
        check_fits(errand.target, (prepare(photo, asked.before_search()) for photo, asked in pages))
        yield from (restorer.examine(*page(number)) for number in numbers)


def _write_together(contents: dict[Path, bytes]) -> None:
    """No file is replaced until all are written."""
    try:
        with ExitStack() as stack:
            for path, content in contents.items():
                stack.enter_context(atomic_path(path)).write_bytes(content)
    except OSError as error:
        raise RestoreError(
            f"Cannot write {path} ({error.strerror}). Make room, or choose another output."
        ) from error


def _matching(path: Path | str | None, source: Source) -> Path | str | None:
    """`path` itself or, if it is a folder, its file that is named and placed like `source`."""
    if not isinstance(path, Path) or not path.is_dir():
        return path
    folder, photo = path / source.subfolder, source.path
    files = [
        file for file in sorted(folder.glob("*")) if file.suffix.lower() in (*SUFFIXES, ".npy")
    ]
    exact = [file for file in files if photo.name in (file.name, file.stem)]
    matches = exact or [file for file in files if file.stem == photo.stem]
    if len(matches) != 1:
        raise RestoreError(f"{folder} needs one file named {photo.stem}, and has {len(matches)}.")
    return matches[0]

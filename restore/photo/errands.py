"""Which files are restored, and where each result goes."""

import logging
import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from restore.errors import RestoreError, require
from restore.files.atomic import check_writable
from restore.files.images import list_images, unique_names
from restore.files.reading import RAW_CURE, RAW_SUFFIXES, SUFFIXES, list_pages
from restore.photo.saving import FORMATS, format_of
from restore.photo.stamps import Stamp

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    path: Path
    root: Path | None = None
    """The folder in which it was found, unless it was named itself."""

    @property
    def subfolder(self) -> Path:
        return self.path.parent.relative_to(self.root or self.path.parent)


@dataclass(frozen=True)
class Errand:
    source: Source
    target: Path
    spread_target: Path
    kernel_target: Path | None = None

    @property
    def places(self) -> list[Path]:
        """All that it may write."""
        return [path for path in (self.target, self.spread_target, self.kernel_target) if path]


def plan(
    inputs: list[Path],
    output: str,
    helpers: list[Path],
    form: str | None,
    recursive: bool,
    kernels: str | None,
) -> list[Errand]:
    """`helpers` are kernels, masks or folders of them. They are neither inputs nor overwritten.

    `kernels` is where those that were used are saved.
    """
    place = Path(output)
    protected = [path for helper in helpers for path in (helper, *helper.rglob("*"))]
    sources = _find(inputs, place, {path.resolve() for path in protected}, recursive)
    folder = _names_folder(output)
    if len(inputs) == 1 and inputs[0].is_file() and place.suffix and not folder:
        require(
            place.suffix.lower() in FORMATS,
            f"Cannot write {place}. End its name with one of {', '.join(FORMATS)}, "
            "or with / for a folder.",
        )
        require(
            form is None or FORMATS[f".{form}"] is format_of(place),
            f"--format {form} contradicts the name {place}. Leave it out.",
        )
        errands = [_errand(sources[0], place.parent, place.stem, place.suffix)]
    else:
        require(
            folder or place.suffix.lower() not in SUFFIXES,
            f"{place} names a file, and several photos need a folder. Give -o a folder.",
        )
        errands = [
            _errand(source, place / source.subfolder, name, form and f".{form}")
            for source, name in _named(sources)
        ]
    if kernels is not None:
        errands = _saving_kernels(errands, kernels)
    places = [path for errand in errands for path in errand.places]
    for parent in {path.parent for path in places}:
        check_writable(parent)
    taken = set(map(_identity, (*(source.path for source in sources), *protected))) - {None}
    for target in places:
        require(
            _identity(target) not in taken, f"{target} is one of the inputs. Choose another output."
        )
    return errands


def check_spreads_are_free(errands: list[Errand]) -> None:
    sources = {str(errand.target).casefold(): errand.source.path for errand in errands}
    for errand in errands:
        clash = sources.get(str(errand.spread_target).casefold())
        require(
            clash is None,
            f"{clash} would share an output name with the spread of {errand.source.path}. "
            "Rename one.",
        )


def _saving_kernels(errands: list[Errand], kernels: str) -> list[Errand]:
    """In a folder, they are named and placed as --kernel looks for them."""
    place = Path(kernels)
    if _names_folder(kernels) or not place.suffix:
        names = dict(_named([errand.source for errand in errands]))
        paths = [place / e.source.subfolder / f"{names[e.source]}.png" for e in errands]
    else:
        require(
            len(errands) == 1, "Several photos have several kernels. Give --save-kernel a folder."
        )
        require(
            place.suffix.lower() == ".png",
            f"Cannot write {place}. End its name with .png, or with / for a folder.",
        )
        paths = [place]
    results = {str(path.resolve()).casefold() for errand in errands for path in errand.places}
    for path in paths:
        require(
            str(path.resolve()).casefold() not in results,
            f"{path} would be both a result and a kernel. Give --save-kernel another place.",
        )
    return [
        replace(errand, kernel_target=path) for errand, path in zip(errands, paths, strict=True)
    ]


def _names_folder(name: str) -> bool:
    return Path(name).is_dir() or name.endswith(("/", os.sep))


def _named(sources: list[Source]) -> list[tuple[Source, str]]:
    """Each with a name that no other in its subfolder has."""
    groups = defaultdict(list)
    for source in sources:
        groups[source.subfolder].append(source)
    return [
        pair
        for group in groups.values()
        for pair in zip(group, unique_names([source.path for source in group]), strict=True)
    ]


def _errand(source: Source, folder: Path, stem: str, suffix: str | None) -> Errand:
    pages = {0: False}
    with suppress(RestoreError):  # It is reported when the file's turn comes.
        pages = list_pages(source.path)
    lossless = ".tif" if len(pages) > 1 else ".png"
    suffix = suffix or (".tif" if any(pages.values()) else lossless)
    return Errand(source, folder / f"{stem}{suffix}", folder / f"{stem}.uncertainty{lossless}")


def _find(inputs: list[Path], output: Path, protected: set[Path], recursive: bool) -> list[Source]:
    sources: dict[Path, Source] = {}
    for path in inputs:
        require(path.exists(), f"There is no file or folder {path}.")
        found = [Source(path)]
        if path.is_dir():
            _name_passed_over(path, recursive)
            images = [p for p in list_images(path, recursive) if p.resolve() not in protected]
            if path.resolve() in output.resolve().parents:
                images = [p for p in images if not _is_result_in(output, p)]
            below = not images and not recursive and list_images(path, recursive=True)
            hint = " To restore those in its subfolders, add --recursive." if below else ""
            require(images, f"{path} holds no images.{hint}")
            found = [Source(image, path) for image in images]
        sources |= {source.path.resolve(): source for source in found}
    originals = _without_own_results(list(sources.values()), output)
    require(originals, f"The only images in {output} are earlier results. Give -o another folder.")
    return originals


def _is_result_in(output: Path, path: Path) -> bool:
    """Any other image there is an original, and as an input it is safe from being replaced."""
    return path.parent.resolve().is_relative_to(output.resolve()) and Stamp.read(path) is not None


def _without_own_results(sources: list[Source], output: Path) -> list[Source]:
    """A result lies where this command writes, or was found together with its original."""
    stamps = {source: stamp for source in sources if (stamp := Stamp.read(source.path))}
    digests = set()
    for source in sources if stamps else ():
        with suppress(OSError):
            digests.add(Stamp.of(source.path).source)
    results = set()
    for source, stamp in stamps.items():
        in_place = source.path.parent.resolve() == (output / source.subfolder).resolve()
        with_original = stamp.source in digests
        if (in_place or with_original) if source.root else (in_place and with_original):
            results.add(source)
    _name([source.path for source in sources if source in results], "restored here earlier.")
    return [source for source in sources if source not in results]


def _name_passed_over(folder: Path, recursive: bool) -> None:
    paths = [
        path
        for path in sorted(folder.rglob("*") if recursive else folder.iterdir())
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    others = [path for path in paths if path.is_file() and path.suffix.lower() not in SUFFIXES]
    _name([p for p in others if p.suffix.lower() in RAW_SUFFIXES], f"camera raw. {RAW_CURE}")
    _name([p for p in others if p.suffix.lower() not in RAW_SUFFIXES], "not a supported image.")
    if not recursive:
        _name([path for path in paths if path.is_dir()], "subfolders need --recursive.")


def _name(paths: list[Path], reason: str) -> None:
    if paths:
        more = f" and {len(paths) - 5} more" if len(paths) > 5 else ""
        log.info("Passing over %s%s: %s", ", ".join(p.name for p in paths[:5]), more, reason)


def _identity(path: Path) -> tuple[int, int] | None:
    """Equal for two names of one file."""
    with suppress(OSError):
        status = path.stat()
        return status.st_dev, status.st_ino
    return None

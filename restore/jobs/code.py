"""Digests of source code, so that results are never continued by code that did not make them."""

import ast
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple

from restore.files.digests import file_digest, json_digest

LIBRARY = Path(__file__).resolve().parents[1]
METHODS = "samplers"
"""A sampler counts only where a job imports it, so that work on one spares the others' results."""
UNRELATED = ("photo", "solving", "config", "jobs", "conf", "learning")


class Source(NamedTuple):
    digest: str
    imports: list[str]


_first_seen: dict[int, tuple[ModuleSpec, Source]] = {}


def library_digest(modules: Iterable[str]) -> str:
    """Of the library's shared code, and of the methods and commands that `modules` lead to."""
    reached = _closure(modules)
    return json_digest([_SHARED, sorted(s.digest for n, s in reached.items() if _is_ours(n))])[:16]


def own_digest(module: str) -> str | None:
    """Of a user's module and of all that it imports, but for installed packages.

    If it is in such a package itself, that counts whole, which is quicker than following imports.
    """
    if (package := _spec(module.partition(".")[0])) and _is_installed(package):
        return _package_digest(Path(str(package.origin)))
    digests = sorted(s.digest for name, s in _closure([module]).items() if not _is_ours(name))
    return (digests[0] if len(digests) == 1 else json_digest(digests))[:16] if digests else None


def package_digest(name: str) -> str:
    """Of all of a package's source, for a part of the library that only some jobs use."""
    spec = _spec(name)
    assert spec is not None
    return _package_digest(Path(str(spec.origin)))


def _imported_names(source: bytes, package: str) -> Iterator[str]:
    """Every name that might be a module which the source imports, at its top or later."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            parent = resolve_name("." * node.level + (node.module or ""), package)
            yield parent
            yield from (f"{parent}.{alias.name}" for alias in node.names)


@cache
def _package_digest(origin: Path) -> str:
    files = origin.parent.rglob("*.py") if origin.stem == "__init__" else [origin]
    return json_digest(sorted(map(file_digest, files)))[:16]


def _closure(roots: Iterable[str]) -> dict[str, Source]:
    pending, found, seen = list(roots), {}, set()
    while pending:
        if (name := pending.pop()) in seen:
            continue
        seen.add(name)
        top, room, *_ = (*name.split("."), "")
        if (top == "restore" and room != METHODS) or not (spec := _spec(name)):
            continue
        if _is_ours(name) or not _is_installed(spec):
            found[name] = _source(spec)
            pending += found[name].imports
    return found


def _spec(name: str) -> ModuleSpec | None:
    """Of a module that has a file. Imports nothing."""
    spec = _locate(name)
    return spec if spec and spec.has_location and Path(str(spec.origin)).is_file() else None


def _locate(name: str) -> ModuleSpec | None:
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent = name.rpartition(".")[0]
    if not parent:
        return find_spec(name)
    places = (spec := _locate(parent)) and spec.submodule_search_locations
    return PathFinder.find_spec(name, list(places)) if places else None


def _source(spec: ModuleSpec) -> Source:
    """As it was when first asked for: editing a file does not change a module that is loaded."""
    if id(spec) not in _first_seen:
        path = Path(str(spec.origin))
        try:
            imports = list(_imported_names(path.read_bytes(), spec.parent or ""))
        except SyntaxError, ValueError, ImportError:  # Compiled, or broken and never imported.
            imports = []
        _first_seen[id(spec)] = spec, Source(file_digest(path), imports)
    return _first_seen[id(spec)][1]


def _is_ours(name: str) -> bool:
    return name.partition(".")[0] in ("restore", "eval")


def _is_installed(spec: ModuleSpec) -> bool:
    path = Path(str(spec.origin))
    in_packages = {"site-packages", "dist-packages"} & set(path.parts)
    return bool(in_packages) or path.is_relative_to(sysconfig.get_path("stdlib"))


_SHARED = sorted(
    file_digest(path)
    for path in LIBRARY.rglob("*.py")
    if path.relative_to(LIBRARY).parts[0] not in (METHODS, *UNRELATED)
)

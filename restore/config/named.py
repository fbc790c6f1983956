"""A prior from the word that a user types: a name from conf/prior, or a path."""

from pathlib import Path

from restore.config.cli import create
from restore.config.presets import choose, options, read_option
from restore.errors import require
from restore.priors.base import Prior
from restore.priors.loading import load_checkpoint


def load_named(name: str | Path) -> Prior:
    if name in options("prior"):
        return create(choose(read_option("prior", str(name))))
    known = ", ".join(options("prior"))
    require(Path(name).is_file(), f"The prior {name} is neither a file nor one of: {known}.")
    return load_checkpoint(name)

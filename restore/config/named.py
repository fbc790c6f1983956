"""A sampler and a prior from what a user gives outside Hydra: a name, a path or an object."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from restore.config.objects import made_by
from restore.config.options import options, read_option
from restore.config.presets import Situation, usual
from restore.errors import require
from restore.priors import Prior, load_checkpoint
from restore.priors.custom import Denoise, as_prior
from restore.samplers import Sampler


class Method:
    """A sampler with its prior, and the settings that `python -m eval` would give them."""

    def __init__(self, sampler: str | Sampler, config_dir: str | Path | None = None) -> None:
        folders = () if config_dir is None else (Path(config_dir).expanduser().resolve(),)
        require(all(map(Path.is_dir, folders)), f"There is no config folder {config_dir}.")
        require(
            isinstance(sampler, str | Sampler),
            f"A sampler is a name or a restore.samplers.Sampler, not a {type(sampler).__name__}.",
        )
        self._sampler = sampler
        self.kind: type[Sampler]
        if isinstance(sampler, Sampler):
            self.kind, self._option = type(sampler), _option_of(type(sampler))
            self.situation = Situation(self._option, folders=folders)
        else:
            settings = read_option("sampler", sampler, folders)
            self.kind, self._option = made_by(settings, Sampler), sampler
            self.situation = Situation(settings.get("name"), folders=folders)
        require(
            issubclass(self.kind, Sampler),
            "A sampler must be a subclass of restore.samplers.Sampler.",
        )

    def load_prior(self, prior: str | Path | Prior | Denoise | None = None) -> Prior:
        """By default the sampler's usual one. Call this before `sampler`, which is tuned for it."""
        if prior is None:
            prior = usual("prior", self._option or "")
        name = Path(prior).stem if isinstance(prior, str | Path) else None
        loaded = (
            load_named(prior, self.situation) if isinstance(prior, str | Path) else as_prior(prior)
        )
        self.situation = replace(self.situation, prior=name, family=loaded.family)
        return loaded

    def sampler(self, task: str | None = None, **changes: Any) -> Sampler:
        if isinstance(self._sampler, Sampler):
            require(not changes, f"Give {', '.join(changes)} to the sampler's own constructor.")
            return self._sampler
        return replace(self.situation, task=task).make("sampler", self._sampler, **changes)


def load_named(name: str | Path, situation: Situation | None = None) -> Prior:
    """The prior of that name in conf/prior, or in that file."""
    situation = situation or Situation()
    known = options("prior", situation.folders)
    if name in known:
        return as_prior(situation.make("prior", str(name)))
    require(
        Path(name).expanduser().is_file(),
        f"The prior {name} is neither a file nor one of: {', '.join(known)}.",
    )
    return load_checkpoint(name)


def _option_of(kind: type[Sampler]) -> str | None:
    """The first of our names for a sampler's class."""
    return next(
        (n for n in options("sampler") if made_by(read_option("sampler", n), Sampler) is kind), None
    )

"""What every sampler offers."""

from typing import ClassVar

from torch import Tensor

from restore.errors import UnsupportedError, require
from restore.operators import Operator
from restore.priors import Prior
from restore.run import Run
from restore.schedule import are_scales


class Sampler:
    """One method's loop. A subclass is a dataclass of settings, with `__call__`."""

    revision: ClassVar[int] = 1
    """Goes up when the same settings give other results, so that reports keep the two apart."""
    linear_only: ClassVar[bool] = False
    latent: ClassVar[bool] = False
    trained_for_one_operator: ClassVar[bool] = False
    unrolled: ClassVar[bool] = False
    """Whether it was trained through operators, with a prior of its own. If not, it is zero-shot."""
    backpropagates: ClassVar[bool] = False
    """Whether it differentiates the network, which takes more memory for each image."""

    def __call__(self, run: Run) -> Tensor:
        """The restored batch, at full size. The engine clips it to [-1,1]."""
        raise NotImplementedError

    def check(self, kind: type[Operator]) -> None:
        """Refuse a kind of operator that the method cannot work with."""
        if self.linear_only and not kind.linear:
            raise UnsupportedError(
                f"{type(self).__name__} solves a linear system, and this task's operator is not "
                "linear. Choose another sampler, such as subdaps_pp or dps."
            )

    def check_prior(self, kind: type[Prior]) -> None:
        if self.latent != kind.latent:
            needs, example = ("latent", "compact_latent") if self.latent else ("pixel", "compact")
            raise UnsupportedError(
                f"{type(self).__name__} needs a {needs} prior, such as {example}."
            )
        if self.unrolled != kind.unrolled:
            raise UnsupportedError(
                "subdaps_turbo and the prior turbo were trained together, and neither works with "
                "another. For a different prior, use subdaps_fast or `python -m train recipe=turbo`."
            )

    def check_operator_settings(self, settings: dict[str, object]) -> None:
        """For a method that was trained for one operator, and must refuse the others."""

    def require_count(self, name: str, least: int, most: int = 100_000) -> None:
        value = getattr(self, name)
        require(
            isinstance(value, int) and least <= value <= most,
            f"sampler.{name} must be a whole number from {least} to {most}; it is {value}.",
        )

    def require_range(self, name: str, least: float = 0, most: float = float("inf")) -> None:
        value = getattr(self, name)
        require(
            isinstance(value, int | float) and least <= value <= most,
            f"sampler.{name} must be a number from {least} to {most}; it is {value}.",
        )

    def require_choice(self, name: str, *choices: object) -> None:
        value = getattr(self, name)
        listed = " or ".join(map(str, choices))
        require(value in choices, f"sampler.{name} must be {listed}; it is {value}.")

    def require_scales(self, name: str = "scales") -> None:
        scales = getattr(self, name)
        require(
            are_scales(scales),
            f"sampler.{name} must list 1 and other powers of two, such as [4,2,1]; it is {scales}.",
        )

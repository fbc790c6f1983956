"""An engine's settings. Their values stand in conf/engine alone."""

from dataclasses import dataclass
from typing import Any

import yaml

from restore.engine.devices import pick_device
from restore.errors import require
from restore.files.packaged import CONF

PRECISIONS = ("auto", "float32", "bfloat16", "int8")


def _values(option: str) -> dict[str, Any]:
    entries = yaml.safe_load((CONF / "engine" / f"{option}.yaml").read_bytes())
    return {k: v for k, v in entries.items() if k not in ("name", "_target_", "defaults")}


_AUTO = _values("auto")


@dataclass(frozen=True)
class EngineSettings:
    """The fields of conf/engine. Precision applies to the network alone; the rest is float32."""

    device: str = _AUTO["device"]
    precision: str = _AUTO["precision"]
    batch_size: int | None = _AUTO["batch_size"]
    channels_last: bool = _AUTO["channels_last"]
    compile: bool | str = _AUTO["compile"]
    cuda_graphs: bool = _AUTO["cuda_graphs"]
    winograd: bool = _AUTO["winograd"]

    def __post_init__(self) -> None:
        require(
            self.precision in PRECISIONS,
            f"engine.precision must be one of {', '.join(PRECISIONS)}.",
        )
        require(
            self.compile in (True, False, "auto"), "engine.compile must be true, false or auto."
        )
        for name in ("channels_last", "cuda_graphs", "winograd"):
            require(getattr(self, name) in (True, False), f"engine.{name} must be true or false.")
        require(
            self.batch_size is None or (isinstance(self.batch_size, int) and self.batch_size > 0),
            f"engine.batch_size must be a positive whole number or null; it is {self.batch_size}.",
        )
        require(
            pick_device(self.device).type == "cpu" or self.precision != "int8",
            "engine.precision=int8 is for CPUs. Add engine.device=cpu, or choose auto.",
        )
        require(
            self.compile is not True or self.precision != "int8",
            "engine.precision=int8 cannot be compiled. Leave out engine.compile.",
        )


REFERENCE = EngineSettings(**_values("reference"))

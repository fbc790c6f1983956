"""`silo.safetensors`: a learned operator on codes, and what it was trained to imitate."""

from pathlib import Path
from typing import Any

from torch import nn

from restore.errors import require
from restore.files.weights import load_strictly, read_described_header, read_weights
from restore.networks.latent_operator import latent_operator_network

HOW_TO_TRAIN = "python -m train --config-name silo task=TASK prior=PRIOR dataset=DATASET"


class LatentOperatorFile:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        require(
            self.path.is_file(),
            f"SILO's operator {self.path} does not exist. Train it: {HOW_TO_TRAIN}",
        )
        self.header = read_described_header(
            self.path, "form", f"an operator from `{HOW_TO_TRAIN}`."
        )

    def require_operator(self, settings: dict[str, Any]) -> None:
        trained = self.header["operator"]
        changed = [
            key for key in trained.keys() | settings.keys() if trained.get(key) != settings.get(key)
        ]
        require(
            not changed,
            f"{self.path} imitates an operator with other settings ({', '.join(sorted(changed))}). "
            "Use the same task and operator.* options as in its training.",
        )

    def load(self) -> nn.Module:
        network = latent_operator_network(self.header["form"], self.header["channels"])
        load_strictly(network, read_weights(self.path), self.path, "SILO's operator")
        return network.eval().requires_grad_(False)

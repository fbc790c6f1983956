"""`prior.safetensors`: a network's weights, with a description of the prior in the header."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from restore.files.weights import read_described_header, write_described
from restore.priors.base import Prior


def save_prior(
    prior: Prior,
    path: Path,
    dtype: torch.dtype = torch.float32,
    notes: Mapping[str, Any] | None = None,
) -> None:
    """Write the prior. `notes` record how it was made, and play no part in loading."""
    assert prior.description is not None, "Only a trainable prior can be saved."
    header = {**prior.description, "scales": list(prior.scales), "notes": notes}
    write_described(path, prior.trainable_network(), header, dtype)


def read_header(path: Path) -> dict[str, Any]:
    expected = (
        "a whole prior.safetensors as `python -m train` writes it. For an original ADM file, name "
        "its prior: prior=ffhq or prior=imagenet, with prior.weights=PATH."
    )
    return read_described_header(path, "architecture", expected)

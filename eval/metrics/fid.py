"""FID on pytorch-fid's Inception features."""

import warnings
from collections.abc import Iterable
from functools import cache

import torch
from torch import Tensor

from eval.metrics.fidelity import Pixels
from restore.engine.host import float32_arithmetic
from restore.errors import RestoreError, first_line, require
from restore.files.downloads import Source, fetch
from restore.files.weights import read_weights

WEIGHTS = "pt_inception-2015-12-05-6726825d.pth"
SOURCE = Source(
    WEIGHTS,
    96,
    url=f"https://github.com/mseitzer/pytorch-fid/releases/download/fid_weights/{WEIGHTS}",
    sha256="6726825d",
)


@cache
def load_inception() -> torch.nn.Module:
    path = fetch(SOURCE, otherwise="choose other metrics, such as metrics=perceptual")
    read_weights(path)  # pytorch-fid reads the same file, and would let it run pickled code.
    from pytorch_fid.inception import InceptionV3

    try:
        with warnings.catch_warnings(action="ignore"):
            return InceptionV3().eval()
    except RuntimeError as error:
        raise RestoreError(
            f"{path} is not FID's network ({first_line(error)}). Delete it."
        ) from error


@float32_arithmetic()
def features(images: Iterable[Pixels], device: torch.device) -> Tensor:
    network = load_inception().to(device)
    inputs = (
        torch.tensor(pixels, device=device)[None].permute(0, 3, 1, 2) / 255 for pixels in images
    )
    return torch.stack([network(x)[0].flatten().cpu() for x in inputs])


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """Between Gaussians fitted to two sets of rows.

    The trace of the matrix root is a sum of singular values, which stays real and accurate where
    there are fewer images than features.
    """
    require(min(len(first), len(second)) >= 2, "FID needs at least two images.")
    a, b = (
        (rows - rows.mean(dim=0)) / (len(rows) - 1) ** 0.5
        for rows in (first.double(), second.double())
    )
    # Leaves at most one row for each feature.
    a, b = (torch.linalg.qr(rows, mode="r").R for rows in (a, b))
    shift = (first.double().mean(dim=0) - second.double().mean(dim=0)).square().sum()
    return max(
        0.0,
        float(
            shift + a.square().sum() + b.square().sum() - 2 * torch.linalg.svdvals(a @ b.T).sum()
        ),
    )

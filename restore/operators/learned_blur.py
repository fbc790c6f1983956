"""The paper's nonlinear blur: a network that blurs an image according to a random code."""

from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from restore.files.downloads import Source
from restore.files.weights import load_strictly, locate, read_weights
from restore.maths.scaling import Size, pad_to_multiple, reduced_size
from restore.networks.blur_network import CODE_CHANNELS, CODE_STRIDE, BlurNetwork
from restore.networks.hollow import hollow
from restore.operators.base import Draw, Operator

SOURCE = Source("GOPRO_wVAE.pth", 461, drive_file="1vRoDpIsrTRYZKsOMPNbPcMtFDpCT6Foy")
CODE_STD = 1.2


class LearnedBlur(Operator):
    def __init__(self, size: Size, network: BlurNetwork, codes: Tensor) -> None:
        super().__init__(size)
        self.network, self.codes = network, codes

    def __call__(self, x: Tensor) -> Tensor:
        blurred = self.network(
            pad_to_multiple((x + 1) / 2, CODE_STRIDE), self.codes.expand(len(x), -1, -1, -1)
        )
        return (2 * blurred[..., : self.size[0], : self.size[1]] - 1).clamp(-1, 1)


def nonlinear_blur(draw: Draw, weights: str | None = None, seed: int | None = None) -> LearnedBlur:
    shape = (CODE_CHANNELS, *reduced_size(draw.size, CODE_STRIDE))
    codes = draw.each(lambda rng: CODE_STD * rng.standard_normal(shape), seed)
    path = locate(weights, SOURCE, "operator.weights")
    network = _load(path, path.stat().st_mtime_ns, draw.device, draw.dtype)
    return LearnedBlur(draw.size, network, codes)


@lru_cache(maxsize=1)
def _load(path: Path, modified: int, device: torch.device, dtype: torch.dtype) -> BlurNetwork:
    """`modified` is only part of the cache's key."""
    state = {k: v for k, v in read_weights(path).items() if not k.startswith("kernel_extractor.")}
    with hollow():
        network = BlurNetwork()
    load_strictly(network, state, path, "the blur network (GOPRO_wVAE.pth)")
    return network.to(device, dtype).eval().requires_grad_(False)

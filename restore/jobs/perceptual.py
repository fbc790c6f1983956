"""The LPIPS network (Zhang et al., 2018), with the backbone's weights loaded strictly."""

import warnings
from functools import cache
from pathlib import Path

import torch

from restore.files.downloads import Source, fetch
from restore.files.weights import load_strictly, read_weights

BACKBONES = {
    "vgg": Source("model.safetensors", 553, hub="timm/vgg16.tv_in1k"),
    "alex": Source(
        "alexnet-owt-7be5be79.pth",
        244,
        url="https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
        sha256="7be5be79",
    ),
}


@cache
def load_lpips(backbone: str) -> torch.nn.Module:
    path = fetch(BACKBONES[backbone], otherwise="choose other metrics, such as metrics=basic")
    import lpips

    with warnings.catch_warnings(action="ignore"):
        model = lpips.LPIPS(net=backbone, pretrained=False, pnet_rand=True, verbose=False)
    # The package cannot read its own linear layers with a present PyTorch.
    linear = read_weights(Path(lpips.__file__).parent / "weights" / "v0.1" / f"{backbone}.pth")
    model.load_state_dict(linear, strict=False)  # The file has no backbone.
    # The backbone's layers keep torchvision's numbers: slice2.5.weight is features.5.weight.
    names = {"features." + name.split(".", 1)[1]: name for name in model.net.state_dict()}
    state = {names[key]: value for key, value in read_weights(path).items() if key in names}
    load_strictly(model.net, state, path, f"the {backbone} backbone")
    return model.to(memory_format=torch.channels_last).eval().requires_grad_(False)

"""8-bit convolutions, through the oneDNN in PyTorch.

Every range is taken from the image at hand, for each channel. So nothing is calibrated, no value is
clipped, and no image affects another.
"""

from functools import cache

import torch
from torch import Tensor

from restore.engine.convolutions.routing import Kernel

LEVELS = 254
"""Steps across a channel's range. One more is kept free, so that zero can lie on a level."""
BALANCE = 0.5
"""At 1 each channel uses all its levels, and at 0 each channel's weights do (Xiao et al., 2023)."""
TINY = 1e-12
MEAN_STRIDE = 7


def convolve(image: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    pixels, weight = image[0].permute(1, 2, 0).contiguous().float(), weight.float()
    taps = weight.permute(0, 2, 3, 1).flatten(1, 2)  # Output, position, input.
    rows = pixels.flatten(0, 1)
    low, high = rows.amin(dim=0).clamp_(max=0), rows.amax(dim=0).clamp_(min=0)
    finest = ((high - low) / LEVELS).clamp_(min=TINY)
    steps = finest**BALANCE * taps.abs().amax(dim=(0, 1)).clamp_(min=TINY) ** (BALANCE - 1)
    steps *= (finest / steps).max()
    zeros = (-low / steps).ceil_()

    taps = taps * steps
    units = (taps.abs().amax(dim=(1, 2)) / _largest_weight()).clamp_(min=TINY**2)
    whole = (taps / units[:, None, None]).round_()
    # Each channel's mean is convolved with the exact weights, so their rounding shifts nothing.
    means = rows[::MEAN_STRIDE].mean(dim=0) / steps
    offsets = taps.sum(dim=1) @ means - units * (whole.sum(dim=1) @ (means + zeros))
    return integer_convolution(
        _quantised(pixels, steps, zeros),
        whole.unflatten(1, (3, 3)).permute(0, 3, 1, 2),
        units,
        offsets if bias is None else offsets + bias,
    ).to(image.dtype)


def _quantised(pixels: Tensor, steps: Tensor, zeros: Tensor) -> Tensor:
    """(H,W,C) values as a padded image of bytes."""
    height, width, channels = pixels.shape
    padded = torch.empty(height + 2, width + 2, channels, dtype=torch.uint8)
    padded[:: height + 1] = padded[:, :: width + 1] = zeros.to(torch.uint8)
    # Casting straight to bytes is not vectorised, and takes three times as long.
    padded[1:-1, 1:-1] = torch.addcmul(zeros + 0.5, pixels, 1 / steps).to(torch.int16)
    return padded.permute(2, 0, 1)[None]


def integer_convolution(image: Tensor, whole: Tensor, units: Tensor, offsets: Tensor) -> Tensor:
    """units * conv(image, whole) + offsets, in float32 and without padding."""
    geometry, onednn = ([1, 1], [0, 0], [1, 1], 1), torch.ops.onednn
    weight = whole.to(torch.int8).contiguous()
    packed = onednn.qconv_prepack(weight, units, 1.0, 0, *geometry, image.shape)
    operands = image, 1.0, 0, packed, units, torch.zeros(len(units), dtype=torch.long), offsets
    return onednn.qconv_pointwise(*operands, *geometry, 1.0, 0, torch.float32, "none", [], "")


@cache
def _largest_weight() -> int:
    """Without VNNI, pairs of products are summed in 16 bits, and 8-bit weights would overflow."""
    image = torch.full((1, 32, 8, 8), 255, dtype=torch.uint8).to(memory_format=torch.channels_last)
    weight = torch.full((32, 32, 3, 3), 127.0)
    sums = integer_convolution(image, weight, torch.ones(32), torch.zeros(32))
    return 127 if (sums == 255 * weight[0].sum()).all() else 64


INT8 = Kernel("int8", convolve, (torch.float32, torch.bfloat16), least_channels=48, least_pixels=8)

"""The families of operators to train on.

Left out on purpose, to measure how the sampler carries over: blur in linear light, lost rows, colour
mosaics, lost colour, and anything measured in the Fourier domain.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from restore import operators
from restore.operators import Draw, Mask, Operator
from restore.operators.downsampling import Separable
from restore.operators.kernels import Kernel, gaussian_kernel, motion_kernel
from restore.run import MIN_NOISE

PAPERS_CUTOFF = 0.05


@dataclass(frozen=True)
class Degradation:
    operator: Operator
    """What the sampler is told."""
    actual: Operator | None = None
    """What made the measurement, if that differs."""
    margin: int = 0
    """How much of the picture lies outside the measured frame, on each side."""
    camera_share: float = 0.25
    """How often a camera made it, so that its noise is a camera's, and clipping and JPEG follow."""
    noiseless: bool = False
    """A camera adds no noise, and compresses hard."""
    noise_range: tuple[float, float] = (0.007, 0.2)
    usual_share: float = 0.5
    """How often its plain noise is that of the paper's benchmarks."""


Family = Callable[[Draw, np.random.Generator], Degradation]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def noise_alone(draw: Draw, rng: np.random.Generator) -> Degradation:
    nothing = operators.identity(draw)
    return Degradation(nothing, camera_share=0.55, noise_range=(0.015, 0.45), usual_share=0)


def compression_alone(draw: Draw, rng: np.random.Generator) -> Degradation:
    return Degradation(operators.identity(draw), camera_share=1, noiseless=True)


def scattered_holes(draw: Draw, rng: np.random.Generator) -> Degradation:
    hidden = 0.7 if rng.random() < 0.5 else rng.uniform(0.2, 0.9)
    return Degradation(operators.random_mask(draw, hidden), camera_share=0)


def painted_holes(draw: Draw, rng: np.random.Generator) -> Degradation:
    side = draw.size[0]
    canvas = Image.new("L", draw.size[::-1], 1)
    pen = ImageDraw.Draw(canvas)
    if rng.random() < 0.35:
        left, top = rng.uniform(-0.2, 0.6, 2) * side
        width, height = rng.uniform(0.25, 0.7, 2) * side
        pen.rectangle((left, top, left + width, top + height), 0)
    else:
        for _ in range(rng.integers(1, 5)):
            pen.line(rng.uniform(0, side, 6).tolist(), 0, int(log_uniform(rng, 1, 12)), "curve")
    mask = Mask(draw.tensor(np.array(canvas)[None, None]))
    return Degradation(mask, camera_share=0, noise_range=(MIN_NOISE, 0.08), usual_share=0.2)


def reduction(draw: Draw, rng: np.random.Generator) -> Degradation:
    if rng.random() < 0.7:
        return Degradation(operators.bicubic(draw, int(rng.choice([4, 4, 4, 4, 2, 2, 3]))))
    factor, length = float(rng.choice([1.5, 2, 2, 3, 4])), draw.size[0]
    way = Image.Resampling[str(rng.choice(["NEAREST", "BOX", "BILINEAR", "LANCZOS"]))]
    # Resizing the identity matrix gives the matrix that resizes.
    identity = Image.fromarray(np.eye(length, dtype=np.float32))
    matrix = draw.tensor(np.array(identity.resize((length, round(length / factor)), way)))
    return Degradation(Separable(matrix, matrix, length / len(matrix) * (1 + 1e-6)))


def papers_gaussian_blur(draw: Draw, rng: np.random.Generator) -> Degradation:
    std = 3.0 if rng.random() < 0.5 else rng.uniform(1.2, 4)
    return _papers_blur(draw, gaussian_kernel(33, std), rng)


def papers_motion_blur(draw: Draw, rng: np.random.Generator) -> Degradation:
    side = int(rng.choice([61, 61, 45, 31]))
    return _papers_blur(draw, motion_kernel(side, rng.uniform(0.3, 0.7), rng), rng)


def _papers_blur(draw: Draw, kernel: Kernel, rng: np.random.Generator) -> Degradation:
    """On a small crop, wrapping round is the best likeness of a large image's middle."""
    bounded = len(kernel) < 0.6 * draw.size[0] and rng.random() < 0.6
    boundary = str(rng.choice(["zero", "zero", "zero", "reflect"])) if bounded else "circular"
    cutoff = PAPERS_CUTOFF * (rng.random() < 0.65)
    blur = operators.convolution(draw.size, draw.tensor(kernel)[None, None], boundary, cutoff)
    return Degradation(blur, camera_share=0)


def cameras_blur(draw: Draw, rng: np.random.Generator) -> Degradation:
    """Shake, defocus or softness, with real borders and often a slightly wrong kernel."""
    margin = int(rng.integers(3, max(4, draw.size[0] // 6)))
    side, kind = 2 * margin + 1, rng.random()
    if kind < 0.65:
        kernel = motion_kernel(side, rng.uniform(0.2, 1), rng)
    elif kind < 0.85:
        kernel = gaussian_kernel(side, rng.uniform(0.6, margin / 3))
    else:
        distance = np.hypot(*np.mgrid[-margin : margin + 1, -margin : margin + 1])
        kernel = (rng.uniform(1.5, min(margin, 7)) - distance).clip(0, 1)
    told = kernel
    if rng.random() < 0.4:
        told = ndimage.gaussian_filter(kernel, rng.uniform(0, 0.45))
        told = told * rng.lognormal(0, rng.uniform(0, 0.15), told.shape)
    assumed, actual = (
        operators.cropping_convolution(draw.size, draw.tensor(k / k.sum())[None, None])
        for k in (told, kernel)
    )
    return Degradation(assumed, actual, margin, 0.6, noise_range=(0.007, 0.1), usual_share=0.1)


def blur_and_more(draw: Draw, rng: np.random.Generator) -> Degradation:
    blur = cameras_blur(draw, rng)
    rows, columns = (side - 2 * blur.margin for side in draw.size)
    frame = replace(draw, size=(rows, columns))
    second = painted_holes(frame, rng)
    if rng.random() < 0.6:
        second = Degradation(operators.bicubic(frame, 2))
    operator = operators.compose(blur.operator, second.operator)
    return Degradation(operator, margin=blur.margin, camera_share=second.camera_share)


def saturation(draw: Draw, rng: np.random.Generator) -> Degradation:
    gain = 2.0 if rng.random() < 0.7 else rng.uniform(1.3, 2.5)
    return Degradation(operators.hdr(draw, gain), camera_share=0)


SHARES: dict[Family, float] = {
    noise_alone: 0.19,
    compression_alone: 0.19,
    scattered_holes: 0.08,
    painted_holes: 0.04,
    reduction: 0.11,
    papers_gaussian_blur: 0.06,
    papers_motion_blur: 0.12,
    cameras_blur: 0.15,
    blur_and_more: 0.02,
    saturation: 0.04,
}


def family_at(quantile: float) -> Family:
    ends = np.cumsum(list(SHARES.values()))
    return list(SHARES)[int(np.searchsorted(ends, quantile * ends[-1]))]

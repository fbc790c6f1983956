"""The function itself: it checks its arguments, and runs a sampler on one batch."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from restore.config.checks import require_count
from restore.config.named import Method
from restore.config.options import read_option
from restore.engine import Engine, EngineSettings
from restore.engine.host import float32_arithmetic, usual_defaults
from restore.engine.placement import place
from restore.errors import RestoreError, first_line, require
from restore.maths.colour import RGB
from restore.maths.ranges import PixelRange
from restore.maths.seeds import derive_seed
from restore.operators import Operator
from restore.priors import Prior, from_denoiser
from restore.priors.custom import Denoise
from restore.samplers import Sampler
from restore.solving.posing import Shape, as_tensor, pose

USUAL_NOISE = 0.05


@usual_defaults()
def solve(
    y: Any,
    forward: Any,
    shape: Sequence[int] | None = None,
    noise_sigma: float | None = None,
    sampler: str | Sampler = "subdaps_pp",
    prior: str | Path | Prior | Denoise | None = None,
    *,
    image_range: Sequence[float] = (-1, 1),
    task: str | None = None,
    seed: int = 0,
    config_dir: str | Path | None = None,
    **settings: Any,
) -> Tensor:
    """The (B,C,H,W) images x behind `y = forward(x) + noise`, computed on the device of `y`.

    `forward` is a function that autograd accepts, an `Operator` or a deepinv physics. It takes a
    batch of images of `shape` (C,H,W) in `image_range`, as which the result comes back.
    `noise_sigma` is in the units of `y`. `prior` is a name, a file, a `Prior` or a denoiser of
    (x, sigma). `task` picks the sampler's tuned settings, and `settings` replace some of them.
    See docs/python.md.
    """
    y, pixels = as_tensor(y).detach().clone(), PixelRange.of(image_range)
    shape = _shape(shape, forward, y)
    require_count("seed", seed, least=0)
    method = Method(sampler, config_dir)
    require(
        not method.kind.trained_for_one_operator,
        f"{method.kind.__name__} knows only the operator that it was trained for. Choose another.",
    )
    if task is not None:
        read_option("task", task, method.situation.folders)  # Refuses an unknown name.
    with torch.no_grad(), float32_arithmetic():
        problem = pose(y, forward, shape, _noise(noise_sigma, forward), pixels)
        if callable(prior) and not isinstance(prior, Prior):
            prior = _fitting_prior(prior, shape, y.device)
    engine = Engine(method.load_prior(prior), EngineSettings(str(y.device)))
    seeds = [derive_seed(seed, index) for index in range(len(problem.y))]
    result = engine.restore(method.sampler(task, **settings), *problem, seeds)
    for index, failure in enumerate(result.failures):
        require(
            not failure,
            f"Image {index} {failure}. Check image_range, or try a higher noise_sigma or another "
            "sampler.",
        )
    return pixels.from_signed(result.images).to(y.device)


def _shape(shape: Any, forward: Any, y: Tensor) -> Shape:
    if shape is None and isinstance(forward, Operator) and y.ndim > 2:
        shape = (forward.channels or y.shape[-3], *forward.size)
    require(
        isinstance(shape, Sequence)
        and len(shape) == 3
        and all(isinstance(side, int) and side > 0 for side in shape),
        f"shape must be one image's (channels, height, width), as (1, 64, 64) is; it is {shape}.",
    )
    return shape[0], shape[1], shape[2]


def _noise(sigma: Any, forward: Any) -> float:
    """By default that of a deepinv physics, if it has Gaussian noise."""
    if sigma is None:
        sigma = getattr(getattr(forward, "noise_model", None), "sigma", USUAL_NOISE)
    try:
        value = float(sigma)
    except TypeError, ValueError, RuntimeError:
        value = math.nan
    require(0 <= value < math.inf, f"noise_sigma must be one number, 0 or more; it is {sigma}.")
    return value


def _fitting_prior(denoiser: Denoise, shape: Shape, device: torch.device) -> Prior:
    """With the problem's own channels if the denoiser takes them, and else in colour or in grey."""
    errors = []
    for channels in dict.fromkeys((shape[0], RGB, 1)):
        prior, images = from_denoiser(denoiser, channels=channels), (1, channels, *shape[1:])
        try:
            place(prior, device)(torch.zeros(images).to(device), torch.full((1,), 0.1).to(device))
        except (RuntimeError, ValueError, TypeError, AssertionError, RestoreError) as error:
            errors.append(error)
        else:
            return prior
    raise RestoreError(
        f"The denoiser fails as a function of (x, sigma), for x of shape {(1, *shape)}: "
        f"{first_line(errors[0])}"
    ) from errors[0]

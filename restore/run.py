"""What a sampler sees of one batch: the measurement, the denoiser and the random streams."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Protocol

import torch
from torch import Tensor

from restore.errors import UnsupportedError
from restore.maths.colour import RGB, with_channels
from restore.maths.scaling import enlarge, reduced_size
from restore.operators import Operator
from restore.operators.grey import in_colour
from restore.priors import Prediction, Prior
from restore.schedule import Level
from restore.solvers.conjugate_gradient import Map

MIN_NOISE = 0.002
"""Samplers divide by the measurement noise, so they assume at least a quarter of an 8-bit level."""
DIVERGED = 1e6
FILMSTRIP_FRAMES = 9


class Denoiser(Protocol):
    """A prior as the engine runs it."""

    @property
    def scales(self) -> Sequence[int]: ...

    @property
    def prior(self) -> Prior: ...

    def __call__(self, noisy: Tensor, rho: float, scale: int) -> Prediction: ...

    def call(self, method: str, *arguments: Tensor | int) -> tuple[Tensor, ...]: ...


class Run:
    """The state x that these methods take is x_t = alpha x_0 + sigma eps, at its level's scale."""

    def __init__(
        self,
        denoiser: Denoiser,
        operator: Operator,
        y: Tensor,
        noise_sigma: float,
        seeds: Sequence[int],
        progress: Callable[[float], object] | None = None,
        keep_frames: bool = False,
    ) -> None:
        self._coloured = _needs_colour(denoiser.prior, operator)
        if self._coloured:
            operator, y, noise_sigma = in_colour(operator, y, noise_sigma)
        self.operator, self.y, self.noise_sigma = operator, y, max(noise_sigma, MIN_NOISE)
        self.denoiser, self.scales = denoiser, denoiser.scales
        self.shape = (len(y), operator.channels or denoiser.prior.image_channels, *operator.size)
        """Of the restored batch."""
        self.network_calls = self.backward_passes = 0
        self.spared_passes = 0.0
        """How many of both the reduced scales have saved, by their share of the pixels."""
        self.notes: dict[str, Tensor] = {}
        """One whole number for each image, kept in its record; a negative one is recorded as null."""
        self.step, self.steps = 0, 1
        self.diverged_at = torch.full((len(y),), -1, device=y.device)
        self.frames: list[tuple[int, Level, Tensor]] = []
        self._generators = [torch.Generator(y.device).manual_seed(seed) for seed in seeds]
        self._operators = {1: operator}
        self._progress, self._keep_frames = progress, keep_frames

    def predict(self, x: Tensor, level: Level) -> Prediction:
        prior, noisy = self.denoiser.prior, x / level.alpha
        self.network_calls += prior.evaluations
        if self.shape[1] == prior.image_channels:
            return self.denoiser(noisy, level.rho, level.scale)
        # Each channel is a grey image. Noise that n channels share is, along the grey axis, as
        # strong as independent noise of sqrt(n) times its level.
        greys = noisy.flatten(0, 1)[:, None].repeat(1, prior.channels, 1, 1)
        image, variance = self.denoiser(greys, level.rho * prior.channels**0.5, level.scale)
        return Prediction(
            image.mean(dim=1).view_as(x),
            None if variance is None else variance.mean(dim=1).view_as(x),
        )

    def as_posed(self, images: Tensor) -> Tensor:
        """A sampler's result, with the channels of the problem that was given."""
        return with_channels(images, 1) if self._coloured else images

    def call(self, method: str, *arguments: Tensor | int) -> tuple[Tensor, ...]:
        """Another method of the prior, which returns a tuple of tensors. It is not counted."""
        return self.denoiser.call(method, *arguments)

    def denoise(self, x: Tensor, level: Level) -> Tensor:
        """The estimate of x_0."""
        return self.predict(x, level).image

    def predict_with_vjp(self, x: Tensor, level: Level) -> tuple[Prediction, Map]:
        """The prediction, and v -> J^T v for the Jacobian J of its image. Call the latter once."""
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            image, variance = self.predict(x, level)

        def vjp(v: Tensor) -> Tensor:
            self.backward_passes += self.denoiser.prior.evaluations
            return torch.autograd.grad(image, x, v)[0]

        return Prediction(image.detach(), None if variance is None else variance.detach()), vjp

    def operator_at(self, level: Level) -> Operator:
        """A(U x), for images at the level's scale."""
        if level.scale not in self._operators:
            self._operators[level.scale] = self.operator.at_scale(level.scale)
        return self._operators[level.scale]

    def randn(self, level: Level) -> Tensor:
        """Standard normal images at the level's scale."""
        size = reduced_size(self.operator.size, level.scale)
        return self.randn_like(self.y.new_empty(*self.shape[:2], *size))

    def randn_like(self, x: Tensor) -> Tensor:
        """Each image has its own stream, so the rest of the batch does not affect it."""
        noise = x.new_empty(x.shape)
        for image, generator in zip(noise, self._generators, strict=True):
            image.normal_(generator=generator)
        return noise

    def add_noise(self, image: Tensor, level: Level) -> Tensor:
        """A draw of x_t given x_0."""
        return self.randn_like(image).mul_(level.sigma).add_(image, alpha=level.alpha)

    def enlarge(self, x: Tensor, level: Level, following: Level) -> Tensor:
        size = reduced_size(self.operator.size, following.scale)
        return enlarge(x, level.scale // following.scale, size)

    def walk(self, levels: Sequence[Level]) -> Iterator[tuple[Level, Level]]:
        """Each level with the one that follows it. Counts the steps and reports progress."""
        self.steps = len(levels) - 1
        work = sum(level.scale**-2 for level in levels[:-1])
        for self.step, pair in enumerate(pairwise(levels)):
            before = self.network_calls + self.backward_passes
            yield pair
            passes = self.network_calls + self.backward_passes - before
            self.spared_passes += passes * (1 - pair[0].scale ** -2)
            if self._progress:
                self._progress(pair[0].scale ** -2 / work)

    def watch(self, estimate: Tensor, level: Level, decode: Map = lambda x: x) -> None:
        """Show the step's estimate, for the filmstrip and the check on divergence."""
        sound = estimate.abs().amax(dim=(1, 2, 3)) < DIVERGED
        self.diverged_at.masked_fill_(~sound & (self.diverged_at < 0), self.step)
        shown = (
            round(i * (self.steps - 1) / (FILMSTRIP_FRAMES - 1)) for i in range(FILMSTRIP_FRAMES)
        )
        if self._keep_frames and self.step in shown:
            self.frames.append((self.step, level, decode(estimate).clamp(-1, 1)))


def _needs_colour(prior: Prior, operator: Operator) -> bool:
    """`predict` adapts a plain denoiser to any channels. Other priors need the problem in their own."""
    channels, priors = operator.channels, prior.image_channels
    if channels in (None, priors) or not (prior.unrolled or prior.latent):
        return False
    if (channels, priors) != (1, RGB):
        raise UnsupportedError(
            f"This sampler cannot restore {channels} channels with a prior of {priors}. "
            "Choose another sampler, such as subdaps_fast."
        )
    return True

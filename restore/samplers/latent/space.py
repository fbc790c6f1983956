"""What the latent samplers share: the way between codes, images and measurements."""

import torch
from torch import Tensor

from restore.maths.scaling import Size, pad_to_multiple, reduced_size
from restore.operators import Operator, compose
from restore.priors.latent import LatentPrior
from restore.run import Run
from restore.samplers.base import Sampler
from restore.samplers.transitions import predicted_noise
from restore.schedule import Level
from restore.solvers.batched import norm, ratio


class LatentSampler(Sampler):
    latent = True
    backpropagates = True


class Decoder(Operator):
    """From codes to images of `image_size`. Codes cover a little more if the network needs that."""

    def __init__(self, prior: LatentPrior, image_size: Size) -> None:
        self.prior, self.image_size = prior, image_size
        self.block = prior.reduction * prior.multiple
        rows, columns = reduced_size(image_size, self.block)
        super().__init__((rows * prior.multiple, columns * prior.multiple))

    def __call__(self, x: Tensor) -> Tensor:
        return self.prior.decode(x)[..., : self.image_size[0], : self.image_size[1]]

    def lift(self, y: Tensor) -> Tensor:
        return self.prior.encode(pad_to_multiple(y, self.block))


class LatentSpace:
    def __init__(self, run: Run) -> None:
        assert isinstance(run.denoiser.prior, LatentPrior)
        self.run, self.prior = run, run.denoiser.prior
        self.decode = Decoder(self.prior, run.operator.size)
        self.encode = self.decode.lift
        self.operator = compose(self.decode, run.operator)
        """A(D(z))."""

    def randn(self) -> Tensor:
        y = self.run.y
        return self.run.randn_like(y.new_empty(len(y), self.prior.channels, *self.decode.size))

    def level(self, timestep: int) -> Level:
        return Level(float(self.prior.rhos[timestep]))

    def ddim_levels(self, steps: int) -> list[Level]:
        """Timesteps 1000 j // steps + 1 from the noisiest down, and then timestep 0."""
        count = len(self.prior.rhos)
        return [self.level(j * count // steps + 1) for j in reversed(range(steps))] + [
            self.level(0)
        ]

    def noise(self, z: Tensor, level: Level) -> Tensor:
        """What the network predicts when it is told this level."""
        return predicted_noise(z, self.run.denoise(z, level), level)

    def norm_descent(self, z: Tensor) -> Tensor:
        """Minus the gradient of |y - A(D(z))|, the norm not squared."""
        residual, pull = self.operator.descent(z, self.run.y)
        return ratio(pull, norm(residual))

    def predict_with(self, z: Tensor, level: Level, embedding: Tensor) -> Tensor:
        """The estimate under each image's own text embedding, differentiable in both."""
        self.run.network_calls += self.prior.evaluations
        with torch.enable_grad():
            rho = z.new_full((1,), level.rho)
            return self.run.call("predict_with", z / level.alpha, rho, embedding)[0]

    def pull_back(self, estimate: Tensor, source: Tensor, v: Tensor) -> Tensor:
        self.run.backward_passes += self.prior.evaluations
        return torch.autograd.grad(estimate, source, v)[0]

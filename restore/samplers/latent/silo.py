"""SILO (Raphaeli et al., 2025), in its CNN form: guidance through a learned operator on codes."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from restore.errors import require
from restore.operators.latent import LatentOperatorFile
from restore.run import Run
from restore.samplers.latent.space import LatentSampler, LatentSpace
from restore.samplers.transitions import ddpm_step
from restore.schedule import CLEAN, Level
from restore.solvers.batched import norm, ratio

CODE_LIMIT = 4.0


@dataclass(frozen=True)
class SILO(LatentSampler):
    """Encodes the measurement once and decodes the result once. `weights` is the operator's file."""

    trained_for_one_operator = True

    weights: str = "silo.safetensors"
    steps: int = 999
    guidance: float = 0.5
    clamp: float = CODE_LIMIT
    clip: float = 1.0

    def __post_init__(self) -> None:
        self.require_count("steps", 1, 1000)
        for name in ("guidance", "clamp", "clip"):
            self.require_range(name)

    def check_operator_settings(self, settings: dict[str, object]) -> None:
        LatentOperatorFile(self.weights).require_operator(settings)

    def __call__(self, run: Run) -> Tensor:
        space, file = LatentSpace(run), LatentOperatorFile(self.weights)
        require(
            file.header["autoencoder"] == space.prior.autoencoder_digest,
            f"{self.weights} was trained for another prior's autoencoder. "
            "Train one for this prior.",
        )
        network = file.load().to(run.y.device)
        sigma = run.y.new_full((len(run.y),), run.noise_sigma)
        return self.sample(space, lambda codes: network(codes, sigma))

    def sample(self, space: LatentSpace, operator: Callable[[Tensor], Tensor]) -> Tensor:
        run = space.run
        target = space.encode(run.operator.lift(run.y)).clamp(-self.clamp, self.clamp)
        stride = len(space.prior.rhos) / self.steps
        levels = [*(space.level(int(j * stride)) for j in reversed(range(self.steps))), CLEAN]
        z = space.randn()
        for level, following in run.walk(levels):
            z = self.step(space, operator, target, z, level, following)
        return space.decode(z)

    def step(
        self,
        space: LatentSpace,
        operator: Callable[[Tensor], Tensor],
        target: Tensor,
        z: Tensor,
        level: Level,
        following: Level,
    ) -> Tensor:
        run = space.run
        (estimate, _), vjp = run.predict_with_vjp(z, level)
        run.watch(estimate, level, space.decode)
        value, pull = torch.func.vjp(operator, estimate)[:2]
        residual = target - value
        guidance = vjp(ratio(pull(residual)[0], norm(residual))).clamp(-self.clip, self.clip)
        return ddpm_step(run, z, estimate, level, following) + self.guidance * guidance

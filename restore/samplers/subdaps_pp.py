"""SubDAPS++ (arXiv 2605.14267, Algorithm 1). With one scale it is SubDAPS-F++ (Algorithm 5)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from restore.maths.scaling import block_mean
from restore.run import Run
from restore.samplers.base import Sampler
from restore.samplers.transitions import ddim_step
from restore.schedule import TIMESTEPS, Level, karras, nearest_time, rho_at, staged


@dataclass(frozen=True)
class SubDAPSPlusPlus(Sampler):
    """`variant="authors"` is the method as its authors' code runs it. `"printed"` is Algorithm 1:
    a start from pure noise, no clip, 20 iterations for 10, and a corrector that never restarts.

    A restart that would scale the result by more than `max_restart_error` is left out. The authors'
    code makes it regardless, which 1 here reproduces.
    """

    steps: int = 100
    scales: Sequence[int] = (4, 2, 1)
    tau: float = 1e-4
    corrector: bool = True
    iterations: int | None = None
    variant: str = "authors"
    max_restart_error: float = 0.02

    def __post_init__(self) -> None:
        self.require_count("steps", 2)
        self.require_range("tau")
        self.require_range("max_restart_error")
        self.require_choice("corrector", True, False)
        self.require_choice("variant", "authors", "printed")
        self.require_scales()
        if self.iterations is not None:
            self.require_count("iterations", 1)

    def __call__(self, run: Run) -> Tensor:
        printed = self.variant == "printed"
        iterations = self.iterations or (20 if printed else 10)
        grid = [
            karras(rho_at(TIMESTEPS), rho_at(1), i / (self.steps - 1)) for i in range(self.steps)
        ]
        levels = staged((rho_at(nearest_time(rho)) for rho in grid), self.scales, run.scales)

        def denoise(x: Tensor, level: Level) -> Tensor:
            return run.denoise(x, level) if printed else run.denoise(x, level).clamp(-1, 1)

        start = block_mean(run.operator.lift(run.y), levels[0].scale)
        x = run.add_noise(0 * start if printed else start, levels[0])
        corrector = Corrector(x, levels, grid)
        switch_step = torch.full((len(x), 1, 1, 1), -1, device=x.device)

        for level, following in run.walk(levels):
            estimate = denoise(x, level)
            weight = (run.noise_sigma / level.rho) ** 2
            fitted = run.operator_at(level).conjugate_steps(run.y, estimate, weight, iterations)
            run.watch(fitted, level)
            corrector.advance(run, fitted)

            renoised = run.add_noise(run.enlarge(fitted, level, following), following)  # Eq. 17
            if level.scale == 1:
                settled = (fitted - estimate).square().mean(dim=(1, 2, 3), keepdim=True) < self.tau
                first = settled & (switch_step < 0)
                switch_step.masked_fill_(first, run.step)
                if not printed and abs(corrector.restart_error()) <= self.max_restart_error:
                    corrector.restart(first, x)
                deterministic = ddim_step(run, x, fitted, level, following)  # Eq. 18
                renoised = torch.where(settled, deterministic, renoised)
            x = renoised

        run.notes["first_deterministic_step"] = switch_step.flatten()
        return corrector.advance(run, denoise(x, levels[-1])) if self.corrector else x


class Corrector:
    """Eq. 19 as the authors' code has it: the exact integral of an estimate that is linear in the
    half log-SNR. It is a linear recursion, so it runs beside the sampler and stores no trajectory."""

    def __init__(self, start: Tensor, levels: Sequence[Level], unsnapped: Sequence[float]) -> None:
        self.state, self.levels, self.unsnapped = start, levels, unsnapped
        self.index = 0
        self.previous: Tensor | None = None

    def advance(self, run: Run, fitted: Tensor) -> Tensor:
        """Take the next level's estimate, and return the corrected state at that level."""
        if self.previous is not None:
            level, following = self.levels[self.index : self.index + 2]
            rho, next_rho = self.unsnapped[self.index : self.index + 2]
            c1 = following.sigma * (1 / next_rho - 1 / rho)
            c2 = following.sigma / level.rho - c1 / math.log(rho / next_rho)
            carried = following.sigma / level.sigma * self.state - c2 * self.previous
            self.state = torch.add(run.enlarge(carried, level, following), fitted, alpha=c1 + c2)
            self.index += 1
        self.previous = fitted
        return self.state

    def restart_error(self) -> float:
        """The share by which a restart at this level scales the result. The recursion integrates
        from the unsnapped level, and the state that it is given lies at the snapped one."""
        return self.levels[-1].sigma * (
            1 / self.levels[self.index].rho - 1 / self.unsnapped[self.index]
        )

    def restart(self, images: Tensor, x: Tensor) -> None:
        self.state = torch.where(images, x, self.state)

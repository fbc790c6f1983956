"""Each sampler on the device, against the CPU's reference engine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import torch
from torch import Tensor

from eval.device_check.cases import NOISE, Case, all_cases, load_prior, measure, photos
from eval.device_check.findings import Finding, attempt, describe_dropped
from restore.engine import REFERENCE, Engine, EngineSettings
from restore.engine.devices import pick_device
from restore.run import Run
from restore.samplers import Sampler

STEPS = 14
"""Enough for a single size's calls to be replayed as a graph."""
SIDE, IMAGES = 32, 2
TOLERANCES = {torch.float32: 0.03, torch.bfloat16: 0.1}
"""The distance from the reference's result, as a share of that one's from the truth."""
COMPILED = Case("diffpir", "inpainting", "compact")


@dataclass(frozen=True)
class CpuNoise(Sampler):
    """Runs a sampler on the CPU's random numbers, since each kind of device has its own."""

    sampler: Sampler

    def check_prior(self, kind: type) -> None:
        self.sampler.check_prior(kind)

    def __call__(self, run: Run) -> Tensor:
        generator = torch.Generator().manual_seed(0)
        run.randn_like = lambda x: torch.randn(x.shape, generator=generator).to(x)  # type: ignore[method-assign]
        return self.sampler(run)


def check_samplers(settings: EngineSettings, scratch: Path) -> Iterator[Finding]:
    truth, device = photos(IMAGES, SIDE), pick_device(settings.device)
    engine_for = cache(lambda prior, chosen: Engine(load_prior(prior), chosen))

    @cache
    def restore(case: Case, chosen: EngineSettings) -> Tensor:
        engine = engine_for(case.prior, chosen)
        sampler = CpuNoise(case.make_sampler(engine.prior, STEPS, scratch))
        problem = measure(case.task, truth.to(engine.device))
        return engine.restore(sampler, *problem, NOISE.sigma, range(IMAGES)).images

    def compare(case: Case, chosen: EngineSettings) -> tuple[bool, str]:
        engine, expected = engine_for(case.prior, chosen), restore(case, on_cpu)
        share = float((restore(case, chosen) - expected).norm() / (expected - truth).norm())
        most = TOLERANCES[engine.dtype]
        result = f"{share:.2%} off (at most {most:.0%}){describe_dropped(engine.dropped)}"
        return share <= most and not engine.dropped, result

    on_cpu, engines = replace(REFERENCE, device="cpu"), {"auto": settings}
    if device.type != "cpu":
        engines["reference"] = replace(REFERENCE, device=settings.device)
    for case in all_cases():
        for name, chosen in engines.items():
            yield attempt(f"{case}, engine {name}", partial(compare, case, chosen))
    if device.type == "cuda":
        compiled = replace(settings, compile=True)
        yield attempt(f"{COMPILED}, compiled", partial(compare, COMPILED, compiled))

"""SubDAPS++'s time and memory with the paper's two networks, on random weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from eval.device_check.cases import NOISE, measure, photos
from eval.device_check.findings import Finding, attempt, describe_dropped
from restore.config.presets import Situation
from restore.engine import Engine, EngineSettings, Restoration
from restore.engine.devices import pick_device
from restore.schedule import staged

TASKS = {"ffhq": "inpainting", "imagenet": "hdr"}
SIDE, STEPS, SCALES = 256, 100, [1, 2, 4]


@dataclass(frozen=True)
class Plan:
    """What fits a device's share of the check's time. Fewer steps than 100 are extrapolated."""

    steps: int
    batch: int
    batch_side: int = SIDE
    runs_alone: int = 1
    """The last one is timed."""


PLANS = {"cuda": Plan(STEPS, 32, runs_alone=2), "mps": Plan(9, 2, runs_alone=2)}
SLOW_DEVICE = Plan(4, 2, batch_side=128)


def check_networks(settings: EngineSettings) -> Iterator[Finding]:
    kind = pick_device(settings.device).type
    plan, settings = PLANS.get(kind, SLOW_DEVICE), replace(settings, compile=False)
    variants = [(network, "", settings) for network in TASKS]
    if kind == "cuda":  # Two defaults whose worth depends on the GPU.
        variants += [
            ("ffhq", f", without {name}", replace(settings, **{name: False}))  # type: ignore[arg-type]
            for name in ("channels_last", "cuda_graphs")
        ]
    for network, note, chosen in variants:
        yield from _check_network(network, note, replace(chosen, batch_size=plan.batch), plan)


def _work(steps: int) -> float:
    """In calls at full size."""
    return sum(level.scale**-2 for level in staged([1.0] * steps, SCALES, SCALES))


def _check_network(name: str, note: str, settings: EngineSettings, plan: Plan) -> Iterator[Finding]:
    task = TASKS[name]
    sampler = Situation("subdaps_pp", "adm", task).make("sampler", "subdaps_pp", steps=plan.steps)

    @cache
    def load() -> Engine:
        return Engine(Situation().make("prior", name, weights="random", scales=SCALES), settings)

    def time(count: int, side: int, runs: int) -> tuple[bool, str]:
        engine = load()

        def work(seeds: Sequence[int], batches_left: int) -> Restoration:
            problem = measure(task, photos(len(seeds), side).to(engine.device))
            return [engine.restore(sampler, *problem, NOISE.sigma, seeds) for _ in range(runs)][-1]

        engine.reset_peak_memory()
        batch, result = next(engine.in_batches(range(count), sampler, (side, side), work))
        seconds = result.seconds / len(batch) * _work(STEPS) / _work(plan.steps)
        peaks = (f"{mb:.0f} MB at {side // scale}" for scale, mb in engine.peak_memory().items())
        return not engine.dropped and not any(result.failures), (
            f"{'~' * (plan.steps < STEPS)}{seconds:.4g} s an image of {side} pixels in a batch of "
            f"{len(batch)}; {', '.join(peaks)}{describe_dropped(engine.dropped)}"
            + "".join(f"; {failure}" for failure in set(result.failures) if failure)
        )

    title = f"subdaps_pp on {task}, network {name}{note}"
    yield attempt(f"{title}, alone", partial(time, 1, SIDE, plan.runs_alone))
    yield attempt(f"{title}, batched", partial(time, plan.batch, plan.batch_side, 1))

"""The cells that are not our samplers: a training step, and deepinv's DPS and DiffPIR."""

from importlib.util import find_spec

import torch

from eval.bench.cells import TRAINING, Cell
from eval.bench.costs import call_cost, seconds_each
from eval.bench.timing import NOISE, Bench, Timing, load_network, problem, require_memory
from restore.engine.devices import clock, fast_layout, has_native_bfloat16
from restore.engine.memory import peak_megabytes, reset_peak
from restore.errors import UnsupportedError
from restore.learning import OPTIMIZERS
from restore.learning.example import Example
from restore.learning.loss import DenoisingLoss
from restore.maths.scaling import block_mean
from restore.operators import Mask

DEEPINV_CALLS = {"dps": 1000, "diffpir": 100}


def time_cell(bench: Bench, cell: Cell) -> Timing:
    """Any cell. Raises UnsupportedError for one that cannot run."""
    if cell.engine != "deepinv" and cell.sampler != TRAINING:
        return bench.time(cell)
    bench.release()
    return (time_training if cell.sampler == TRAINING else time_deepinv)(cell, bench.device)


def time_training(cell: Cell, device: torch.device) -> Timing:
    """The three-scale loss, its gradient and an optimiser step, on whole images."""
    prior, half = load_network(cell.network), has_native_bfloat16(device)
    require_memory(prior, cell, True, torch.float32, device)
    prior.to(device, memory_format=fast_layout(device)).train().requires_grad_(True)  # type: ignore[call-overload]
    optimizer, loss = ("muon", "psnr") if cell.network == "compact" else ("adamw", "adm")
    stepper = OPTIMIZERS[optimizer](prior.parameters(), lr=1e-6)
    images = {scale: block_mean(problem(cell, device)[1], scale) for scale in prior.scales}
    noises = {scale: torch.randn_like(image) for scale, image in images.items()}
    batch = Example(images, noises, torch.rand(cell.batch, device=device))

    def step() -> None:
        stepper.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            terms = DenoisingLoss(loss)(prior, batch)
        torch.stack(list(terms.values())).sum().backward()
        stepper.step()

    reset_peak(device)
    started = clock(device)
    step()
    warmup, seconds = clock(device) - started, seconds_each(step, device)
    flops = sum(
        call_cost(prior, tuple(image.shape), True, trainable=True).flops
        for image in images.values()
    )
    each_image, precision = (
        (seconds / cell.batch, flops / cell.batch),
        "bfloat16" if half else "float32",
    )
    return Timing(*each_image, warmup, peak_megabytes(device), precision=precision)


def time_deepinv(cell: Cell, device: torch.device) -> Timing:
    """With deepinv's own copy of the network and its default settings, for a few steps."""
    if find_spec("deepinv") is None:
        raise UnsupportedError("needs the bench extra")
    import deepinv

    require_memory(load_network(cell.network), cell, cell.sampler == "dps", torch.float32, device)
    network = (
        deepinv.models.DiffUNet(large_model=cell.network == "imagenet", pretrained=None)
        .to(device)
        .eval()
    )
    mask, y = problem(cell, device)
    assert isinstance(mask, Mask)
    noise = deepinv.physics.GaussianNoise(NOISE.sigma / 2)
    physics = deepinv.physics.Inpainting(
        y.shape[1:], mask.kept.expand_as(y), noise_model=noise, device=device
    )

    def run(calls: int) -> float:
        started = clock(device)
        if cell.sampler == "dps":
            deepinv.sampling.DPS(network, num_steps=calls + 1, device=device)(
                mask((y + 1) / 2), physics
            )
        else:
            fidelity = deepinv.optim.L2()
            deepinv.sampling.DiffPIR(network, fidelity, max_iter=calls, device=device)(
                mask((y + 1) / 2), physics
            )
        return clock(device) - started

    reset_peak(device)
    calls = 2 if device.type == "cpu" else 50
    warmup, seconds = run(1), run(calls) * DEEPINV_CALLS[cell.sampler] / calls
    return Timing(seconds / cell.batch, 0, warmup, peak_megabytes(device), extrapolated=True)

"""`python -m eval.bench`: prints a Markdown table, one row as each cell finishes."""

import argparse
from dataclasses import astuple

from eval.bench.cells import (
    ENGINES,
    NETWORKS,
    OWN_NETWORKS,
    SAMPLERS,
    TASKS,
    TRAINING,
    all_cells,
    quick_cells,
)
from restore.config.cli import short_errors
from restore.errors import RestoreError, require

COLUMNS = (
    "Network",
    "Sampler",
    "Task",
    "Pixels",
    "Batch",
    "Engine",
    "s an image",
    "Precision",
    "Limit, GFLOP/s",
    "Of limit",
    "Peak MB",
    "Warm-up s",
)
FILTERS = {
    "network": NETWORKS,
    "sampler": (*SAMPLERS, *OWN_NETWORKS, TRAINING),
    "task": TASKS,
    "engine": ENGINES,
}


def benchmark(options: argparse.Namespace) -> None:
    # Late, so that help is quick.
    import torch

    from eval.bench.costs import convolution_rate
    from eval.bench.others import time_cell
    from eval.bench.timing import Bench
    from restore.engine.devices import device_name
    from restore.engine.process import tune_process

    tune_process()
    bench = Bench(options.device, options.patience, options.compile or "auto")
    batch = options.batch or (4 if bench.device.type == "cpu" else 32)
    cells = (all_cells if options.full else quick_cells)(batch)
    for name in (*FILTERS, "size"):
        cells = [
            cell
            for cell in cells
            if getattr(cell, name) in (getattr(options, name) or [getattr(cell, name)])
        ]
    require(cells, "No cell matches. Add --full to choose among all of them.")

    print(
        f"{device_name(bench.device)}, torch {torch.__version__}. "
        "A ~ marks a time that is extrapolated from a few network calls.\n"
    )
    _row(*COLUMNS)
    _row(*["---"] * len(COLUMNS))
    for cell in cells:
        try:
            timing = time_cell(bench, cell)
        except (RestoreError, torch.OutOfMemoryError) as error:
            _row(*astuple(cell), f"skipped: {str(error).split('. ')[0]}", *[""] * 5)
            continue
        limit = convolution_rate(bench.device, timing.precision)
        share = f"{timing.flops / timing.seconds / limit:.0%}" if timing.flops else ""
        seconds = "~" * timing.extrapolated + f"{float(f'{timing.seconds:.3g}'):g}"
        _row(
            *astuple(cell),
            seconds,
            timing.precision,
            f"{limit / 1e9:.0f}",
            share,
            f"{timing.peak_megabytes:.0f}",
            f"{timing.warmup_seconds:.1f}",
        )


def _row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m eval.bench", description="Measure time and memory.")
    add = parser.add_argument
    add("--full", action="store_true", help="every combination, not only the quick selection")
    for name, choices in FILTERS.items():
        add(
            f"--{name}",
            nargs="+",
            choices=choices,
            metavar="NAME",
            help=f"only these, of: {', '.join(choices)}",
        )
    add("--size", nargs="+", type=int, choices=(256, 768))
    add(
        "--batch", type=int, help="the larger of the two batch sizes (default: 4 on a CPU, else 32)"
    )
    add(
        "--patience",
        type=float,
        default=4,
        help="extrapolate cells that take more seconds (default: 4)",
    )
    add("--compile", action="store_true", help="compile the networks, as a long job would")
    add("--device", default="auto")
    with short_errors():
        benchmark(parser.parse_args())

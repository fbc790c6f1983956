"""Compares the samplers and a training step with the CPU's reference, and times the networks."""

import argparse
import platform
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from eval.device_check.findings import Finding, attempt
from restore.config.cli import short_errors
from restore.files.atomic import check_writable, write_text

if TYPE_CHECKING:
    from restore.engine import EngineSettings

PARTS = ("samplers", "training", "networks")


def describe_machine(settings: EngineSettings) -> list[str]:
    import torch

    from restore.engine.devices import device_name, has_native_bfloat16, pick_device

    device = pick_device(settings.device)
    packages = (f"{name} {version(name)}" for name in ("subspace-restore", "lightning", "numpy"))
    lines = [
        f"{device_name(device)}, {'with' if has_native_bfloat16(device) else 'no'} native bfloat16",
        f"{platform.platform()}, Python {platform.python_version()}",
        f"torch {torch.__version__}, {', '.join(packages)}",
    ]
    if device.type == "cuda":
        gpu = torch.cuda.get_device_properties(device)
        lines.append(
            f"sm_{gpu.major}{gpu.minor}, {gpu.total_memory >> 20} MB, CUDA {torch.version.cuda}, "
            f"cuDNN {torch.backends.cudnn.version()}"
        )
    return lines


def run_checks(settings: EngineSettings, parts: list[str], scratch: Path) -> Iterator[Finding]:
    from eval.device_check.sampling import check_samplers
    from eval.device_check.timing import check_networks
    from eval.device_check.training import check_training
    from restore.engine.devices import pick_device

    if "samplers" in parts:
        yield from check_samplers(settings, scratch)
    if "training" in parts:
        device = pick_device(settings.device)
        yield attempt("a training step", lambda: check_training(device, scratch))
    if "networks" in parts:
        yield from check_networks(settings)


def main() -> None:
    parser = argparse.ArgumentParser("python -m eval.device_check", description=__doc__)
    parser.add_argument("--device", default="auto", help="auto, cpu, mps, cuda or cuda:N")
    parser.add_argument("--precision", default="auto", help="auto, float32 or bfloat16")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("-o", "--output", type=Path, default=Path("outputs/device-check.txt"))
    options, started = parser.parse_args(), time.monotonic()

    from restore.engine import EngineSettings
    from restore.engine.process import tune_process

    with short_errors(), tempfile.TemporaryDirectory() as scratch:
        check_writable(options.output.parent)
        tune_process()
        settings, lines, failed = EngineSettings(options.device, options.precision), [], 0

        def report(text: str) -> None:
            """Saved line by line, since a faulty driver may end the process."""
            print(text, flush=True)
            lines.append(text)
            write_text(options.output, "\n".join(lines) + "\n")

        report("\n".join([*describe_machine(settings), ""]))
        for finding in run_checks(settings, options.only, Path(scratch)):
            failed += not finding.passed
            report(f"{finding}\n{finding.trace}".strip())
        verdict = f"{failed} checks failed" if failed else "All checks passed"
        report(f"\n{verdict}, in {time.monotonic() - started:.0f} s.")
    print(f"To report it, attach {options.output}")
    if failed:
        sys.exit(1)

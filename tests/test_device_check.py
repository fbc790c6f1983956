"""The device check fails when it should, and says so in its file."""

from dataclasses import replace

import pytest
import torch

from eval.device_check import cases, cli, sampling, timing
from restore.config.options import options
from restore.engine import EngineSettings
from restore.engine.fast_denoiser import FastDenoiser


def test_every_sampler_has_a_case():
    names = {name for name in options("sampler") if "/" not in name}
    assert {case.sampler for case in cases.all_cases()} == names


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        (lambda rho: rho, None),
        (lambda rho: 2 * rho, "% off (at most 3%)"),
        (lambda rho: torch.ones(2) @ torch.ones(3), "Traceback"),
    ],
)
def test_a_faulty_device_fails_the_check(fault, verdict, tmp_path, monkeypatch):
    def faulty(denoiser, noisy, rho, scale, call=FastDenoiser.__call__):
        return call(denoiser, noisy, fault(rho) if denoiser._compile else rho, scale)

    monkeypatch.setattr(FastDenoiser, "__call__", faulty)  # The reference engine never compiles.
    monkeypatch.setattr(
        sampling, "all_cases", lambda: [cases.Case("diffpir", "inpainting", "compact")]
    )
    monkeypatch.setattr(sampling, "STEPS", 3)
    options = ["--device=cpu", "--precision=float32", "--only=samplers", f"-o{tmp_path}/report.txt"]
    monkeypatch.setattr("sys.argv", ["device_check", *options])
    if verdict:
        with pytest.raises(SystemExit, match="1"):
            cli.main()
    else:
        cli.main()
    report = (tmp_path / "report.txt").read_text()
    assert f"torch {torch.__version__}" in report
    assert (verdict or "All checks passed") in report
    assert ("FAILED diffpir" in report) == bool(verdict)


def test_networks_are_timed_alone_and_batched_with_memory_at_each_size(monkeypatch):
    monkeypatch.setattr(timing, "TASKS", {"compact": "inpainting"})
    monkeypatch.setattr(timing, "SIDE", 32)
    monkeypatch.setattr(timing, "SLOW_DEVICE", replace(timing.SLOW_DEVICE, batch_side=16))
    alone, batched = timing.check_networks(EngineSettings("cpu"))
    assert alone.passed and batched.passed
    assert alone.result.startswith("~")
    assert all(f"MB at {side}" in alone.result for side in (8, 16, 32))
    assert "16 pixels in a batch of 2" in batched.result

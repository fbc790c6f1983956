"""The wheel, installed apart from the checkout and run from an empty folder."""

import os
import subprocess
import sys
from pathlib import Path

from commands import eval_line, read, train_line
from helpers import FIXTURES, write_photos
from PIL import Image

ROOT = Path(__file__).parents[1]
FIRST_RELEASES_EXAMPLE = FIXTURES / "format1" / "own"


def test_the_wheels_three_commands(tmp_path):
    site, empty, photos = (
        tmp_path / "site",
        tmp_path / "empty",
        write_photos(tmp_path / "in", 2, 16),
    )
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--quiet"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", site, ROOT], check=True
    )
    installed = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert installed == {"bin", "eval", "restore", "train"}

    empty.mkdir()
    # Another package's `conf` must not matter.
    (site / "conf.py").write_text("raise ImportError")
    environment = {"PYTHONPATH": f"{site}{os.pathsep}{FIRST_RELEASES_EXAMPLE}"}
    own = ["--config-dir", FIRST_RELEASES_EXAMPLE]
    methods = ["operator=lost_rows", "sampler=plug_and_play", "sampler.steps=8"]
    lines = {
        "restore-eval": ["-m", *own, *eval_line(photos, "eval", *methods), "wandb.mode=disabled"],
        "restore-train": [*train_line(photos, "train"), "wandb.mode=disabled"],
        "restore-image": [photos / "photo0.png", "-o", "large.png", "--scale", "2"],
    }
    processes = [
        subprocess.Popen(
            [sys.executable, site / "bin" / script, *line],
            cwd=empty,
            env=os.environ | environment | {"OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for script, line in lines.items()
    ]
    outputs = [process.communicate(timeout=280)[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], "\n".join(outputs)

    [summary] = map(read, empty.glob("eval/*/summary.json"))
    assert summary["metrics"]["psnr"] > summary["input_psnr"] + 5
    assert str(site / "restore" / "conf") in (empty / "eval" / "multirun.yaml").read_text()
    assert (empty / "eval" / "report" / "report.html").exists()
    assert (empty / "train" / "prior.safetensors").exists()
    assert Image.open(empty / "large.png").size == (32, 32)

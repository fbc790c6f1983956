"""Priors with exact answers, and shortcuts that many tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from hydra import compose, initialize_config_dir
from PIL import Image
from skimage import data

import restore.config.cli  # noqa: F401  Registers a resolver that the configs use.
from restore.config.objects import create, plain
from restore.config.options import read_option
from restore.config.presets import choose
from restore.files.packaged import CONF
from restore.operators import Draw
from restore.priors import Prediction, Prior
from restore.run import Run

FIXTURES = Path(__file__).parent / "fixtures"
SHAKE = np.array([[0, 0, 0, 0, 0, 3], [2, 0, 0, 0, 2, 0], [0, 2, 3, 1, 0, 0]] + [[0] * 6] * 2)
GREY_TASKS = ("ct", "mri")
TINY_COMPACT = {"widths": [16, 16], "blocks": [1, 1]}


class WhiteDenoiser:
    """Exact for x_0 ~ N(0, variance)."""

    scales, prior = (1, 2, 4), Prior()

    def __init__(self, variance=1.0):
        self.variance = variance

    def __call__(self, noisy, rho, scale):
        return Prediction(noisy * (self.variance / (self.variance + rho**2)))


class SpectralDenoiser:
    """Exact for a stationary Gaussian prior whose power falls as 1/f^2."""

    scales, prior = (1, 2, 4), Prior()

    def __call__(self, noisy, rho, scale):
        rows, columns = (torch.fft.fftfreq(side) for side in noisy.shape[-2:])
        power = 0.002 / (rows[:, None] ** 2 + columns**2 + 1e-4)
        return Prediction(torch.fft.ifft2(torch.fft.fft2(noisy) * power / (power + rho**2)).real)


def make_run(operator, y, sigma=0.05, denoiser=None, seeds=None):
    return Run(denoiser or WhiteDenoiser(), operator, y, sigma, seeds or range(len(y)))


def make_draw(size, seeds=(0,), dtype=torch.float64):
    return Draw(size, [np.random.default_rng(seed) for seed in seeds], dtype=dtype)


def randn(*shape, seed=0):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def preset(group, name, *keys, **changes):
    """What `group=name` on a command line makes."""
    return create(choose(read_option(group, name), *keys) | changes)


def rms(a, b=0):
    return float((a - b).square().mean().sqrt())


def face(size=32):
    """A real photo, as a (1,3,H,W) tensor."""
    pixels = Image.fromarray(data.astronaut()[40:232, 130:322]).resize((size, size))
    return torch.tensor(np.array(pixels)).permute(2, 0, 1)[None].contiguous() / 127.5 - 1


def write_photos(folder, count, size=32):
    folder.mkdir(parents=True, exist_ok=True)
    photo = Image.fromarray(data.astronaut())
    for index in range(count):
        crop = photo.crop((100 + 20 * index, 30 + 25 * index, 292 + 20 * index, 222 + 25 * index))
        crop.resize((size, size)).save(folder / f"photo{index}.png")
    return folder


def config(name, *overrides):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return plain(compose(name, ["wandb.mode=disabled", *overrides]))


def start(*arguments, cwd=None, **environment):
    """Start `python -m ...` as a user would."""
    return subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "OMP_NUM_THREADS": "1", **environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def command(*arguments, **options):
    """The exit status and the output."""
    process = start(*arguments, **options)
    output = process.communicate(timeout=280)[0]
    return process.returncode, output


def slurm_task(rank, tasks):
    """What `srun -n TASKS` sets, on the second node of a job of two."""
    step = {"ID": 0, "NUM_TASKS": tasks, "NUM_NODES": 1, "NODELIST": "127.0.0.1"}
    job = {"JOB_ID": os.getpid(), "JOB_NAME": "python", "NODELIST": "other.invalid,127.0.0.1"}
    own = {"NTASKS": tasks, "NNODES": 1, "NODEID": 0, "PROCID": rank, "LOCALID": rank}
    values = job | own | {f"STEP_{name}": value for name, value in step.items()}
    return {f"SLURM_{name}": str(value) for name, value in values.items()}


def read_records(folder):
    return {path.stem: json.loads(path.read_text()) for path in (folder / "records").glob("*.json")}


def wandb_records(folder):
    """What each offline W&B run below `folder` logged, by kind, oldest run first."""
    from wandb.proto.wandb_internal_pb2 import Record

    runs = []
    for path in sorted(folder.rglob("*.wandb"), key=lambda path: path.stat().st_mtime_ns):
        if "latest-run" in path.parts:
            continue
        # A LevelDB log: 32 kB blocks of (checksum, length, type, data), after a 7-byte header.
        raw, position, pending, kinds = path.read_bytes(), 7, b"", {}
        while position + 7 <= len(raw):
            if -position % 32768 < 7:
                position += -position % 32768
            length = int.from_bytes(raw[position + 4 : position + 6], "little")
            ends_record = raw[position + 6] in (1, 4)
            pending += raw[position + 7 : position + 7 + length]
            position += 7 + length
            if ends_record and position <= len(raw):
                record, pending = Record.FromString(pending), b""
                kind = record.WhichOneof("record_type")
                kinds.setdefault(kind, []).append(getattr(record, kind))
        runs.append(kinds)
    return runs


def logged_keys(run):
    return {item.key or item.nested_key[0] for row in run["history"] for item in row.item}

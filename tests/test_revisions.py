"""A sampler's output may change only together with its revision.

After raising a `revision`, or adding a sampler, record its output: python tests/test_revisions.py
"""

import json

import numpy as np
import pytest
import torch
from helpers import FIXTURES, TINY_COMPACT, SpectralDenoiser, make_draw, make_run, randn
from test_latent_samplers import Denoiser

from restore import operators as ops
from restore.config.options import options, read_option
from restore.config.presets import Situation
from restore.engine import Engine, EngineSettings
from restore.priors import load_compact
from restore.priors.loading import unroll
from restore.samplers.latent.space import LatentSpace

RECORD = FIXTURES / "fingerprints.json"
SHORT = {"steps": 12, "langevin_steps": 5, "pixel_iterations": 5, "latent_iterations": 5}
SHORT |= {"first": 2, "extra": 2, "inner_steps": 3, "project_every": 4}
TOLERANCE = 1e-4
"""Of the output's size. Float64 rounding stays far below it, and so does a small network's float32."""


def shortened(name):
    changes = {key: value for key, value in SHORT.items() if key in read_option("sampler", name)}
    return Situation(task="gaussian_blur", prior="none").make("sampler", name, **changes)


def seeded_turbo():
    base = load_compact("scratch", architecture=TINY_COMPACT)
    prior = unroll(base, {"calls": [2, 1, 1], "finish_width": 8, "texture_width": 8})
    for seed, (_, weights) in enumerate(sorted(prior.named_parameters())):
        weights.data = 0.03 * randn(*weights.shape, seed=seed).float()
    return Engine(prior, EngineSettings("cpu", "float32", compile=False)).denoiser


def output(sampler, degradation):
    dtype = torch.float32 if sampler.unrolled else torch.float64
    operator = degradation(make_draw((16, 16), dtype=dtype))
    truth = 0.04 * randn(1, 3, 16, 16).cumsum(2).cumsum(3)
    y = operator(truth.to(dtype))
    y = y + 0.05 * randn(*y.shape, seed=1).to(dtype)
    make = seeded_turbo if sampler.unrolled else SpectralDenoiser
    run = make_run(operator, y, denoiser=Denoiser(2) if sampler.latent else make())
    with torch.no_grad():
        if sampler.trained_for_one_operator:
            return sampler.sample(LatentSpace(run), lambda codes: 0.5 * codes)
        return sampler(run).double()


def fingerprint(sampler):
    """Random projections of its results on a mask, a blur and, if it can, a nonlinear operator."""
    tasks = [ops.random_mask, lambda draw: ops.gaussian_blur(draw, 5, 1.0, "circular")]
    results = [output(sampler, task) for task in tasks + [ops.hdr] * (not sampler.linear_only)]
    return [
        [float((x * randn(*x.shape, seed=seed)).sum() / x.numel() ** 0.5) for seed in (2, 3, 4)]
        for x in results
    ]


def agree(found, recorded):
    return len(found) == len(recorded) and all(
        np.linalg.norm(np.subtract(a, b)) <= TOLERANCE * np.linalg.norm(b)
        for a, b in zip(found, recorded, strict=True)
    )


@pytest.mark.parametrize("name", options("sampler"))
def test_the_output_is_that_of_its_revision(name):
    sampler, entry = shortened(name), json.loads(RECORD.read_text()).get(name)
    assert entry and entry["revision"] == sampler.revision, (
        f"Revision {sampler.revision} of {name} has no entry. Run: python tests/test_revisions.py"
    )
    assert agree(fingerprint(sampler), entry["output"]), (
        f"The output of {name} has changed. If that is meant, raise {type(sampler).__name__}."
        "revision and run: python tests/test_revisions.py"
    )


if __name__ == "__main__":
    entries = json.loads(RECORD.read_text())
    for name in options("sampler"):
        sampler = shortened(name)
        if entries.get(name, {}).get("revision") != sampler.revision:
            entries[name] = {"revision": sampler.revision, "output": fingerprint(sampler)}
    lines = (f" {json.dumps(name)}: {json.dumps(entries[name])}" for name in sorted(entries))
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")

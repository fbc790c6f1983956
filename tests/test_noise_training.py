"""The simulated cameras, and the command that trains and calibrates the noise estimator."""

from dataclasses import astuple
from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

from restore.networks.noise_meter import Reading
from restore.photo.noise_level import WEIGHTS, Estimator
from train.cameras import level_of, processed_noise
from train.noise.calibration import SHIFTS, Trial, best_calibration
from train.noise.cli import main
from train.noise.fitting import Examples, fit, loss_of
from train.noise.shots import shots

PHOTOS = [Image.fromarray(data.coffee()), Image.fromarray(data.chelsea())]


@pytest.mark.parametrize("grey", [False, True])
def test_a_cameras_leftover_noise_is_scaled_by_its_2x2_means_and_spread_over_neighbours(grey):
    noise = processed_noise(torch.zeros(1, 3, 96, 96), grey, np.random.default_rng(0))
    assert 2 * noise.view(3, 48, 2, 48, 2).mean(dim=(2, 4)).std() == pytest.approx(1, rel=0.03)
    assert level_of(noise, 1) < 0.9
    assert noise[0, 0].equal(noise[0, 1]) == grey


def test_training_learns():
    examples = Examples.of(shots(PHOTOS, 30, seed=0), 30)

    def loss(steps):
        reading = fit(examples, steps, seed=0)(examples.patches.float(), examples.facts)
        return loss_of(reading, examples.targets)

    assert loss(40) < 0.6 * loss(1)


def test_calibration_finds_the_levels_that_restore_best():
    def trial(doubt, coarseness, detail):
        best = 0.1 - 0.5 * doubt + (0.8 - 0.4 * detail) * coarseness
        reading = Reading(*torch.tensor([-doubt, 0, doubt, coarseness, 0]) - 3)
        return Trial(
            reading, torch.tensor(detail - 3.0), [3 - (shift - best) ** 2 for shift in SHIFTS]
        )

    found = best_calibration([trial(*case) for case in product((0.1, 1), (0, 0.4, 0.8), (0, 2))])
    assert astuple(found) == pytest.approx((0.1, 0.5, 0.8, -0.4), abs=0.1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_command_writes_an_estimator_and_keeps_an_earlier_one(photos, tmp_path, capsys):
    output = tmp_path / "meter.safetensors"
    words = f"{photos} -o {output} --examples 6 --steps 2 --trials 3 --checks 3".split()
    main(words)
    assert "| Median error |" in capsys.readouterr().out
    assert Estimator.load(output)(torch.rand(3, 32, 32), None, None).level > 0
    assert output.stat().st_size == pytest.approx(WEIGHTS.stat().st_size, abs=200)
    written = output.read_bytes()
    with pytest.raises(SystemExit):
        main(words)
    assert output.read_bytes() == written

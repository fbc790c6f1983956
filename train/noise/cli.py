"""Trains the noise estimator on simulated cameras, calibrates it, and prints its accuracy."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from restore import Restorer
from restore.config.cli import short_errors
from restore.errors import require
from restore.files.atomic import check_writable
from restore.files.images import list_images, read_image, to_pil
from restore.photo.noise_level import Estimator
from train.noise.accuracy import accuracy
from train.noise.calibration import best_calibration, try_levels
from train.noise.fitting import Examples, fit
from train.noise.scenes import FULL_SIZE, TRICKY
from train.noise.shots import shots

HELD_OUT = 20
"""One photo in this many is not trained on. Those serve to calibrate and to measure."""


def parser() -> argparse.ArgumentParser:
    words = argparse.ArgumentParser("python -m train.noise", description=__doc__)
    add = words.add_argument
    add("folders", nargs="+", type=Path, help="of photos with little noise of their own")
    add("-o", "--output", type=Path, required=True, help="a new .safetensors file")
    add("--weights", type=Path, help="an estimator to calibrate again, in place of training one")
    add("--prior", help="the one to calibrate for (default: the default sampler's)")
    add("--examples", type=_count, default=105_000, help="simulated photos to train on")
    add("--steps", type=_count, default=18_000)
    add("--trials", type=_count, default=400, help="simulated photos to calibrate on")
    add("--checks", type=_count, default=2500, help="simulated photos to measure the accuracy on")
    return words


def _count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more; it is {text}")
    return int(text)


def main(arguments: Sequence[str] | None = None) -> None:
    options = parser().parse_args(arguments)
    with short_errors():
        output = options.output
        require(output.suffix == ".safetensors", f"The name {output} must end in .safetensors.")
        require(not output.exists(), f"{output} exists. Choose another name, or remove it.")
        check_writable(output.parent)
        paths = [path for folder in options.folders for path in list_images(folder, recursive=True)]
        require(len(paths) > 1, "The folders must hold at least two photos: some are held out.")
        restorer = Restorer(prior=options.prior)
        photos = [to_pil(read_image(path)) for path in paths]
        held_out = photos[::HELD_OUT]
        del photos[::HELD_OUT]

        if options.weights:
            estimator = Estimator.load(options.weights)
        else:
            tricky = options.examples // 3
            both = shots(photos, options.examples - tricky, 0), shots(photos, tricky, 3, TRICKY)
            examples = Examples.of(chain(*both), options.examples)
            estimator = Estimator(fit(examples, options.steps, seed=0))
            estimator.save(output)
        trials = try_levels(estimator, shots(held_out, options.trials, 2, FULL_SIZE), restorer)
        require(trials, "No noise was found in any trial. Raise --trials or --steps.")
        estimator = replace(estimator, calibration=best_calibration(trials))
        estimator.save(output)
        print(estimator.calibration)
        print(accuracy(estimator, shots(held_out, options.checks, seed=1)))
        print(output)

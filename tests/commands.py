"""Running `eval` and `train` on tiny inputs, inside the test's own process."""

import json
import logging
import sys
from importlib import import_module
from unittest.mock import patch

from helpers import config

from eval.run import evaluate
from train.run import train

TINY_PRIOR = ["prior.weights=scratch", "prior.architecture={widths:[8],blocks:[1]}"]
QUIET_CPU = [
    "trainer.accelerator=cpu",
    "trainer.precision=32-true",
    "trainer.enable_progress_bar=false",
    "trainer.limit_val_batches=0",
]


def images(photos):
    return ["dataset=folder", f"dataset.root={photos}", "dataset.size=16"]


def eval_line(photos, output, *more):
    job = ["task=inpainting", "sampler.steps=2", "engine.device=cpu", f"output_dir={output}"]
    return [*images(photos), *_without(job, more), *more]


def train_line(photos, output, *more):
    job = ["batch_size=2", "crop=16", "min_crop=1", "previews=false", "trainer.max_steps=2"]
    usual = [*images(photos), *QUIET_CPU, *TINY_PRIOR, *job, f"output_dir={output}"]
    return [*_without(usual, more), *more]


def _without(usual, changes):
    changed = {change.split("=")[0] for change in changes}
    return [override for override in usual if override.split("=")[0] not in changed]


def run_eval(*line):
    return evaluate(config("eval", *eval_line(*line)))


def run_train(*line):
    return train(config("train", *train_line(*line)))


def main(command, *arguments):
    """As `python -m COMMAND`. Returns what it exits with: 0, a status or an error's message."""
    loggers = [logging.getLogger(name) for name in ("restore", "eval", "train")]
    before = [(logger.handlers, logger.propagate, logger.level) for logger in loggers]
    line = [
        command,
        *map(str, arguments),
        *["wandb.mode=disabled"] * (command in ("eval", "train")),
    ]
    try:
        with patch.object(sys, "argv", line), patch.object(sys, "path", list(sys.path)):
            import_module(f"{command}.cli").main()
    except SystemExit as end:
        return end.code
    finally:
        for logger, (handlers, propagate, level) in zip(loggers, before, strict=True):
            logger.handlers, logger.propagate = handlers, propagate
            logger.setLevel(level)
    return 0


def read(path):
    return json.loads(path.read_text())


def contents(folder):
    return {p: p.read_bytes() for p in folder.rglob("[!.]*") if p.is_file()}


def cut(path, share=0.5):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])

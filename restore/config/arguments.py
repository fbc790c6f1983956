"""Hydra's command-line parser, made to work on Python 3.14.

Hydra 1.3 gives one option a help text that is no string, and argparse now refuses that.
"""

from argparse import ArgumentParser
from collections.abc import Callable
from importlib import import_module
from unittest.mock import patch

from hydra._internal.utils import get_args_parser


def argument_parser() -> ArgumentParser:
    with patch.object(ArgumentParser, "_check_help"):
        return get_args_parser()


def run_with_parser(command: Callable[[], None]) -> None:
    """`command` is what `hydra.main` made."""
    with patch.object(import_module("hydra.main"), "get_args_parser", argument_parser):
        command()

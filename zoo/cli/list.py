"""`zoo list`."""

from argparse import ArgumentParser, Namespace

import zoo
from zoo import quiet


def add_flags(command: ArgumentParser) -> None:
    """It has none."""


def run(args: Namespace) -> None:
    quiet.import_tensorflow()
    for name in zoo.list_models():
        print(f"{name:17}{zoo.models.entry(name).summary}")

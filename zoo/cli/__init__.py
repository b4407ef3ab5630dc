"""The `zoo` command: argument parsing and printing."""

import io
import sys
from collections.abc import Sequence

from zoo.failures import plain_errors

from .arguments import parser


def main(argv: Sequence[str] | None = None) -> None:
    args = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    with plain_errors("zoo"):
        from . import commands  # after parsing, so that --help needs no pandas

        getattr(commands, f"run_{args.command}")(args)

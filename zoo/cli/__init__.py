"""The `zoo` command. Each subcommand is a module with `add_flags(parser)` and `run(args)`."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence

from zoo._io.failures import plain_errors

COMMANDS = {
    "forecast": "forecast a table, with intervals, a backtest and a report",
    "classify": "learn to label texts, with a test and a report",
    "detect": "raise alarms on sensor readings, with a report",
    "fill": "fill the gaps in a table, with intervals, a test and a report",
    "inspect": "show how a table is read",
    "predict": "apply a saved model to a table",
    "export": "export a saved task or a .keras model, to run without zoo",
    "recipe": "run a recipe, or list them",
    "list": "list the presets and the builders",
}


def parse(words: Sequence[str]) -> argparse.Namespace:
    """Only the module of the command that was named is imported, so that help is instant."""
    parser = argparse.ArgumentParser(prog="zoo", description="Recurrent networks for tables.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, about in COMMANDS.items():
        sentence = f"{about[0].upper()}{about[1:]}."
        command = commands.add_parser(name, help=about, description=sentence)
        if name in words[:1]:
            module = importlib.import_module(f"zoo.cli.{name}")
            module.add_flags(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(words)


def main(argv: Sequence[str] | None = None) -> None:
    args = parse(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    with plain_errors("zoo"):
        args.run(args)

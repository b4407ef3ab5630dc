"""`zoo recipe`."""

import argparse
import ast
import runpy
import sys
from pathlib import Path

from zoo._io.shipped import shipped_folder


def add_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("name", nargs="?", metavar="NAME", help="leave it out for a list")
    command.add_argument(
        "flags", nargs=argparse.REMAINDER, help="the recipe's own: see `zoo recipe NAME --help`"
    )


def recipes() -> dict[str, Path]:
    """The scripts that start through `common.launch`, by name. The other files serve them."""
    scripts = sorted(shipped_folder("recipes").glob("*.py"))
    return {path.stem: path for path in scripts if "common.launch(" in path.read_text("utf-8")}


def run(args: argparse.Namespace) -> None:
    scripts = recipes()
    if args.name is None:
        _print_list(scripts)
        return
    name = args.name.removesuffix(".py").replace("-", "_")
    if name not in scripts:
        raise ValueError(f"There is no recipe {args.name!r}. Choose from: {', '.join(scripts)}.")
    _run_as_script(scripts[name], args.flags)


def _print_list(scripts: dict[str, Path]) -> None:
    width = max(map(len, scripts))
    for name, path in scripts.items():
        about = ast.get_docstring(ast.parse(path.read_text("utf-8"))) or ""
        first_line = about.partition("\n")[0]
        print(f"{name:{width}}  {first_line}")
    print(f"\nRun one with `zoo recipe NAME`. The scripts are in {shipped_folder('recipes')}")


def _run_as_script(path: Path, flags: list[str]) -> None:
    """As `python PATH FLAGS` would: the script finds its flags, and the modules beside it."""
    arguments = sys.argv
    sys.argv = [str(path), *flags]
    sys.path.insert(0, str(path.parent))
    try:
        runpy.run_path(str(path), run_name="__main__")
    finally:
        sys.argv = arguments
        sys.path.remove(str(path.parent))

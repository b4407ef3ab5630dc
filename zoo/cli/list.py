"""`zoo list`. It reads the builders' source, as importing them would load TensorFlow."""

import ast
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

import zoo
from zoo import presets


def add_flags(command: ArgumentParser) -> None:
    command.add_argument("preset", nargs="?", help="print this preset's card")


def run(args: Namespace) -> None:
    if args.preset is not None:
        print(presets.card(args.preset))
        return
    trained = {name: presets.card(name).summary for name in presets.list_presets()}
    untrained = dict(builders())
    width = max(map(len, trained | untrained))
    print("Presets, for zoo.from_preset(NAME). `zoo list NAME` prints one's card.")
    for name, summary in trained.items():
        print(f"  {name:{width}}  {summary}")
    print("\nBuilders, for zoo.models.build(NAME, ...).")
    for name, summary in untrained.items():
        print(f"  {name:{width}}  {summary}")


def builders() -> Iterator[tuple[str, str]]:
    """The name and summary of all that `@register(...)` and `@register_cell(NAME)` enrol."""
    for path in sorted(Path(zoo.__file__).parent.glob("models/**/*.py")):
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                for name in _enrolled_names(node):
                    yield name, (ast.get_docstring(node) or "").split("\n")[0]


def _enrolled_names(node: ast.FunctionDef | ast.ClassDef) -> Iterator[str]:
    for call in node.decorator_list:
        if isinstance(call, ast.Call):
            decorator = ast.unparse(call.func).split(".")[-1]
            if decorator == "register":
                yield node.name
            elif decorator == "register_cell":
                yield ast.literal_eval(call.args[0] if call.args else call.keywords[0].value)

"""Write reference.md from the docstrings of the public names. A test holds it to them."""

import inspect
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import zoo

PAGE = Path(__file__).with_name("reference.md")
_OPENING = """# Reference

Every public name, from its docstring. `python docs/make_reference.py` writes this page, and
[The API](api.md) is the overview.
"""


def _call(name: str, function: Callable) -> str:
    """The signature, without `self` and the annotations."""
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{signature.replace(parameters=parameters, return_annotation=signature.empty)}"


def _entry(depth: int, name: str, value: Callable) -> str:
    text = inspect.cleandoc(value.__doc__ or "").replace("Args:\n", "")
    text = re.sub(r"(?m)^(?:    )?([\w*]+(?:, \w+)*): ", r"- `\1`: ", text)
    return f"{'#' * depth} {name}\n\n`{_call(name, value)}`\n\n{text}".rstrip() + "\n"


def _methods(kind: type) -> Iterator[tuple[str, Callable]]:
    """Those that zoo wrote and documented."""
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        if not name.startswith("_") and method.__module__.startswith("zoo.") and method.__doc__:
            yield name, method


def reference() -> str:
    from zoo.tasks.base import Task

    parts = [_OPENING]
    for name in zoo.__all__:
        value = getattr(zoo, name)
        if callable(value):
            parts.append(_entry(2, f"zoo.{name}", value))
        if inspect.isclass(value):
            own = [pair for pair in _methods(value) if pair[1] is not getattr(Task, pair[0], None)]
            parts += [_entry(3, f"{name}.{method}", function) for method, function in own]
    parts += [_entry(2, "Task", Task), _entry(3, "Task.save", Task.save)]
    for package in (zoo.models, zoo.layers, zoo.datasets):
        for name in sorted(package.__all__):
            value = getattr(package, name)
            if callable(value) and value.__doc__:
                parts.append(_entry(2, f"{package.__name__}.{name}", value))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")

"""Private names of Keras, TensorFlow and Numba appear in zoo/_compat and nowhere else."""

import ast
import re
from pathlib import Path

import keras
import pytest

ROOT = Path(__file__).parents[2]
PRIVATE_MODULE = re.compile(
    r"(keras\.src|(tf|tensorflow)\.(python|core|__internal__)"
    r"|numba\.(core|cpython|np|misc|_\w+))\b"
)
NAMED_TUPLE = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}


def is_private(name):
    return re.fullmatch(r"_[a-zA-Z]\w*", name) and name not in NAMED_TUPLE


def defined_in(tree):
    """The private names that this code gives to its own functions, variables and attributes."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            yield getattr(node, "attr", None) or getattr(node, "id", "")


def inherited(tree):
    """Keras's private methods, where a class that may derive from Keras's replaces one."""
    bases = (keras.layers.LSTM, keras.layers.LSTMCell, keras.Sequential, keras.optimizers.Adam)
    for owner in ast.walk(tree):
        if isinstance(owner, ast.ClassDef) and owner.bases:
            for node in owner.body:
                name = getattr(node, "name", "")
                if is_private(name) and any(hasattr(base, name) for base in bases):
                    yield node.lineno, name


def private_names(tree, own):
    yield from inherited(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [prefix + alias.name for alias in node.names]
            yield from ((node.lineno, name) for name in names if PRIVATE_MODULE.match(name))
        elif isinstance(node, ast.Attribute):
            foreign = is_private(node.attr) and node.attr not in own
            if foreign or PRIVATE_MODULE.fullmatch(ast.unparse(node)):
                yield node.lineno, ast.unparse(node)
        elif isinstance(node, ast.Call) and re.fullmatch(
            "(get|has|set)attr", ast.unparse(node.func)
        ):
            name = str(getattr(node.args[1], "value", ""))
            if is_private(name) and name not in own:
                yield node.lineno, name


@pytest.mark.parametrize(
    "line",
    [
        "from keras.src import tree",
        "from keras import src",
        "import tensorflow.python.eager",
        "from numba.core import types",
        "tf.__internal__.record_gradient",
        "model._flatten_layers()",
        "getattr(x, '_keras_mask', None)",
        "class Own(keras.Layer):\n def _flatten_layers(self): ...",
    ],
)
def test_the_search_finds(line):
    assert list(private_names(ast.parse(line), own=set()))


def test_none_is_outside_compat():
    files = [path for folder in ("zoo", "recipes") for path in (ROOT / folder).rglob("*.py")]
    trees = {path: ast.parse(path.read_text("utf-8")) for path in files}
    outside = {path: tree for path, tree in trees.items() if "_compat" not in path.parts}
    own = {name for tree in outside.values() for name in defined_in(tree)}
    found = [
        f"{path.relative_to(ROOT)}:{line}: {name}"
        for path, tree in outside.items()
        for line, name in private_names(tree, own)
    ]
    assert not found, "\n".join(found)

"""A package imports only those before it, and the first few never need TensorFlow."""

import re
from pathlib import Path

import pytest

import zoo

WITHOUT_TENSORFLOW = ["outputs", "failures", "series", "datasets", "reports"]
ORDER = ["quiet", *WITHOUT_TENSORFLOW, "layers", "models", "training", "serving", "tasks", "cli"]


@pytest.mark.parametrize("name", ORDER)
def test_imports_point_one_way(name):
    home = Path(zoo.__file__).parent / name
    text = "".join(
        path.read_text() for path in list(home.rglob("*.py")) or [home.with_suffix(".py")]
    )
    used = set(re.findall(r"(?:from zoo import |from zoo\.|import zoo\.)(\w+)", text))
    assert used <= set(ORDER[: ORDER.index(name) + 1])
    if name in WITHOUT_TENSORFLOW:
        assert not re.search(r"(from|import) (keras|tensorflow)", text)

"""The manual's Python examples run as written, with the tasks' training cut short."""

import re
import runpy
from pathlib import Path

import pytest

import zoo
from zoo.tasks.base import Task

ROOT = Path(__file__).parent.parent
PAGES = {
    path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


EXAMPLES = [name for name, text in PAGES.items() if "```python" in text and name != "reference.md"]


@pytest.mark.parametrize("page", EXAMPLES)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(ROOT / "data")
    driver = Task._driver
    monkeypatch.setattr(Task, "_driver", lambda task: driver(task.set_params(budget=0.01)))
    monkeypatch.setattr(zoo.models.registry, "_ENTRIES", dict(zoo.models.registry._ENTRIES))
    monkeypatch.setattr(zoo.models.builders, "CELLS", dict(zoo.models.builders.CELLS))
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.S)), {"__name__": __name__})
    if page == "cells.md":
        zoo.models.bidirectional((3, 1), cell="mgu").save("mgu.keras")
        assert zoo.load("mgu.keras").count_params() == 2 * 2 * 66 * 64 + 129
        with pytest.raises(ValueError, match="already"):
            zoo.models.register_cell("lstm")(zoo.layers.Jordan)
        assert zoo.Stream(zoo.models.mgu((None, 1))).generate([[[1]]], 2).shape == (1, 2, 1)


def test_links_lead_somewhere():
    for name, text in PAGES.items():
        for file, heading in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", text):
            target = ROOT / ("" if name == "README.md" else "docs") / file
            assert target.exists(), (name, file)
            if heading:
                assert f"# {heading.replace('-', ' ')}\n" in target.read_text().lower(), heading


def test_the_reference_is_current():
    made = runpy.run_path(str(ROOT / "docs/make_reference.py"))["reference"]()
    assert made == PAGES["reference.md"], "run python docs/make_reference.py"


def test_the_api_page_names_everything():
    assert not [name for name in zoo.__all__ if f"zoo.{name}" not in PAGES["api.md"]]

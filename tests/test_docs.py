"""The manual's Python examples run as written, with the tasks' training cut short."""

import re
from pathlib import Path

import pytest

import zoo
from zoo.tasks.base import Task

ROOT = Path(__file__).parent.parent
PAGES = {
    path.name: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if "```python" in text])
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").symlink_to(ROOT / "data")
    driver = Task._driver
    monkeypatch.setattr(Task, "_driver", lambda task: driver(task.set_params(budget=0.01)))
    monkeypatch.setattr(zoo.models.registry, "_ENTRIES", dict(zoo.models.registry._ENTRIES))
    monkeypatch.setattr(zoo.models.builders, "CELLS", dict(zoo.models.builders.CELLS))
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.S)), {"__name__": __name__})
    if page == "architecture.md":
        zoo.models.bidirectional((3, 1), cell="mgu").save("mgu.keras")
        assert zoo.load("mgu.keras").count_params() == 2 * 2 * 66 * 64 + 129
        with pytest.raises(ValueError, match="already"):
            zoo.models.register_cell("lstm")(zoo.layers.Jordan)
        assert zoo.Stream(zoo.models.mgu((None, 1))).generate([[[1]]], 2).shape == (1, 2, 1)
    assert len(list(tmp_path.iterdir())) > 1 or capsys.readouterr().out, "it saves or prints"


def test_links_lead_somewhere():
    for name, text in PAGES.items():
        for file, heading in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", text):
            target = ROOT / ("" if name == "README.md" else "docs") / file
            assert target.exists(), (name, file)
            if heading:
                assert f"# {heading.replace('-', ' ')}\n" in target.read_text().lower(), heading


def test_the_api_page_names_everything():
    assert not [name for name in zoo.__all__ if f"zoo.{name}" not in PAGES["api.md"]]

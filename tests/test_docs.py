"""The manual's Python examples run as written."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    "page", ["README.md", "docs/models.md", "docs/training.md", "docs/deploying.md"]
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)), {})
    assert list(tmp_path.iterdir()), "each page's examples save something"

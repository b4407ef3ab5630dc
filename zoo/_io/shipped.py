"""The folders that lie beside `zoo/` in a clone, and inside it once installed."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).parent.parent


def shipped_folder(name: Literal["data", "recipes"]) -> Path:
    """pyproject.toml maps these folders into the wheel. An editable install reads the clone's."""
    installed = _PACKAGE / name
    return installed if installed.is_dir() else _PACKAGE.parent / name

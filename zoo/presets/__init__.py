"""Trained models, as data: a folder each, with a `card.json` that says what it is.

Listing presets and reading their cards imports no TensorFlow.
"""

import dataclasses
import json
from pathlib import Path
from typing import Any, Literal

import zoo

FOLDER = Path(__file__).parent


@dataclasses.dataclass(frozen=True)
class Card:
    """What a preset does, how well, and where it comes from."""

    name: str
    summary: str
    kind: Literal["forecaster", "task", "model"]  # a "model" is a Keras model
    inputs: str
    outputs: str
    metric: str  # and what it was measured on
    score: float
    baselines: dict[str, float]
    data: str
    licence: str  # of the weights
    command: str  # that makes them

    def __str__(self) -> str:
        beside = ", ".join(f"{name} {score:g}" for name, score in self.baselines.items())
        rows = dataclasses.asdict(self) | {"baselines": beside}
        return "\n".join(f"{field:10} {value}" for field, value in rows.items())


def list_presets() -> list[str]:
    """The names that `from_preset` takes."""
    return sorted(path.parent.name for path in FOLDER.glob("*/card.json"))


def card(name: str) -> Card:
    if name not in list_presets():
        choices = ", ".join(list_presets())
        raise ValueError(f"There is no preset called {name!r}. Choose from: {choices}.")
    return Card(name, **json.loads((FOLDER / name / "card.json").read_text("utf-8")))


def from_preset(name: str, **settings: Any) -> Any:
    """A new copy of a trained task or Keras model. `zoo.presets.card(name)` describes it.

    `settings` are those of the task, such as the forecaster's `horizon`, which is 1 by default.
    """
    kind = card(name).kind
    if kind == "forecaster":
        if "model" in settings:
            raise ValueError('The preset is model="pretrained". For another, call zoo.Forecaster.')
        return zoo.Forecaster(**{"horizon": 1} | settings, model="pretrained")
    if kind == "task":
        return zoo.load(FOLDER / name).set_params(**settings)
    if settings:
        raise ValueError(f"{name} is a Keras model, which has no setting {min(settings)!r}.")
    return zoo.load(FOLDER / name / "model.keras")

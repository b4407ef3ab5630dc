"""Recurrent networks for Keras. Public names load on first use, so importing is instant."""

import importlib
from typing import Any

_HOMES = {
    "read_table": "zoo.tables",
    "windows": "zoo.series.windows",
    "convert": "zoo.models.conversion",
    "list_models": "zoo.models",
    "strategy": "zoo.training.strategies",
    "fit": "zoo.training.fitting",
    "Stream": "zoo.serving.stream",
    "Decoder": "zoo.serving.decoder",
    "export": "zoo.serving.export",
    "Forecaster": "zoo.tasks.forecasting.forecaster",
    "Classifier": "zoo.tasks.classifying.classifier",
    "Regressor": "zoo.tasks.classifying.regressor",
    "Translator": "zoo.tasks.translating.translator",
    "Detector": "zoo.tasks.detecting.detector",
    "Imputer": "zoo.tasks.imputing.imputer",
    "backtest": "zoo.tasks.forecasting.backtesting",
    "load": "zoo.tasks.loading",
    "list_presets": "zoo.presets",
    "from_preset": "zoo.presets",
}
_PACKAGES = ("datasets", "layers", "models", "presets", "quiet")
__all__ = [*_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"zoo.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'zoo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)

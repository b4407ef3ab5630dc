"""The Forecaster's settings, checked."""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, Self

import keras
import numpy as np

from zoo import models
from zoo._arguments import check_count

MAX_HORIZON = 10_000
MAX_WINDOW = 20_000
POINTS = ("auto", "median", "mean")
Builder = str | Callable[..., keras.Model]
Sign = bool | Literal["auto"]


@dataclasses.dataclass(frozen=True)
class Settings:
    horizon: int
    model: Builder
    window: int | None
    season: int | None
    levels: list[float]
    point: str
    nonnegative: Sign
    holidays: str | None
    budget: float

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        """From the Forecaster's parameters. The levels come out sorted."""
        fields = {field.name: given[field.name] for field in dataclasses.fields(cls)}
        fields["horizon"] = _steps("horizon", fields["horizon"], MAX_HORIZON)
        for name in ("window", "season"):
            if fields[name] is not None:
                fields[name] = _steps(name, fields[name], MAX_WINDOW)
        fields["levels"] = sorted({float(level) for level in np.atleast_1d(given["levels"])})
        if not all(1 <= level < 100 for level in fields["levels"]):
            raise ValueError(
                f"Expected levels in percent, such as (80, 95); received {given['levels']}."
            )
        if fields["point"] not in POINTS:
            raise ValueError(
                f"Expected point='auto', 'median' or 'mean'; received {fields['point']!r}."
            )
        if fields["nonnegative"] not in ("auto", True, False):
            raise ValueError(
                f"Expected nonnegative='auto', True or False; received {fields['nonnegative']!r}."
            )
        settings = cls(**fields)
        if settings.is_named and not callable(settings.model):
            _check_builder(settings.model)
        return settings

    @property
    def is_named(self) -> bool:
        """Whether one builder is used alone, in place of the pretrained network."""
        return self.model not in ("auto", "pretrained")


def _steps(name: str, value: object, most: int) -> int:
    steps = check_count("Forecaster", name, value)
    if steps > most:
        raise ValueError(f"Expected {name} of at most {most:,}. Use a coarser frequency.")
    return steps


def _check_builder(name: str) -> None:
    try:
        models.entry(name, "many_to_one")
    except ValueError as error:
        raise ValueError(f"{error} The Forecaster also takes auto and pretrained.") from None

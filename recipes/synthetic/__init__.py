"""Generated series, which are all that the pretrained forecaster learns from.

`calendars` draws a batch's seasons and lengths. A series is then a level (`levels`), a seasonal
pattern (`patterns`) and noise, seen as some kind of quantity and recorded with faults (`records`).
All of them draw from `dice`.

The probabilities and ranges are a prior over series, so they stand in the code that they shape.
"""

from typing import NamedTuple

import numpy as np

from . import levels, patterns, records
from .calendars import Calendar, draw_calendar
from .dice import Dice


class Batch(NamedTuple):
    history: np.ndarray  # (rows, steps), with NaN for gaps and left padding
    future: np.ndarray  # (rows, horizon)
    seasons: tuple[int, int]


def batch(rows: int, *key: int) -> Batch:
    """Series of one calendar. The same key gives the same batch."""
    rng = np.random.default_rng(key)
    calendar = draw_calendar(rng)
    history = np.full((rows, calendar.steps), np.nan)
    future = np.empty((rows, calendar.horizon))
    for row in range(rows):
        share = rng.uniform(0, 1) if rng.random() < 0.08 else rng.uniform(0.45, 1.2)
        length = int(np.clip(share * calendar.steps, 3, calendar.steps))
        dice = Dice(rng, length, calendar.horizon)
        values = _series(dice, calendar)
        history[row, -length:] = records.with_faults(dice, values[:length])
        future[row] = values[length:]
    return Batch(history, future, calendar.seasons)


def _series(dice: Dice, calendar: Calendar) -> np.ndarray:
    # A quarter of all series are nearly clockwork: all that is random in them is scaled down.
    unrest = dice.size(0.02, 0.7) * dice.chance(0.93) if dice.chance(0.25) else 1.0
    regimes = levels.regimes(dice, calendar)
    level = levels.level(dice, calendar, regimes, unrest)
    pattern = patterns.pattern(dice, calendar, regimes, unrest)
    noise = unrest * levels.noise(dice, pattern, regimes)
    return records.quantity(dice, level - level[dice.known - 1], pattern, noise)

"""The seasons, history and horizon of a batch."""

from typing import NamedTuple

import numpy as np


class Calendar(NamedTuple):
    seasons: tuple[int, int]
    steps: int  # of history, at most
    horizon: int

    @property
    def reverts(self) -> bool:
        """Sensors and daily trade return to a level. Weekly and slower series wander off."""
        first, second = self.seasons
        return first == 7 or second > 1 or (first >= 24 and first != 52)

    @property
    def is_hour_and_day(self) -> bool:
        first, second = self.seasons
        return second == 24 * first

    @property
    def pace(self) -> float:
        """The steps that a level takes to move by about its own size."""
        season = self.seasons[0]
        return season if self.reverts else min(season, 12) ** 0.6


_ANY_SEASON = (0, 1)
# Seasons: how often they are drawn, and the lengths of history to choose from.
_CALENDARS = {
    (1, 1): (10, (16, 32, 32, 64, 128, 256, 512)),
    (4, 1): (7, (16, 32, 64, 64, 128)),
    (12, 1): (20, (24, 40, 64, 80, 128, 128, 256, 512)),
    (52, 1): (12, (72, 104, 104, 128, 256, 512, 1024)),
    (5, 1): (3, (64, 256, 512)),
    (7, 364): (17, (32, 64, 128, 256, 384, 384, 512, 768, 1024, 2048)),
    (24, 168): (15, (128, 256, 512, 768, 1024, 2048, 2048)),
    (48, 336): (2, (512, 1024, 2048)),
    (96, 672): (3, (512, 1024, 2048, 2048)),
    (144, 1008): (2, (1024, 2048, 2048)),
    (12, 288): (3, (512, 1024, 2048, 2048)),
    (60, 1440): (1, (1024, 2048, 2048)),
    (360, 1): (1, (1024, 2048)),
    _ANY_SEASON: (6, (64, 128, 256, 512, 1024)),
}
_HORIZONS = {16: 8, 40: 16, 128: 24, 384: 48, 2048: 64}  # for histories up to these lengths


def draw_calendar(rng: np.random.Generator) -> Calendar:
    shares = np.array([share for share, _ in _CALENDARS.values()])
    seasons = list(_CALENDARS)[rng.choice(len(shares), p=shares / shares.sum())]
    steps = int(rng.choice(_CALENDARS[seasons][1]))
    if seasons == _ANY_SEASON:
        seasons = (int(2 * (steps / 5) ** rng.random()), 1)
    horizon = next(horizon for most, horizon in _HORIZONS.items() if steps <= most)
    if steps >= 512 and rng.random() < 0.12:
        horizon = int(rng.choice([256, 720])) if steps >= 1024 else 256
    return Calendar(seasons, steps, horizon)

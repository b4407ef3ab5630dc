"""The sizes of a forecaster, which follow from the shape of its data and nothing else."""

import dataclasses
import warnings
from typing import Any, Self

import numpy as np

from zoo.series.calendar import DAY, WEEK
from zoo.series.panel import Panel
from zoo.series.seasons import infer_season

MAX_WINDOW = 20_000
LARGE_PANEL = 50  # series
_SEASONS_SEEN, _LONGEST_DEFAULT = (6, 15), 2048
_MOST_SEGMENTS, _MOST_LAGS = 16, 16
YEAR = int(365.2425 * DAY)


@dataclasses.dataclass(frozen=True)
class Layout:
    horizon: int
    window: int  # steps of history that are read
    season: int
    levels: list[float]
    mean: bool  # the point forecast is a mean, not a median
    targets: int
    cycles: list[int]  # calendar periods that the network is told about, in microseconds
    scalers: dict[str, list[list[float]]]  # centres and spreads of past, future and static columns
    negatives: bool  # the training data has some

    @classmethod
    def of(cls, panel: Panel, known: Panel, window: Any, season: Any, **settings: Any) -> Self:
        """Sizes come from the whole `panel`, scalers from the `known` part before validation."""
        calendar, typical = panel.schema.calendar, int(np.quantile(panel.lengths, 0.9))
        season = season or season_of(panel)
        if window is None:
            seasons = np.clip(typical / 2.5 // season, *_SEASONS_SEEN)
            wanted = min(max(4 * settings["horizon"], seasons * season, 32), _LONGEST_DEFAULT)
            window = max(min(max(wanted, 2 * season), typical, MAX_WINDOW), 4)
        span = typical * calendar.duration
        cycles = [c for c in (DAY, WEEK, YEAR) if 2 * calendar.duration < c <= span / 2.5]
        history = ~np.isnan(known.y).all(axis=1)
        columns = {
            "past": known.past[history],
            "future": known.future[history],
            "static": known.static,
        }
        with warnings.catch_warnings(action="ignore"):  # a column may be all missing
            scalers = {
                kind: [
                    np.nan_to_num(np.nanmean(values, axis=0)).tolist(),
                    [
                        spread if spread > 0 else 1.0
                        for spread in np.nanstd(values, axis=0).tolist()
                    ],
                ]
                for kind, values in columns.items()
            }
        return cls(
            window=int(window),
            season=int(season),
            targets=panel.y.shape[1],
            cycles=cycles,
            scalers=scalers,
            negatives=bool((panel.y < 0).any()),
            **settings,
        )

    @property
    def segment(self) -> int:
        """Steps that the recurrent network reads at once; whole seasons divide into them."""
        least = -(-self.window // _MOST_SEGMENTS)
        if least > self.season:
            return -(-least // self.season) * self.season
        return next(size for size in range(least, self.season + 1) if self.season % size == 0)

    @property
    def width(self) -> int:
        """The window, padded to whole seasons and segments."""
        block = max(self.season, self.segment)
        return -(-self.window // block) * block

    @property
    def lags(self) -> int:
        """How many past seasons each forecast step may draw on."""
        return min(self.width // self.season, _MOST_LAGS)

    @property
    def quantiles(self) -> list[float]:
        """The lower ends of the intervals, narrowest first, then their upper ends."""
        return [0.5 + side * level / 200 for side in (-1, 1) for level in self.levels]

    def columns(self, kind: str) -> int:
        return len(self.scalers[kind][0])


def season_of(panel: Panel) -> int:
    """From the dates, or from the values where the times are plain numbers."""
    calendar = panel.schema.calendar
    if calendar.duration:
        return next(iter(calendar.seasons), 1)
    sample = np.flatnonzero(panel.lengths)[:: len(panel.lengths) // 500 + 1]
    histories = [panel.y[panel.offsets[i] :][: panel.lengths[i]] for i in sample]
    return infer_season([column for history in histories for column in history.T])

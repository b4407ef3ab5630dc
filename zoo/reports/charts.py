"""Interactive line charts, described as data. assets/charts.js draws them with plotly.js."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from zoo._types import Array, Config

MOST_POINTS = 10_000  # of one line: several to a pixel, and still quick to draw
_WHOLE_NUMBERS_FROM = 1000  # the spread of values at which decimals stop being visible
_ROUNDING_NOISE = 1e-9  # of the values' size: a smaller spread is that of a constant


@dataclass(frozen=True)
class Line:
    """Values over dates or numbers. NaN leaves a gap.

    "actual" is dark, "model" blue, "tested" a dotted orange, "rival" takes the next of a few thin
    colours, "limit" is a dashed red, "alarms" are red dots and "filled" blue ones.
    """

    name: str
    times: ArrayLike
    values: ArrayLike
    style: Literal["actual", "model", "tested", "rival", "limit", "alarms", "filled"] = "actual"


@dataclass(frozen=True)
class Band:
    """A shaded range, such as an interval."""

    name: str
    times: ArrayLike
    lower: ArrayLike
    upper: ArrayLike


@dataclass(frozen=True)
class Chart:
    """Lines and bands on one pair of axes.

    `table` is shown below the chart: its first column holds times, and the others numbers. `detail`
    stands beside the title in a picker's list.
    """

    title: str
    lines: Sequence[Line | Band]
    caption: str = ""
    x_label: str = ""
    y_label: str = ""
    table: dict[str, ArrayLike] = field(default_factory=dict)
    detail: str = ""


def wall_clock(times: ArrayLike) -> Array:
    """Dates of any pandas type as plain datetime64 on their local clock; numbers as they are."""
    if isinstance(times, np.ndarray) and times.dtype != object:
        return times
    index = pd.Index(times)
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        index = index.tz_localize(None)
    return index.to_numpy()


class ChartData:
    """The charts of one page as lines of JSON, so that the browser parses only those it draws.

    The first line lists the time axes, each stored once however many charts share it.
    """

    def __init__(self) -> None:
        self._charts: list[str] = []
        self._axes: list[list] = []
        self._axis_numbers: dict[tuple[str, bytes], int] = {}

    def __len__(self) -> int:
        return len(self._charts)

    def add(self, chart: Chart) -> int:
        """Store a chart, and give its number."""
        drawn = [_thinned(line) for line in chart.lines]
        decimals = _decimals([values for _, columns in drawn for values in columns])
        arrays: dict[bytes, int] = {}  # a table repeats much of what is drawn

        def array_number(values: ArrayLike) -> int:
            return arrays.setdefault(np.asarray(values, float).tobytes(), len(arrays))

        lines = []
        for line, (times, columns) in zip(chart.lines, drawn, strict=True):
            style = line.style if isinstance(line, Line) else "band"
            lines.append([line.name, style, self._axis_number(times), *map(array_number, columns)])
        fields: Config = {
            "title": chart.title,
            "caption": chart.caption,
            "labels": [chart.x_label, chart.y_label],
            "decimals": decimals,
            "lines": lines,
        }
        if chart.table:
            times_column, *others = chart.table.values()
            fields["table"] = {
                "headings": list(chart.table),
                "axis": self._axis_number(wall_clock(times_column)),
                "arrays": [array_number(column) for column in others],
            }
        fields["arrays"] = [_rounded(np.frombuffer(raw), decimals) for raw in arrays]
        self._charts.append(_as_json(fields))
        return len(self._charts) - 1

    def text(self) -> str:
        """Safe inside a script element: it has no "<"."""
        return "\n".join([_as_json(self._axes), *self._charts])

    def _axis_number(self, times: Array) -> int:
        key = (times.dtype.str, times.tobytes())
        if key not in self._axis_numbers:
            self._axis_numbers[key] = len(self._axes)
            self._axes.append(_labels(times))
        return self._axis_numbers[key]


def _thinned(line: Line | Band) -> tuple[Array, list[Array]]:
    """A line's times and values; of a long one, each stretch's lowest and highest point."""
    times = wall_clock(line.times)
    given = [line.values] if isinstance(line, Line) else [line.lower, line.upper]
    columns = [np.asarray(values, float) for values in given]
    if any(len(values) != len(times) for values in columns):
        raise ValueError(
            f"The line {line.name!r} has {len(times)} times and {len(columns[0])} values. "
            "Give one value for each time."
        )
    if len(times) <= MOST_POINTS:
        return times, columns
    stretch = math.ceil(2 * len(times) / MOST_POINTS)
    firsts = np.arange(0, len(times), stretch)
    kept = []
    for values in (columns[0], -columns[-1]):
        padded = np.full(len(firsts) * stretch, np.inf)
        padded[: len(times)] = np.where(np.isnan(values), np.inf, values)
        kept.append(firsts + padded.reshape(-1, stretch).argmin(axis=1))
    chosen = np.union1d(*kept)
    return times[chosen], [values[chosen] for values in columns]


def _decimals(columns: list[Array]) -> int:
    """Enough decimals to show a hundredth of the spread of the values."""
    values = np.concatenate([np.empty(0), *columns])
    values = values[np.isfinite(values)]
    if not values.any():
        return 0
    size = np.abs(values).max()
    spread = np.ptp(values)
    if spread < _ROUNDING_NOISE * size:
        spread = size
    if spread >= _WHOLE_NUMBERS_FROM:
        return 0
    return max(2, 2 - math.floor(math.log10(spread)))


def _rounded(values: Array, decimals: int) -> list[float | None]:
    rounded = values.round(decimals)
    known = np.isfinite(rounded)
    if not known.all():
        return np.where(known, rounded, np.array(None)).tolist()
    return rounded.tolist()


def _labels(times: Array) -> list:
    """Dates as ISO text, in the coarsest unit that loses nothing; numbers as they are."""
    if times.dtype.kind != "M":
        return times.tolist()
    for unit in ("D", "m", "s", "ms", "us"):
        coarse = times.astype(f"datetime64[{unit}]")
        if (coarse == times).all():
            break
    return [label.replace("T", " ") for label in np.datetime_as_string(coarse).tolist()]


def _as_json(value: Config | list) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")

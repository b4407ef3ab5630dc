"""The regular grid that time stamps lie on: inferring it, and moving between stamps and steps."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import timezone
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_numeric_dtype, pandas_dtype

# Durations are counted in microseconds.
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

_DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WORKWEEK = (0, 1, 2, 3, 4)
_HOLIDAY_SLACK = 4 * DAY  # how far holidays may move the first or last business day of a month
_ZONES = (
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Australia/Sydney", "Pacific/Auckland"),
)
_SAMPLE_ROWS = 300_000
_REGULAR = 0.8  # stamps off a grid that holds this share are mistakes, not a finer grid


@dataclass(frozen=True)
class Calendar:
    """A rule that numbers time stamps with consecutive integers, called positions.

    Position p lies at `phase + p * stride` on the axis that `unit` names, counted from 1970:

    - "number": the whole numbers themselves.
    - "elapsed": microseconds of real time, whatever the clocks do.
    - "wall": microseconds on the local clock.
    - "weekday": days that fall on one of `weekdays` (Monday is 0), at the time of day `clock`.
    - "month": months, on `day` (31 is the month's end; "first" and "last" are business days),
      at the time of day `clock`.
    """

    unit: Literal["number", "elapsed", "wall", "weekday", "month"] = "number"
    stride: int = 1
    phase: int = 0
    dtype: str = "int64"
    clock: int = 0
    day: int | str = 1
    weekdays: tuple[int, ...] = ()

    @classmethod
    def infer(
        cls, times: ArrayLike, series_codes: ArrayLike | None = None, *, sparse: bool = False
    ) -> "Calendar":
        """Find the grid of `times`, in any order, from the steps taken within each series.

        `sparse` says that most steps may have no row, as in a sales extract.
        """
        index = _localised(_checked(times))
        codes = np.zeros(len(index), np.int64) if series_codes is None else np.asarray(series_codes)
        sampled = codes % (len(index) // _SAMPLE_ROWS + 1) == 0
        distinct = index.unique().sort_values()
        if len(distinct) < 2 and not is_numeric_dtype(index):
            raise ValueError("One date does not show a frequency; supply at least two.")
        if sampled.any():
            index, codes = index[sampled], codes[sampled]

        errors = []
        for calendar in _candidates(index, codes, sparse):
            try:
                calendar.positions(distinct)
            except ValueError as error:
                errors.append(error)
            else:
                return calendar
        middle = distinct[max(len(distinct) // 2 - 2, 0) :][:4]
        raise next(iter(errors), None) or ValueError(
            f"The time stamps are irregular ({', '.join(map(stamp_text, middle))}, ...): no fixed "
            "step fits them. Resample them to one, such as a total for each hour or day; or, if a "
            'date with no row means zero, pass absent="zero" (--absent zero).'
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"weekdays": list(self.weekdays)}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return replace(cls(**fields), weekdays=tuple(fields["weekdays"]))

    def positions(self, times: ArrayLike) -> np.ndarray:
        """The position of each stamp; one that is off the grid is an error."""
        codes, distinct = _checked(times).factorize()
        stamps = self._conform(distinct)
        positions = (self._axis(stamps) - self.phase) // self.stride
        expected = self._stamps(positions)
        fits = np.asarray(expected == stamps)
        if isinstance(self.day, str):
            moved = _wall(stamps) - _wall(expected)
            fits = (np.abs(moved) <= _HOLIDAY_SLACK) & (moved % DAY == 0)
        if not fits.all():
            raise ValueError(
                f"The time stamp {stamp_text(distinct[~fits].min())} is off the grid of the rest "
                f"({self.name}). Correct or remove it; resample data that is irregular."
            )
        return positions[codes]

    def times(self, positions: ArrayLike) -> pd.Index:
        """The stamp at each position, in the dtype and time zone that the data came in."""
        codes, distinct = pd.factorize(np.asarray(positions, np.int64))
        stamps, dtype = self._stamps(distinct), pandas_dtype(self.dtype)
        if isinstance(dtype, pd.PeriodDtype):
            return stamps.to_period(dtype.freq)[codes]
        narrowed = stamps.astype(dtype) if self.unit != "number" else _narrowed(stamps, dtype)
        return narrowed[codes]

    def wall_seconds(self, positions: np.ndarray) -> np.ndarray:
        """Seconds from 1970-01-01 00:00 on the local clock, in the shape of `positions`."""
        codes, distinct = pd.factorize(positions.ravel())
        return (_wall(self._stamps(distinct)) / 1e6)[codes].reshape(positions.shape)

    @property
    def duration(self) -> int:
        """The usual length of a step in microseconds; 0 for whole numbers."""
        scale = {"number": 0, "weekday": DAY, "month": 1461 * DAY // 48}.get(self.unit, 1)
        return self.stride * scale

    @property
    def seasons(self) -> tuple[int, ...]:
        """The natural periods in steps, the main one first."""
        if self.unit == "weekday":
            return (len(self.weekdays),)
        if self.unit == "month":
            return (12 // self.stride,) if self.stride in (1, 2, 3, 4, 6) else ()
        if MINUTE <= self.duration < DAY and DAY % self.duration == 0:
            return (DAY // self.duration, WEEK // self.duration)
        return {DAY: (7, 365), WEEK: (52,)}.get(self.duration, ())

    @property
    def name(self) -> str:
        """The frequency in plain words."""
        if self.unit == "number":
            return "numbered steps" + (f", {self.stride} apart" if self.stride > 1 else "")
        if self.unit == "month":
            names = {1: "monthly", 3: "quarterly", 12: "yearly"}
            return names.get(self.stride, f"every {self.stride} months")
        if self.unit == "weekday":
            shut = " and ".join(n for day, n in enumerate(_DAY_NAMES) if day not in self.weekdays)
            return "weekdays" if self.weekdays == _WORKWEEK else f"daily except {shut}"
        words = {WEEK: "week", DAY: "day", HOUR: "hour", MINUTE: "minute", SECOND: "second"}
        words |= {1000: "millisecond", 1: "microsecond"}
        size = next(size for size in words if self.stride % size == 0)
        if self.stride > size:
            return f"every {self.stride // size} {words[size]}s"
        return {WEEK: "weekly", DAY: "daily", HOUR: "hourly"}.get(size, f"every {words[size]}")

    @property
    def slack(self) -> int:
        """How many positions a run of real steps may skip, when the clocks go forward."""
        return 0

    def exists(self, positions: ArrayLike) -> np.ndarray:
        """Which positions are real times. Those in the hour that the clocks skip are not."""
        return np.ones(np.shape(positions), bool)

    def repeats_at_clock_change(self, positions: np.ndarray) -> np.ndarray:
        """Which zoneless stamps occur twice in Europe, North America or Australasia."""
        if self._zone is not None or not 0 < self.duration <= HOUR:
            return np.zeros(len(positions), bool)
        t = self._stamps(positions)
        europe = (t.month == 10) & (t.day >= 25) & (t.hour >= 1) & (t.hour <= 3)
        america = (t.month == 11) & (t.day <= 7) & (t.hour == 1)
        australasia = (t.month == 4) & (t.day <= 7) & (t.hour == 2)
        return np.asarray((t.day_of_week == 6) & (europe | america | australasia))

    @property
    def _zone(self) -> Any:
        return getattr(pandas_dtype(self.dtype), "tz", None)

    def _conform(self, index: pd.Index) -> pd.Index:
        """Stamps as numbers or as datetimes in this calendar's zone."""
        if is_numeric_dtype(index) != (self.unit == "number"):
            wanted = "whole numbers" if self.unit == "number" else "dates"
            raise ValueError(f"The time stamps must be {wanted}, as in the fitted data.")
        if self.unit == "number":
            return index.astype(np.int64)
        index = _datetimes(index)
        if (index.tz is None) != (self._zone is None):
            raise ValueError(
                f"The time stamps have time zone {index.tz} but the fitted data had {self._zone}. "
                f"Match them with .dt.tz_localize({self._zone and str(self._zone)!r})."
            )
        return index if index.tz is None else index.tz_convert(self._zone)

    def _axis(self, stamps: pd.Index) -> np.ndarray:
        """Where stamps lie on the axis of `unit`, rounded down."""
        if self.unit == "number":
            return stamps.to_numpy(np.int64)
        if self.unit == "elapsed":
            return stamps.as_unit("us").asi8
        wall = _wall(stamps)
        if self.unit == "month":
            return wall.astype("M8[us]").astype("M8[M]").astype(np.int64)
        if self.unit == "weekday":
            week, weekday = np.divmod(wall // DAY + 3, 7)  # 1970 began on a Thursday
            return week * len(self.weekdays) + np.searchsorted(self.weekdays, weekday)
        return wall

    def _stamps(self, positions: np.ndarray) -> pd.Index:
        ticks = self.phase + positions * self.stride
        if self.unit == "number":
            return pd.Index(ticks)
        if self.unit == "month":
            ticks = _day_in_month(ticks, self.day) * DAY + self.clock
        elif self.unit == "weekday":
            week, slot = np.divmod(ticks, len(self.weekdays))
            ticks = (week * 7 + np.take(self.weekdays, slot) - 3) * DAY + self.clock
        stamps = pd.DatetimeIndex(ticks.astype("M8[us]"))
        if self.unit == "elapsed":
            return stamps.tz_localize("UTC").tz_convert(self._zone)
        first = np.ones(len(stamps), bool)
        return stamps.tz_localize(self._zone, ambiguous=first, nonexistent="shift_forward")


def stamp_text(stamp: object) -> str:
    """A stamp for a message: a midnight is written as its date."""
    if isinstance(stamp, pd.Timestamp) and stamp.time() == stamp.time().min:
        return str(stamp.date())
    return str(stamp)


def _checked(times: ArrayLike) -> pd.Index:
    index = pd.Index(times)
    if isinstance(index.dtype, pd.ArrowDtype) and index.dtype.kind == "M":
        index = pd.DatetimeIndex(index)
    if index.hasnans:
        raise ValueError("A time stamp is empty; fill it or remove its row.")
    if index.dtype.kind == "f":
        broken = index[(np.floor(index) != index) | (np.abs(index) > 2**53)]
        if len(broken):
            raise ValueError(f"The time stamp {broken[0]} is not whole; number the steps 0, 1, 2.")
    elif index.dtype.kind not in "iuM" and not isinstance(index, pd.PeriodIndex):
        raise ValueError(f"Time stamps must be dates or whole numbers, not {index.dtype}.")
    return index


def _localised(index: pd.Index) -> pd.Index:
    """Put local midnights back in their zone: written with a changing offset, they read as UTC."""
    if str(getattr(index, "tz", None)) == "UTC" and len(np.unique(_wall(index) % DAY)) == 2:
        for zone in _ZONES:
            if index.unique().tz_convert(zone).is_normalized:
                return index.tz_convert(zone)
    return index


def _datetimes(index: pd.Index) -> pd.DatetimeIndex:
    return index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index


def _wall(stamps: pd.DatetimeIndex) -> np.ndarray:
    return stamps.tz_localize(None).as_unit("us").asi8


def _narrowed(numbers: pd.Index, dtype: Any) -> pd.Index:
    """The numbers in the user's dtype, unless the future has outgrown it."""
    with suppress(TypeError, ValueError):
        if ((narrow := numbers.astype(dtype)) == numbers).all():
            return narrow
    return numbers


def _day_in_month(months: np.ndarray, day: int | str) -> np.ndarray:
    first = months.astype("M8[M]").astype("M8[D]")
    last = (months + 1).astype("M8[M]").astype("M8[D]") - np.timedelta64(1, "D")
    if isinstance(day, int):
        return np.minimum(first.astype(np.int64) + day - 1, last.astype(np.int64))
    if day == "first":
        return np.busday_offset(first, 0, roll="forward").astype(np.int64)
    return np.busday_offset(last, 0, roll="backward").astype(np.int64)


def _dtype_name(index: pd.Index) -> str:
    zone = getattr(index, "tz", None)
    if zone is not None and (offset := zone.utcoffset(None)) is not None:
        index = index[:0].tz_convert(timezone(offset))
    try:
        return str(pandas_dtype(str(index.dtype)))
    except TypeError:
        raise ValueError(
            f"The time zone {zone} has no name; give it one, as in .dt.tz_convert('Europe/Paris')."
        ) from None


def _mode(values: np.ndarray) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def _steps(axis: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The distances between neighbouring stamps of a series, or of all if each has one stamp."""
    order = np.lexsort((axis, codes))
    steps = np.diff(axis[order])[np.diff(codes[order]) == 0]
    return steps[steps > 0] if steps.any() else np.diff(np.unique(axis))


def _candidates(index: pd.Index, codes: np.ndarray, sparse: bool) -> Iterator[Calendar]:
    """Calendars that most of the stamps fit, the likeliest first."""
    base = Calendar(dtype=_dtype_name(index))
    if is_numeric_dtype(index):
        yield from _strided(base, index, codes, sparse)
        return
    stamps = _datetimes(index)
    wall = _wall(stamps)
    steps = _steps(wall, codes)
    usual = np.median(steps) if len(steps) else HOUR
    if usual >= 26 * DAY and (monthly := _monthly(base, stamps)):
        yield from _strided(monthly, stamps, codes, sparse)
        return
    if DAY <= usual < WEEK and (weekdays := _open_days(wall)):
        yield replace(base, unit="weekday", weekdays=weekdays, clock=_mode(wall % DAY))
    rules = [replace(base, unit="wall")]
    if stamps.tz is not None:
        rules.insert(0 if usual < DAY else 1, replace(base, unit="elapsed"))
    for rule in rules:
        yield from _strided(rule, stamps, codes, sparse)


def _strided(
    rule: Calendar, stamps: pd.Index, codes: np.ndarray, sparse: bool
) -> Iterator[Calendar]:
    """The rule with the stride and phase that the stamps show, if they show any."""
    axis = rule._axis(stamps)
    steps = _steps(axis, codes)
    if not len(steps):
        yield rule
        return
    stride, finest = _mode(steps), int(np.gcd.reduce(steps))
    phase = _mode(axis % stride)
    if stride != finest and np.mean(axis % stride == phase) < _REGULAR:
        natural = (1,) if rule.unit in ("number", "month") else (HOUR, DAY, WEEK)
        if np.mean(steps == finest) < 0.2 and not (sparse and finest in natural):
            return
        stride, phase = finest, _mode(axis % finest)
    yield replace(rule, stride=stride, phase=phase)


def _monthly(base: Calendar, stamps: pd.DatetimeIndex) -> Calendar | None:
    """The rule for the day of the month that most stamps follow."""
    stamps = stamps.unique()
    wall = _wall(stamps)
    rule = replace(base, unit="month", clock=_mode(wall % DAY))
    months = rule._axis(stamps)
    days: list[int | str] = [1, 31, _mode(stamps.day.to_numpy()), "first", "last"]
    shares = [np.mean(_day_in_month(months, day) == wall // DAY) for day in days]
    return replace(rule, day=days[np.argmax(shares)]) if max(shares) > 0.7 else None


def _open_days(wall: np.ndarray) -> tuple[int, ...]:
    """The days of the week that have rows, if the others are absent too often for chance."""
    days = np.unique(wall // DAY) + 3
    counts = np.bincount(days % 7, minlength=7)
    seen = tuple(np.flatnonzero(counts).tolist())
    slots = days // 7 * len(seen) + np.searchsorted(seen, days % 7)
    weeks = 2 if seen == _WORKWEEK else 3
    evident = counts.max() >= weeks and counts[counts > 0].min() >= 0.4 * counts.max()
    return seen if 1 < len(seen) < 7 and evident and np.mean(np.diff(slots) == 1) > 0.6 else ()

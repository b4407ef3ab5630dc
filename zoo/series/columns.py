"""Which column of a table plays which part: time, id, target and covariates."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from zoo.series.frames import LongTable, Table, is_dated, long_table, month_numbers, sample_of
from zoo.series.frequency import is_steady
from zoo.series.ids import find_id
from zoo.series.naming import Names, as_names, listed, match_names, undecided
from zoo.series.times import numbers_in_labels
from zoo.series.values import is_whole, looks_numeric
from zoo.tables.dates import YEAR
from zoo.tables.names import WEEK_NAME, is_named
from zoo.text.folding import fold_name

__all__ = ["Columns", "Names", "find_columns", "find_time", "match_names"]

_DATE_NAMES = r"^(?:date|date ?time|time ?stamp|time|ds)$"
_SECONDS_NAMES = r"^(?:(?:time|t|elapsed)(?: (?:s|ms|sec|seconds))?|seconds|elapsed time|year)$"
STEP_NAMES = rf"{_DATE_NAMES}|^(?:step|time ?step|time idx|t)$"
_UNIT_NAMES = rf"^(?:period|(?:fiscal )?year|yr|fy|jahr|quarter|month|day|hour|index)$|{WEEK_NAME}"
_TARGET_NAMES = {"y", "value", "target"}
_PARALLEL = 0.99  # the share of rows in which two date columns must advance together
_LEAST_LABELS = 4  # fewer numbered labels are in order by chance


@dataclass(frozen=True)
class Columns:
    """Column names by part. `time` is None where row order is time."""

    target: tuple[str, ...]
    time: str | None = None
    id: tuple[str, ...] = ()
    past: tuple[str, ...] = ()
    future: tuple[str, ...] = ()
    static: tuple[str, ...] = ()

    @property
    def covariates(self) -> tuple[str, ...]:
        return self.past + self.future + self.static


def find_columns(
    frame: Table | LongTable,
    *,
    target: Names = None,
    time: Names = None,
    id: Names = None,
    past: Names = (),
    future: Names = (),
    static: Names = (),
) -> Columns:
    """Match the names given, and find time, id and target where they are evident.

    Covariates are only ever those named. `id=()` says that the table is a single series.
    """
    table = long_table(frame, as_names(target) + as_names(time))
    cells = table.cells
    if cells.empty:
        raise ValueError("The table has no rows of data.")
    given = dict(target=target, time=time, id=id, past=past, future=future, static=static)
    parts = {argument: match_names(cells, names, argument) for argument, names in given.items()}
    for a, b in combinations(parts, 2):
        if (shared := set(parts[a]) & set(parts[b])) and (a, b) != ("id", "static"):
            raise ValueError(f"Column {min(shared)!r} is named in both {a}= and {b}=; keep one.")
    if len(parts["time"]) > 1:
        raise ValueError(f"time= (--time) takes one column, not {listed(parts['time'])}.")

    def free(*reusable: str) -> list[str]:
        taken = {name for part in parts if part not in reusable for name in parts[part]}
        return [name for name in cells if name not in taken and name not in table.unnamed]

    time_name = parts["time"][0] if parts["time"] else _any_time(table, free(), parts["target"])
    parts["time"] = (time_name,) if time_name else ()
    if id is None:
        values = parts["target"] or _evident_targets(cells, free())
        others = [name for name in free("static") if len(values) > 1 or name not in values]
        parts["id"] = find_id(table, time_name, others)
    if not parts["target"]:
        found = _evident_targets(cells, free())
        if len(found) != 1:
            raise undecided("column to forecast", "target", found or cells.columns)
        parts["target"] = found
    del parts["time"]
    return Columns(time=time_name, **parts)


def find_time(cells: pd.DataFrame, names: list[str]) -> str | None:
    """The column of dates among `names`: the first, if several run in parallel."""
    dated = [name for name in names if is_dated(cells[name])]
    if len(dated) > 1:
        dated = [name for name in dated if cells[name].nunique() > 1] or dated
        runs = [pd.factorize(cells[name])[0] for name in dated]
        if any(np.mean(run == runs[0]) < _PARALLEL for run in runs):
            raise undecided("time column", "time", dated)
    return next(iter(dated), None)


def time_in_labels(table: LongTable, names: list[str]) -> str | None:
    """Labels such as "Week 12" that contradict the order of the rows; else an index of numbers."""
    for name in [*names, *table.unnamed[-1:]]:
        column = table.cells[name]
        if is_numeric_dtype(column) or column.hasnans or column.dtype.kind == "m":
            continue
        runs = column[column != column.shift()]
        if len(runs) < max(math.sqrt(len(column)), _LEAST_LABELS):
            continue  # a label that stays for many rows names a series
        labels = runs.drop_duplicates()
        numbers = numbers_in_labels(labels) if len(runs) >= len(column) / 2 else None
        if numbers is None and _count_down(sample_of(labels)):
            raise ValueError(
                f"The labels in column {name!r} run backwards, from {labels.iloc[0]!r} to "
                f"{labels.iloc[-1]!r}. Put the oldest row first, or add a column of dates. If they "
                "are not times, remove the column or name it in id= (--id)."
            )
        if (month_numbers(sample_of(runs.head(100))).diff() % 12 == 11).mean() > 0.5:
            raise ValueError(
                f"The months in column {name!r} run backwards, and have no year. Put the oldest "
                "row first, or add a column of dates and name it with time= (--time)."
            )
        if numbers is None or len(numbers) < _LEAST_LABELS or numbers.is_monotonic_increasing:
            continue
        if numbers.is_monotonic_decreasing or numbers.sort_values().diff().nunique() == 1:
            return name
    for name in table.unnamed[-1:]:
        if table.cells[name].dtype.kind in "iufm":
            return name
    return None


def _count_down(labels: pd.Series) -> bool:
    """Whether the numbers in labels fall, with the year first ("FY24 P07") or last ("P07 FY24")."""
    found = labels.astype(str).str.findall(r"\d+")
    if len(labels) < _LEAST_LABELS or found.map(len).nunique() > 1 or looks_numeric(labels).all():
        return False
    year_first = [[int(number) for number in numbers] for numbers in found]
    year_last = [numbers[::-1] for numbers in year_first]
    return any(
        keys[0] > keys[-1] and keys == sorted(keys, reverse=True)
        for keys in (year_first, year_last)
    )


def _any_time(table: LongTable, names: list[str], target: tuple[str, ...]) -> str | None:
    cells = table.cells
    if dated := find_time(cells, names):
        return dated
    can_spare_one = len(names) > (0 if target else 1)
    return (can_spare_one and _numbered_time(cells, names, target)) or time_in_labels(table, names)


def _numbered_time(cells: pd.DataFrame, names: list[str], target: tuple[str, ...]) -> str | None:
    whole = [name for name in names if is_whole(cells[name])]
    named = [name for name in whole if is_named(name, f"{STEP_NAMES}|{_UNIT_NAMES}")]
    if len(named) > 1:
        raise undecided("time column", "time", named)
    # Text under a name like "date" is meant as time; the panel names the cell it cannot read.
    named += [name for name in names if is_named(name, _DATE_NAMES)]
    named += [
        name
        for name in names
        if cells[name].dtype.kind == "m" or (is_named(name, _SECONDS_NAMES) and _rises(cells[name]))
    ]
    if named:
        return named[0]
    first = names[0]
    if first != cells.columns[0] or fold_name(first) in _TARGET_NAMES:
        return None
    if _counts(cells[first]) and (target or _evident_targets(cells, names[1:])):
        return first
    return None


def _counts(column: pd.Series) -> bool:
    """Whether numbers go up or down by one step, or nearly so if they start with a year."""
    if not is_numeric_dtype(column) or column.hasnans or len(column) < 2:
        return False
    steps = np.diff(column.to_numpy(float))
    if not ((steps > 0).all() or (steps < 0).all()):
        return False
    if is_whole(column) and (steps == steps[0]).all():
        return True
    dated = sample_of(column).astype(str).str.fullmatch(rf"{YEAR}(?:\d{{2,4}}|\.\d+)?").all()
    return dated and len(steps) >= _LEAST_LABELS and is_steady(steps)


def _rises(column: pd.Series) -> bool:
    """Whether numbers keep to one direction, as a clock does and a temperature "T" does not."""
    if not is_numeric_dtype(column):
        return False
    steps = column.diff()
    return max((steps >= 0).mean(), (steps <= 0).mean()) > 0.9


def _evident_targets(frame: pd.DataFrame, names: list[str]) -> tuple[str, ...]:
    """The columns of numbers, stray bad cells or not; only those named like a target, if any."""
    numeric = [
        name
        for name in names
        if frame[name].notna().any()
        and (is_numeric_dtype(frame[name]) or looks_numeric(sample_of(frame[name])).mean() > 0.5)
    ]
    typed = [name for name in numeric if is_numeric_dtype(frame[name])]
    # Beside a column of numbers, text that is all like "1B" or "007" is an id.
    numeric = [n for n in numeric if n in typed or not typed or not _is_codes(frame[n])]
    return tuple([name for name in numeric if fold_name(name) in _TARGET_NAMES] or numeric)


def _is_codes(column: pd.Series) -> bool:
    return looks_numeric(sample_of(column)).all() and column.nunique() <= len(column) / 2

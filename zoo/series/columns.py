"""Which column of a table plays which part: time, id, target and covariates."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_bool_dtype, is_list_like, is_numeric_dtype

from zoo.tables import parse_dates

Names = str | Iterable[str] | None

_DATE_NAMES = {"date", "datetime", "timestamp", "time", "ds"}
_STEP_NAMES = _DATE_NAMES | {"step", "timestep", "time_idx", "t", "period", "year"}
_UNIT_NAMES = {"quarter", "month", "week", "day", "hour", "index"}
_ID_NAMES = {"id", "unique_id", "series", "series_id", "item_id"}
_TARGET_NAMES = {"y", "value", "target"}
_NUMBER = r"[^\w]*\d[\d.,' ]*(?:[eE][-+]?\d+)?[KMB]?[^\w]*"
_DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b.*|\d{4}-\d\d"
_SAMPLE_ROWS = 100_000


@dataclass(frozen=True)
class Columns:
    """Column names by part. `time` is None where row order is time."""

    target: tuple[str, ...]
    time: str | None = None
    id: tuple[str, ...] = ()
    past: tuple[str, ...] = ()
    future: tuple[str, ...] = ()
    static: tuple[str, ...] = ()


def as_frame(data: pd.DataFrame | pd.Series | np.ndarray) -> pd.DataFrame:
    """A frame with text column names, and any dated or named index moved into columns."""
    if not isinstance(data, pd.DataFrame) and np.ndim(data) not in (1, 2):
        raise ValueError(
            f"Expected a DataFrame or Series, not {type(data).__name__}; "
            "read a file with zoo.read_table."
        )
    frame = pd.DataFrame(data)
    if np.ndim(data) == 1 and getattr(data, "name", None) is None:
        frame.columns = ["value"]
    frame = frame.rename(columns=str)
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"Two columns are named {twice!r}; rename one.")
    index, frame = frame.index, frame.reset_index(drop=True)
    for level, name in reversed(list(enumerate(index.names))):
        values = index.get_level_values(level)
        if name is None and _is_dated(pd.Series(values)):
            name = "time" if "time" not in frame else "time_index"
        elif name is None and index.nlevels > 1:
            name = f"level_{level}"
        if name is not None and str(name) not in frame:
            frame.insert(0, str(name), values)
    frame.attrs = dict(getattr(data, "attrs", {}))
    return frame


def find_columns(
    frame: pd.DataFrame | pd.Series,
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
    frame = as_frame(frame)
    if frame.empty:
        raise ValueError("The table has no rows of data.")
    given = dict(target=target, time=time, id=id, past=past, future=future, static=static)
    parts = {argument: match_names(frame, names, argument) for argument, names in given.items()}
    for a, b in combinations(parts, 2):
        if (shared := set(parts[a]) & set(parts[b])) and (a, b) != ("id", "static"):
            raise ValueError(f"Column {min(shared)!r} is named in both {a}= and {b}=; keep one.")
    if len(parts["time"]) > 1:
        raise ValueError(f"time= (--time) takes one column, not {_listed(parts['time'])}.")

    def free(*reusable: str) -> list[str]:
        taken = {name for part in parts if part not in reusable for name in parts[part]}
        return [name for name in frame if name not in taken]

    parts["time"] = parts["time"] or _find_time(frame, free(), bool(parts["target"]))
    time_name = next(iter(parts["time"]), None)
    if id is None:
        values = parts["target"] or _evident_targets(frame, free())
        others = [name for name in free("static") if len(values) > 1 or name not in values]
        parts["id"] = _find_id(frame, time_name, others)
    if not parts["target"]:
        found = _evident_targets(frame, free())
        if len(found) != 1:
            raise _undecided("column to forecast", "target", found or frame.columns)
        parts["target"] = found
    del parts["time"]
    return Columns(time=time_name, **parts)


def match_names(frame: pd.DataFrame, names: Names, argument: str) -> tuple[str, ...]:
    """The columns that `names` mean: exact matches, else those equal but for case and spaces."""
    if names is None:
        return ()
    matched = []
    for name in map(str, names if is_list_like(names) else [names]):
        close = [name] if name in frame else [c for c in frame if _plain(c) == _plain(name)]
        if len(close) != 1:
            raise ValueError(
                f"{argument}= (--{argument}) names {name!r}, which is not a column. "
                f"Choose from {_listed(close or frame.columns)}."
            )
        matched += close
    return tuple(dict.fromkeys(matched))


def looks_numeric(column: pd.Series) -> pd.Series:
    """Which cells are written as numbers, in any of the usual styles."""
    return column.astype(str).str.fullmatch(_NUMBER)


def _plain(name: str) -> str:
    return "".join(name.split()).casefold()


def _listed(names: Iterable[str]) -> str:
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:20]) + (f" and {len(quoted) - 20} more" if len(quoted) > 20 else "")


def _undecided(what: str, argument: str, candidates: Iterable[str]) -> ValueError:
    return ValueError(
        f"The {what} is not evident. Name it with {argument}= (--{argument}); "
        f"the candidates are {_listed(candidates)}."
    )


def _sample(column: pd.Series) -> pd.Series:
    return column.iloc[:: len(column) // 500 + 1].dropna()


def _is_dated(column: pd.Series) -> bool:
    """Whether a column holds dates. A stray bad cell must not demote it to text unnoticed."""
    if is_numeric_dtype(column):
        return False
    sample = _sample(column).astype(object)
    if infer_dtype(sample) in ("datetime", "datetime64", "date", "period"):
        return True
    text = sample.astype(str)
    return not text.empty and (
        text.str.fullmatch(_DATE).mean() > 0.5 or parse_dates(text) is not None
    )


def _is_whole(column: pd.Series) -> bool:
    numeric = is_numeric_dtype(column) and not is_bool_dtype(column)
    return numeric and column.notna().any() and bool((_sample(column) % 1 == 0).all())


def _evident_targets(frame: pd.DataFrame, names: list[str]) -> tuple[str, ...]:
    """The columns of numbers, stray bad cells or not; only those named like a target, if any."""
    numeric = [
        name
        for name in names
        if frame[name].notna().any()
        and (is_numeric_dtype(frame[name]) or looks_numeric(_sample(frame[name])).mean() > 0.5)
    ]
    return tuple([name for name in numeric if _plain(name) in _TARGET_NAMES] or numeric)


def _find_time(frame: pd.DataFrame, names: list[str], has_target: bool) -> tuple[str, ...]:
    dated = [name for name in names if _is_dated(frame[name])]
    if len(dated) > 1:
        dated = [name for name in dated if frame[name].nunique() > 1] or dated
        runs = [pd.factorize(frame[name])[0] for name in dated]
        if any(np.mean(run == runs[0]) < 0.99 for run in runs):
            raise _undecided("time column", "time", dated)
    if dated:
        return (dated[0],)
    if len(names) < 2 - has_target:
        return ()

    whole = [name for name in names if _is_whole(frame[name])]
    named = [name for name in whole if _plain(name) in _STEP_NAMES | _UNIT_NAMES]
    if len(named) > 1:
        raise _undecided("time column", "time", named)
    # Text under a name like "date" is meant as time; the panel names the cell it cannot read.
    text = [name for name in names if _plain(name) in _DATE_NAMES and name not in whole]
    if named or text:
        return tuple(named or text)[:1]
    first = frame.columns[0]
    if first in whole and _plain(first) not in _TARGET_NAMES:
        steps = frame[first].diff().iloc[1:]
        counts = steps.nunique() == 1 and steps.iloc[0] != 0
        if counts and (has_target or _evident_targets(frame, names[1:])):
            return (first,)
    return ()


def _find_id(frame: pd.DataFrame, time: str | None, names: list[str]) -> tuple[str, ...]:
    """The fewest code columns that tell apart the rows that share a time."""
    stamps, distinct = pd.factorize(frame.index if time is None else frame[time])
    if time is None or len(distinct) == len(frame):
        named = [name for name in names if _plain(name) in _ID_NAMES]
        return tuple(name for name in named if frame[name].nunique() <= len(frame) / 2)[:1]
    every = max(min(len(frame) // _SAMPLE_ROWS, len(distinct) // 10), 1)
    rows = frame[(stamps >= 0) & (stamps % every == 0)].drop_duplicates()
    repeats = int(rows.duplicated(time).sum())
    if not repeats:
        return ()

    def is_code(name: str) -> bool:
        column = rows[name]
        coded = _is_whole(column) if is_numeric_dtype(column) else not _is_dated(column)
        return coded and 1 < column.nunique() <= max(len(rows) / 2, 2)

    def separates(ids: list[str]) -> bool:
        # Series of a panel overlap in time; a label on the rows of one series hardly does.
        sizes = rows.value_counts(ids, dropna=False).to_numpy()
        overlaps = repeats >= (len(rows) - sizes[0]) / 5 and len(sizes) <= max(len(rows) / 2, 2)
        few = repeats < min(5, len(rows) / 5) and not _ID_NAMES.intersection(map(_plain, ids))
        return overlaps and not few and rows.duplicated([time, *ids]).sum() <= repeats // 20

    codes = [name for name in names if is_code(name)]
    text = [name for name in codes if not is_numeric_dtype(rows[name])]
    for pool in (text[:12], codes[:12]):
        for size in (1, 2, 3):
            found = [list(ids) for ids in combinations(pool, size) if separates(list(ids))]
            if not found:
                continue
            groups = [rows.groupby(ids, sort=False, dropna=False).ngroup() for ids in found]
            if not all(group.equals(groups[0]) for group in groups):
                raise _undecided("series id", "id", dict.fromkeys(np.ravel(found).tolist()))
            return tuple(found[0])
    if codes and repeats > len(rows) / 3:
        raise _undecided(f"series id that explains the repeats in {time!r}", "id", codes)
    return ()

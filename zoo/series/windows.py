"""Sliding windows over a table, as arrays for `model.fit`."""

from collections.abc import Hashable, Sequence
from numbers import Integral

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_list_like, is_numeric_dtype


def windows(
    frame: pd.DataFrame | pd.Series | np.ndarray,
    window: int,
    horizon: int = 1,
    *,
    target: Hashable | Sequence[Hashable] = None,
    id: Hashable | Sequence[Hashable] = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Pair every run of `window` rows with the next `horizon` values, never across two series.

    Rows are taken in order, or by date where there is exactly one datetime column or a
    DatetimeIndex. Series come in order of first appearance; one that is too short gives no window.

    Returns float32 `X` of shape (n, window, features), the features being all numeric columns
    other than `id`, and `y` of shape (n, horizon), or (n, horizon, targets) for a list of targets.
    """
    for argument, value in (("window", window), ("horizon", horizon)):
        if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
            raise ValueError(f"{argument} must be a whole number of at least 1, not {value!r}.")
    if np.ndim(frame) not in (1, 2):
        raise ValueError(f"frame must be (rows,) or (rows, columns), not {np.shape(frame)}.")
    table = pd.DataFrame(frame)
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise ValueError(f"Two columns are named {twice!r}; rename one.")

    ids, targets = _named(table, id, "id"), _named(table, target, "target")
    features = [name for name in table if name not in ids and is_numeric_dtype(table[name])]
    if not targets and len(features) != 1:
        raise ValueError(f"Name the column to predict with target=; numeric columns: {features}.")
    for name in targets:
        if name not in features:
            raise ValueError(f"target={name!r} must be one of the numeric columns: {features}.")

    series = np.zeros(len(table), np.int64)
    if ids:
        series = table.groupby(ids, sort=False, dropna=False).ngroup().to_numpy()
    order = np.lexsort((_time_order(table.drop(columns=ids)), series))
    series, span = series[order], window + horizon
    longest = np.bincount(series, minlength=1).max()
    if longest < span:
        raise ValueError(
            f"window={window} and horizon={horizon} need {span} rows in a series, but the longest "
            f"has {longest}. Shorten the window or supply more rows."
        )
    first = np.flatnonzero(series[: len(series) - span + 1] == series[span - 1 :])[:, None]
    values = table[features].to_numpy(np.float32, na_value=np.nan)[order]
    outputs = values[:, [features.index(name) for name in targets or features]]
    y = outputs[first + np.arange(window, span)]
    return values[first + np.arange(window)], y if is_list_like(target) else y[..., 0]


def _named(table: pd.DataFrame, names: object, argument: str) -> list[Hashable]:
    listed = [] if names is None else list(pd.Index(names if is_list_like(names) else [names]))
    for name in listed:
        if name not in table.columns:
            raise ValueError(f"{argument}={name!r} is not a column; choose from {list(table)}.")
    return listed


def _time_order(table: pd.DataFrame) -> np.ndarray:
    """A sort key for the rows: their dates where those are evident, else their row numbers."""
    dated = [name for name in table if is_datetime64_any_dtype(table[name])]
    if isinstance(table.index, pd.DatetimeIndex | pd.PeriodIndex):
        times, where = table.index, "The index"
    elif len(dated) == 1:
        times, where = table[dated[0]], f"Column {dated[0]!r}"
    else:
        return np.arange(len(table))
    ranks = pd.factorize(times, sort=True)[0]
    if (ranks < 0).any():
        raise ValueError(f"{where} has no date in data row {ranks.argmin() + 1}; fill or drop it.")
    return ranks


def take_steps(
    values: np.ndarray,
    firsts: np.ndarray,
    lengths: np.ndarray,
    steps: np.ndarray,
    column: np.ndarray | None = None,
) -> np.ndarray:
    """Cut windows out of series that are laid end to end in `values`, (rows, columns).

    Window i takes `steps[i]` of the series that starts at row `firsts[i]`, and has NaN where a
    step is below 0 or not below `lengths[i]`. The result is (windows, steps, columns); with
    `column`, which names one column for each window, it is (windows, steps, 1).
    """
    inside = (steps >= 0) & (steps < lengths[:, None])
    rows = np.where(inside, firsts[:, None] + steps, 0)
    taken = values[rows] if column is None else values[rows, column[:, None]][..., None]
    taken[~inside] = np.nan
    return taken

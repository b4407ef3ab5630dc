"""Regular series laid end to end in arrays, built from the rows of a table."""

import io
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_numeric_dtype

from zoo.series.calendar import DAY, Calendar, stamp_text
from zoo.series.columns import Columns, Names, as_frame, find_columns, match_names
from zoo.series.values import as_numbers, categories_of, cell_of, one_hot
from zoo.tables import parse_dates

_ARRAYS = ("offsets", "starts", "lengths", "y", "past", "future", "static")
MAX_CELLS = 250_000_000  # steps on the grid times encoded columns: 2 GB of float64


@dataclass(frozen=True)
class Schema:
    """All that is needed to read new data the way the fitted data was read."""

    columns: Columns
    calendar: Calendar
    absent: str = "missing"
    categories: dict[str, list[str]] = field(default_factory=dict)

    def names(self, kind: str) -> list[str]:
        """The encoded columns of "past", "future", "static" or "target", such as "wind=NW"."""
        names = []
        for name in getattr(self.columns, kind):
            labels = self.categories.get(name)
            names += [name] if labels is None else [f"{name}={label}" for label in labels]
        return names

    def to_dict(self) -> dict[str, Any]:
        columns = {k: list(v) if k != "time" else v for k, v in asdict(self.columns).items()}
        return asdict(self) | {"columns": columns, "calendar": self.calendar.to_dict()}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        parts = {k: tuple(v) for k, v in fields["columns"].items() if k != "time"}
        columns = Columns(time=fields["columns"]["time"], **parts)
        calendar = Calendar.from_dict(fields["calendar"])
        return cls(columns, calendar, fields["absent"], fields["categories"])


@dataclass(frozen=True, eq=False)
class Panel:
    """Series on one calendar, with NaN for every missing value.

    Series i owns rows `offsets[i]:offsets[i + 1]` of `y`, `past` and `future`, the first of them
    at calendar position `starts[i]`. Its first `lengths[i]` rows are history; any others carry
    only `future`. `keys` and `static` have one row a series.
    """

    schema: Schema
    keys: pd.DataFrame
    offsets: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    y: np.ndarray
    past: np.ndarray
    future: np.ndarray
    static: np.ndarray
    notes: list[str]
    labels: pd.DataFrame
    rows: np.ndarray | None = None

    @staticmethod
    def from_table(
        frame: pd.DataFrame,
        *,
        target: Names = None,
        time: Names = None,
        id: Names = None,
        past: Names = (),
        future: Names = (),
        static: Names = (),
        absent: str = "missing",
        missing: Any = None,
        repeats: str | None = None,
        every: str | None = None,
        zone: str | None = None,
        date_format: str | None = None,
        new_series: bool = False,
    ) -> "Panel":
        """Read a table, finding the columns that are evident."""
        columns = find_columns(
            frame, target=target, time=time, id=id, past=past, future=future, static=static
        )
        return Panel.from_frame(frame, columns, absent=absent, new_series=new_series)

    def select(self, series: ArrayLike) -> Self:
        """The panel of these series alone, in the order given."""
        series = np.arange(len(self.lengths))[np.asarray(series)]
        offsets = np.concatenate(([0], np.diff(self.offsets)[series].cumsum()))
        owner, step = _unroll(offsets)
        taken = self.offsets[series][owner] + step
        return replace(
            self,
            offsets=offsets,
            rows=None,
            keys=self.keys.iloc[series].reset_index(drop=True),
            labels=self.labels.iloc[series].reset_index(drop=True),
            **{name: getattr(self, name)[series] for name in ("starts", "lengths", "static")},
            **{name: getattr(self, name)[taken] for name in ("y", "past", "future")},
        )

    def check_plan(self, horizon: int) -> None:
        """Raise ValueError if a series lacks a known-future row within the horizon."""
        planned = np.diff(self.offsets) - self.lengths
        if self.schema.columns.future and (planned < horizon).any():
            series = int((planned < horizon).argmax())
            position = self.starts[series] + self.lengths[series] + planned[series]
            date = stamp_text(self.schema.calendar.times([position])[0])
            raise ValueError(f"The known-future columns have no row for {date}.")

    def ahead(self, horizon: int, made: int | None = None) -> tuple[pd.DataFrame, np.ndarray]:
        """The id and time of each series' next steps, and which forecast step answers each."""
        series = np.arange(len(self.lengths))[:, None]
        steps = np.tile(np.arange(horizon), (len(series), 1))
        return self.index_frame(series, (self.starts + self.lengths)[:, None] + steps), steps

    @staticmethod
    def from_frame(
        frame: pd.DataFrame, columns: Columns, *, absent: str = "missing", new_series: bool = False
    ) -> "Panel":
        """Read a table, inferring its calendar and categories."""
        if absent not in ("missing", "zero"):
            raise ValueError(f'absent= (--absent) must be "missing" or "zero", not {absent!r}.')
        rows = _Rows(frame, columns, new_series)
        calendar = rows.on_time(lambda t: Calendar.infer(t, rows.series, sparse=absent == "zero"))
        covariates = [rows.frame[name] for name in columns.past + columns.future + columns.static]
        categories = {c.name: found for c in covariates if (found := categories_of(c)) is not None}
        return _assemble(rows, Schema(columns, calendar, absent, categories))

    @staticmethod
    def with_schema(frame: pd.DataFrame, schema: Schema, *, new_series: bool = False) -> "Panel":
        """Read new data under a fitted schema."""
        table = as_frame(frame)
        for part, names in asdict(schema.columns).items():
            try:
                match_names(table, names, part)
            except ValueError:
                wanted = ", ".join(map(repr, np.atleast_1d(names).tolist()))
                raise ValueError(
                    f"The model was fitted with the {part} column(s) {wanted}, and this table has "
                    f"{', '.join(table.columns)}. Add or rename what is missing."
                ) from None
        return _assemble(_Rows(table, schema.columns, new_series), schema)

    def cut(self, lengths: ArrayLike) -> Self:
        """The panel as it was known when each series had `lengths` steps of history."""
        lengths = np.broadcast_to(lengths, self.lengths.shape).astype(np.int64)
        if ((lengths < 0) | (lengths > self.lengths)).any():
            raise ValueError("lengths must lie between 0 and the length of each series.")
        series, steps = _unroll(self.offsets)
        known = (steps < lengths[series])[:, None]
        y, past = np.where(known, self.y, np.nan), np.where(known, self.past, np.nan)
        return replace(self, lengths=lengths, y=y, past=past)

    def tail(self, steps: int) -> Self:
        """All that a forecast needs: each series' last `steps` of history, and what follows.

        It reaches further back where that holds a series' last value, or its last negative one.
        """
        series, step = _unroll(self.offsets)
        first = self.lengths - steps
        for marked in (*~np.isnan(self.y.T), *(self.y.T < 0)):
            last = np.maximum.reduceat(np.where(marked, step, -1), self.offsets[:-1])
            first = np.where(last < 0, first, np.minimum(first, last))
        first = first.clip(0)
        keep = step >= first[series]
        return replace(
            self,
            offsets=self.offsets - np.concatenate(([0], first.cumsum())),
            starts=self.starts + first,
            lengths=self.lengths - first,
            **{name: getattr(self, name)[keep] for name in ("y", "past", "future")},
        )

    @property
    def names(self) -> list[str]:
        """Each series' key as text."""
        return _joined(self.keys)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Everything but the schema and notes, in a form that `np.savez` stores without pickle."""
        keys = np.frombuffer(self.keys.to_parquet(), np.uint8)
        labels = np.frombuffer(self.labels.to_parquet(), np.uint8)
        return {"keys": keys, "labels": labels, **{name: getattr(self, name) for name in _ARRAYS}}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], schema: Schema) -> Self:
        keys = pd.read_parquet(io.BytesIO(arrays["keys"].tobytes()))
        keys = keys.reindex(range(len(arrays["starts"])))  # Parquet keeps no rows without columns
        labels = pd.read_parquet(io.BytesIO(arrays.get("labels", arrays["keys"]).tobytes()))
        labels = labels.reindex(keys.index)
        return cls(
            schema, keys, notes=[], labels=labels, **{name: arrays[name] for name in _ARRAYS}
        )

    def index_frame(self, series: ArrayLike, positions: ArrayLike) -> pd.DataFrame:
        """The user's id and time columns for pairs of series number and calendar position."""
        series, positions = map(np.ravel, np.broadcast_arrays(series, positions))
        frame = self.keys.iloc[series].reset_index(drop=True)
        frame[self.schema.columns.time or "step"] = self.schema.calendar.times(positions)
        return frame

    def to_long(self) -> pd.DataFrame:
        """The observed history as columns id, time (ISO text, or whole numbers) and value."""
        targets = self.schema.columns.target
        series, steps = _unroll(self.offsets)
        target, row = np.nonzero(~np.isnan(self.y.T))
        labels = series[row] * len(targets) + target
        order = np.argsort(labels, kind="stable")
        keyed = bool(self.schema.columns.id)
        ids = [
            "/".join([key] * keyed + [name] * (len(targets) > 1 or not keyed))
            for key in _joined(self.keys)
            for name in targets
        ]
        codes, positions = pd.factorize((self.starts[series] + steps)[row[order]])
        times = self.schema.calendar.times(positions)
        if isinstance(times, pd.PeriodIndex):
            times = times.to_timestamp()
        if isinstance(times, pd.DatetimeIndex):
            timed = times.tz_localize(None).normalize() != times.tz_localize(None)
            times = times.map(pd.Timestamp.isoformat) if timed.any() else times.strftime("%Y-%m-%d")
        values = self.y[row, target][order]
        return pd.DataFrame(
            {"id": pd.Index(ids)[labels[order]], "time": times[codes], "value": values}
        )


class _Rows:
    """The rows of a table with typed targets, a time and a series number each."""

    def __init__(self, data: pd.DataFrame, columns: Columns, new_series: bool) -> None:
        table = as_frame(data)
        self.count = len(table)
        self.notes = list(table.attrs.get("notes", ()))
        table.attrs = {}
        used = {}
        for part, names in asdict(columns).items():
            for name in [names] if part == "time" and names else names or ():
                used[name] = table[match_names(table, name, part)[0]]
        frame = pd.DataFrame(used, copy=False)
        y = np.column_stack([as_numbers(frame[name]) for name in columns.target])
        empty = np.isnan(y).all(axis=1)
        if empty.all():
            raise ValueError(
                f"Column {columns.target[0]!r} has no values. Add them, or name another target."
            )

        index = [*columns.id, columns.time] if columns.time else list(columns.id)
        for name in index:
            if (stranded := frame[name].isna() & ~empty).any():
                raise ValueError(f"{cell_of(stranded)} is empty; fill it or remove the row.")
        if not (placed := frame[index].notna().to_numpy().all(axis=1)).all():
            frame, y, empty = frame[placed], y[placed], empty[placed]

        series, keys = _number_series(frame[list(columns.id)])
        valued = np.bincount(series[~empty], minlength=len(keys)) > 0
        if not valued.all() and not (new_series and columns.future):
            example = _joined(keys[~valued])[0]
            self.notes.append(
                f"Dropped {(~valued).sum():,} series with no observed value, such as {example}."
            )
            keep = valued[series]
            frame, y, keys = frame[keep], y[keep], keys[valued].reset_index(drop=True)
            series = (valued.cumsum() - 1)[series[keep]]
        self.frame, self.y, self.series, self.keys, self.time = frame, y, series, keys, columns.time
        if columns.time is None:
            self.times = pd.Series(series).groupby(series).cumcount()
        else:
            self.times = _times(frame[columns.time])

    def on_time(self, function: Callable[[pd.Series], Any]) -> Any:
        """Apply a calendar's function to the times, naming their column if it refuses them."""
        try:
            return function(self.times)
        except ValueError as error:
            raise ValueError(f"Column {self.time!r}: {error}") from None

    def of_series(self, number: int) -> str:
        return f" in series {_joined(self.keys.iloc[[number]])[0]}" if self.keys.shape[1] else ""


def _assemble(rows: _Rows, schema: Schema) -> Panel:
    columns, calendar, zero = schema.columns, schema.calendar, schema.absent == "zero"
    notes = list(rows.notes)
    notes.append(f"Frequency: {calendar.name}." if columns.time else "Row order is taken as time.")
    series, positions, n = rows.series, rows.on_time(calendar.positions), len(rows.keys)

    observed = ~np.isnan(rows.y).all(axis=1)
    new = np.bincount(series[observed], minlength=n) == 0
    observed |= new[series]
    starts = _per_series(np.minimum, series[observed], positions[observed], n)
    last_observed = _per_series(np.maximum, series[observed], positions[observed], n)
    last_observed[new] = starts[new] - 1
    last_row = _per_series(np.maximum, series, positions, n)
    ends = last_observed if columns.future else last_row
    if zero:
        ends = np.where(new, ends, ends[~new].max())
    lengths, sizes = ends - starts + 1, np.maximum(ends, last_row) - starts + 1
    inside = positions >= starts[series]
    _check_gaps(np.sort(pd.unique(positions[inside])), starts, starts + sizes - 1, calendar)
    widths = [len(schema.names(kind)) for kind in ("target", "past", "future")]
    _check_size(sizes, sum(widths), len(series), schema)

    offsets = np.concatenate(([0], sizes.cumsum()))
    slots = (offsets[:-1] - starts)[series] + positions
    slots[~inside] = spare = offsets[-1]  # a row past the end takes those before a series starts
    values = rows.y
    if columns.past or columns.future:
        values = np.hstack(
            [values, _encode(rows.frame, columns.past + columns.future, schema, notes)]
        )
    grid, has_row = np.full((spare + 1, sum(widths)), np.nan), np.zeros(spare + 1, bool)
    grid[slots], has_row[slots] = values, True
    grid, has_row = grid[:spare], has_row[:spare]
    if has_row.sum() < inside.sum():
        at = np.flatnonzero(inside & (np.bincount(slots) > 1)[slots])
        merged, remarks = _merge_repeats(rows, at, slots[at], positions[at], values, schema)
        grid[merged.index] = merged.to_numpy()
        notes += remarks
    y, past, future = map(np.ascontiguousarray, np.hsplit(grid, np.cumsum(widths[:2])))

    spans = np.column_stack([lengths, sizes - lengths]).ravel()
    history = np.repeat(np.tile([True, False], n), spans)
    past[~history] = np.nan
    if zero and (filled := history & ~has_row).any():
        y[filled] = 0
        notes.append(f"Filled {_count(filled.sum(), 'step')} that had no row with 0.")
    if missing := (np.isnan(y).any(axis=1) & history).sum():
        notes.append(f"A value is missing at {missing:,} of {_count(lengths.sum(), 'step')}.")
    if (blank := (ends - last_observed).max()) and not zero:
        notes.append(
            f"The last rows, up to {blank:,} in a series, have no value and count as missing "
            "history, so the forecast starts after them. If they are a plan, name its columns with "
            "future= (--future)."
        )
    if skipped := (~inside).sum():
        notes.append(f"Skipped {_count(skipped, 'empty row')} before the first value.")
    if early := (ends < ends.max()).sum():
        latest = f"{columns.time or 'step'} {stamp_text(calendar.times([ends.max()])[0])}"
        notes.append(f"{early:,} of {n:,} series ended early, before {latest}.")
    static = _static(rows, schema, notes)
    raw = rows.frame[[name for name in columns.static if name not in columns.id]]
    labels = rows.keys.join(raw.groupby(series).first())
    places = np.full(rows.count, -1)
    places[rows.frame.index[inside]] = slots[inside]
    return Panel(
        schema, rows.keys, offsets, starts, lengths, y, past, future, static, notes, labels, places
    )


def _check_gaps(used: np.ndarray, starts: np.ndarray, ends: np.ndarray, calendar: Calendar) -> None:
    """Refuse a stretch with no row in any series that looks like a mistyped stamp."""
    gaps = np.diff(used)
    if len(gaps) < 2:
        return
    before = np.arange(1, len(used))
    beyond = np.minimum(before, len(used) - before)  # stamps on the thinner side of each gap
    about_a_year = 300 * DAY // calendar.duration if calendar.duration else 0
    usual = np.quantile(gaps, 0.9, method="lower")
    stray = (beyond <= 3) & (gaps > max(24 * usual, about_a_year))
    for gap in np.flatnonzero(stray | (gaps > max(1000, 10 * usual * len(used)))):
        pair = used[gap : gap + 2]
        if ((starts <= pair[0]) & (ends >= pair[1])).any():
            far, near = calendar.times(pair if 2 * before[gap] < len(used) else pair[::-1])
            raise ValueError(
                f"The time stamp {stamp_text(far)} is {gaps[gap]:,} steps ({calendar.name}) from "
                f"{stamp_text(near)}, with no row between. Correct it if it is mistyped, or "
                "remove the rows on one side of the gap."
            )


def _check_size(sizes: np.ndarray, width: int, given: int, schema: Schema) -> None:
    total = sizes.sum(dtype=float)
    hollow = schema.absent == "missing" and total > max(1_000_000, 20 * given)
    if hollow or total * width > MAX_CELLS:
        limit = "20 steps a row" if hollow else f"{MAX_CELLS:,} cells in {_count(width, 'column')}"
        raise ValueError(
            f"The {given:,} rows span {total:,.0f} steps ({schema.calendar.name}), past the limit "
            f"of {limit}. Check {schema.columns.time or 'the table'!r} for mistakes, use a coarser "
            "frequency, or keep fewer series."
        )


def _merge_repeats(
    rows: _Rows,
    at: np.ndarray,
    slots: np.ndarray,
    positions: np.ndarray,
    values: np.ndarray,
    schema: Schema,
) -> tuple[pd.DataFrame, list[str]]:
    """One row of values for each slot that the rows `at` share, and notes on how it was got."""
    table = pd.DataFrame(values[at], index=slots)
    fresh = ~table.reset_index().duplicated().to_numpy()
    table, at, positions = table[fresh], at[fresh], positions[fresh]
    notes = [] if fresh.all() else [f"Dropped {_count((~fresh).sum(), 'exact repeat')} of a row."]
    readings = table.groupby(level=0).transform("size").to_numpy()
    doubled = (readings == 2) & schema.calendar.repeats_at_clock_change(positions)
    if (conflicts := (readings > 1) & ~doubled).any():
        clash = table.index[conflicts]
        a, b = at[table.index == clash.min()][:2]
        raise ValueError(
            f"Column {rows.time!r} has {stamp_text(rows.times.iloc[a])} more than once"
            f"{rows.of_series(rows.series[a])} with different values, in data rows "
            f"{rows.frame.index[a] + 1} and {rows.frame.index[b] + 1} "
            f"({_count(clash.nunique(), 'such stamp')} in all). Keep one row or add them up; "
            "if they belong to different series, name the column that says so with id= (--id)."
        )
    if doubled.any():
        notes.append(
            f"Averaged the two readings at {_count(doubled.sum() // 2, 'time stamp')} repeated "
            "when the clocks went back. Stamps with a time zone would keep both."
        )
    return table.groupby(level=0).mean(), notes


def _static(rows: _Rows, schema: Schema, notes: list[str]) -> np.ndarray:
    names = schema.columns.static
    if not names:
        return np.zeros((len(rows.keys), 0))
    table = rows.frame[list(names)]
    typed = table.assign(**{n: as_numbers(table[n]) for n in names if n not in schema.categories})
    groups = typed.groupby(rows.series)
    for number, column in np.argwhere(groups.nunique().to_numpy() > 1)[:1]:
        raise ValueError(
            f"The static column {names[column]!r} changes{rows.of_series(number)}. "
            "Name it in past= (--past) or future= (--future) instead."
        )
    return _encode(groups.first(), names, schema, notes)


def _encode(
    frame: pd.DataFrame, names: tuple[str, ...], schema: Schema, notes: list[str]
) -> np.ndarray:
    blocks = [np.zeros((len(frame), 0))]
    for name in names:
        if (labels := schema.categories.get(name)) is None:
            blocks.append(as_numbers(frame[name])[:, None])
        else:
            block, unseen = one_hot(frame[name], labels)
            blocks.append(block)
            known = ", ".join(map(repr, labels[:8])) + ", ..." * (len(labels) > 8)
            notes.append(f"Column {name!r} was read as categories: {known}.")
            if unseen:
                notes.append(f"In {name!r}, values such as {unseen[0]!r} count as none of them.")
        if name in schema.columns.future and (empty := np.isnan(blocks[-1]).any(axis=1).sum()):
            notes.append(
                f"Column {name!r} is empty in {_count(empty, 'row')}: unknown, not zero or no."
            )
    return np.hstack(blocks)


def _times(column: pd.Series) -> pd.Series:
    typed = column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)
    if typed or (is_numeric_dtype(column) and column.min() < 100_000):
        return column
    codes, distinct = pd.factorize(column)
    if is_numeric_dtype(column):  # 20240131 is a date, under a name that says so
        dates = parse_dates(pd.Series(distinct, name=column.name))
        return column if dates is None else dates.iloc[codes]
    cells = pd.Series(distinct.to_numpy(object)).infer_objects()
    if cells.dtype.kind not in "iufM":
        text = cells.astype(str).rename(column.name)
        cells = parse_dates(text)
        if cells is None or cells.hasnans:
            cells = pd.to_numeric(text, errors="coerce")
        if cells.hasnans:
            if cells.isna().mean() > 0.5:
                cells = pd.to_datetime(text, errors="coerce", format="mixed", utc=True)
            _refuse_time(column, cells.isna().to_numpy()[codes])
    return cells.iloc[codes]


def _refuse_time(column: pd.Series, bad: np.ndarray) -> None:
    problem = f"Column {column.name!r} is not all dates in one format"
    if bad.any():
        where = cell_of(pd.Series(bad, column.index, name=column.name))
        problem = f"{where} holds {str(column[bad].iloc[0])!r}, which is not a date or a step"
    raise ValueError(f"{problem}. Correct it, or name another column with time= (--time).")


def _number_series(ids: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's series number, and each series' key, in sorted order."""
    series = np.zeros(len(ids), np.int64)
    for name in ids:
        codes, distinct = pd.factorize(ids[name], sort=True)
        series = pd.factorize(series * len(distinct) + codes, sort=True)[0]
    first = _per_series(np.minimum, series, np.arange(len(series)), series.max() + 1)
    return series, ids.iloc[first].reset_index(drop=True)


def _per_series(extreme: np.ufunc, series: np.ndarray, values: np.ndarray, n: int) -> np.ndarray:
    """The minimum or maximum of `values` in each of n series, none of them empty."""
    result = np.empty(n, np.int64)
    result[series] = values
    extreme.at(result, series, values)
    return result


def _unroll(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, its series and its step within that series."""
    series = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    return series, np.arange(offsets[-1]) - offsets[series]


def _joined(keys: pd.DataFrame) -> list[str]:
    return ["/".join(key) for key in keys.astype(str).to_numpy()]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

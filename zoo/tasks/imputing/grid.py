"""A table's series on their calendar, and the way back to its rows."""

import dataclasses
from collections.abc import Hashable
from typing import Self

import numpy as np
import pandas as pd

from zoo._types import Array
from zoo.series.frames import LongTable, Table, as_pandas, with_index_as_columns
from zoo.series.naming import Names, as_names, match_names
from zoo.series.panel import Panel
from zoo.series.schema import Schema
from zoo.series.values import as_numbers, without_codes
from zoo.tables.options import Codes
from zoo.tasks.channels import find_channels

# A panel leaves out the empty rows before a series' first value, and series with no value. One more
# column, which every row has, keeps them.
_PRESENT = "(row)"


def columns_of(schema: Schema) -> list[str]:
    return [name for name in schema.columns.target if name != _PRESENT]


@dataclasses.dataclass(frozen=True)
class Grid:
    frame: pd.DataFrame
    panel: Panel

    @classmethod
    def found(
        cls,
        frame: Table,
        target: Names,
        time: Names,
        id: Names,
        *,
        missing: Codes,
        repeats: str | None,
        zone: str | None,
    ) -> Self:
        """Find the columns that are not named. All of an array's are to be filled."""
        given = as_pandas(frame)
        if isinstance(frame, np.ndarray) and target is None:
            target = list(given.columns)
        table = with_index_as_columns(given)
        columns = find_channels(table, target, time, id)
        panel = Panel.from_table(
            _marked(table, columns.time),
            target=[*columns.target, _PRESENT],
            time=columns.time,
            id=columns.id,
            missing=missing,
            repeats=repeats,
            zone=zone,
        )
        return cls(given, panel)

    @classmethod
    def under(cls, frame: Table, schema: Schema) -> Self:
        given = as_pandas(frame)
        if given.empty:
            raise ValueError("The table has no rows of data.")
        table = with_index_as_columns(given)
        match_names(table.cells, columns_of(schema), "target")
        return cls(given, Panel.with_schema(_marked(table, schema.columns.time), schema))

    @property
    def schema(self) -> Schema:
        return self.panel.schema

    @property
    def columns(self) -> list[str]:
        return columns_of(self.schema)

    @property
    def labels(self) -> list[Hashable]:
        """The columns' names as the frame has them."""
        by_text = {str(label): label for label in self.frame}
        texts = self.frame.head(0).set_axis(list(by_text), axis=1)
        return [by_text[name] for name in match_names(texts, self.columns, "target")]

    @property
    def values(self) -> Array:
        return self.panel.y[:, :-1]

    @property
    def series(self) -> list[Array]:
        return np.split(self.values, self.panel.offsets[1:-1])

    @property
    def absent(self) -> Array:
        """The rows of `values` whose time exists, and has no row in the frame."""
        rows = np.flatnonzero(np.isnan(self.panel.y[:, -1]))
        return rows[self.schema.calendar.exists(self._places(rows)[1])]

    def as_given(self) -> tuple[pd.DataFrame, Array, Array]:
        """A copy of the frame; each row's place in `values`, or -1; and its own numbers."""
        codes = (*self.schema.missing, *self.frame.attrs.get("reading", {}).get("missing", ()))
        numbers = [as_numbers(without_codes(self.frame[name], codes)) for name in self.labels]
        assert self.panel.rows is not None  # only a wide table has none
        return self.frame.copy(), self.panel.rows, np.column_stack(numbers)

    def with_all_rows(self) -> tuple[pd.DataFrame, Array, Array]:
        """`as_given`, with the absent rows too, in order of series and time. An index that holds
        the id or the time becomes columns."""
        _, rows, numbers = self.as_given()
        absent = self.absent
        cells = with_index_as_columns(self.frame).cells
        cells = cells.rename(columns={str(label): label for label in self.frame})
        if len(absent):
            added = self.panel.index_frame(*self._places(absent))
            time = match_names(cells, added.columns[-1], "time")[0]
            added.columns = [*match_names(cells, added.columns[:-1], "id"), time]
            if cells[time].dtype.kind == "O" and not isinstance(cells[time].dtype, pd.PeriodDtype):
                stamps = self.panel.index_frame(*self._places(rows.clip(0))).iloc[:, -1]
                cells[time] = stamps.where(rows >= 0).array  # they were text
            elif cells[time].dtype.kind == "M" and added[time].dt.tz is not None:
                zone = cells[time].dt.tz
                added[time] = (
                    added[time].dt.tz_convert(zone) if zone else added[time].dt.tz_localize(None)
                )
            cells = pd.concat([cells, added])
        rows = np.concatenate([rows, absent])
        numbers = np.vstack([numbers, np.full((len(absent), numbers.shape[1]), np.nan)])
        order = np.argsort(rows, kind="stable")
        return cells.iloc[order].reset_index(drop=True), rows[order], numbers[order]

    def _places(self, rows: Array) -> tuple[Array, Array]:
        """The series and the calendar position of rows of `values`."""
        series = np.searchsorted(self.panel.offsets, rows, "right") - 1
        return series, self.panel.starts[series] + rows - self.panel.offsets[series]


def _marked(table: LongTable, time: str | None) -> LongTable:
    """A row with no time has no place, and stays as it is if it is empty."""
    cells = table.cells
    has_time = cells[[name for name in as_names(time) if name in cells]].notna().all(axis=1)
    marks = pd.Series(np.where(has_time, 1.0, np.nan), cells.index, name=_PRESENT)
    return dataclasses.replace(table, cells=pd.concat([cells, marks], axis=1))

"""`read_table`: cells, then the table among them, then a type for each column."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import pandas as pd

from zoo.tables import files
from zoo.tables.dates import AmbiguousDates, Dates, check_order, find_dates, parse_dates
from zoo.tables.joining import join_dates
from zoo.tables.layout import find_table
from zoo.tables.numbers import MARK_NAMES, Numerals, find_numerals


def read_table(
    path: str | os.PathLike[str],
    *,
    date_order: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    encoding: str = "utf-8-sig",
    text: str | Iterable[str] | Literal[True] = (),
) -> pd.DataFrame:
    """Read a CSV or TSV file (plain or .gz), an Excel workbook or a Parquet file.

    Args:
        path: The file. Its extension gives the format.
        date_order: "dmy", "mdy" or "ymd", for dates that do not show their order.
        decimal: "." or ",", for numbers that do not show their decimal mark.
        sheet: A sheet's name, or its position from 0. By default, the first that has rows.
        encoding: The encoding of a text file.
        text: Columns to leave as text, such as ids, or True for all. Names that the file lacks
            are ignored.

    Returns:
        The rows in file order, as datetime64, int64, float64 and str columns. A column with a
        cell that does not fit its type stays text. `attrs["notes"]` lists what was assumed.

    Raises:
        ValueError: The file is unreadable, too large or ambiguous; the message has the remedy.
    """
    check_order(date_order)
    if decimal is not None and decimal not in MARK_NAMES:
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    file = Path(path).expanduser()
    notes: list[str] = []
    try:
        frame, stored, usual_mark = _load(file, sheet, encoding, notes)
    except OSError as error:
        raise ValueError(f"Cannot read {file}: {error}. Check its path and permissions.") from error

    columns: dict[str, pd.Series] = dict(frame.items())
    keep = set(columns if text is True else [text] if isinstance(text, str) else text)
    for name in keep & columns.keys():
        columns[name] = columns[name].astype("str")
    untyped = {n: c for n, c in columns.items() if n not in keep and c.dtype == "str"}
    typed = _type_dates(untyped, date_order, notes)
    for name, column in columns.items():
        if column.dtype.kind in "if" and (dates := parse_dates(column)) is not None:
            notes.append(f"The numbers in column {name!r} were read as dates.")
            typed[name] = dates
    untyped = {name: column for name, column in untyped.items() if name not in typed}
    typed |= _type_numbers(untyped, stored, decimal, usual_mark, notes)
    for name, column in columns.items():
        if name not in typed and column.dtype == "str":
            typed[name] = column.mask(column == "")

    frame = join_dates(pd.DataFrame(columns | typed), keep, notes).reset_index(drop=True)
    frame.attrs["notes"] = notes
    return frame


def _load(
    file: Path, sheet: str | int | None, encoding: str, notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame | None, str | None]:
    """The named columns, a workbook's own numbers, and the decimal mark the format implies."""
    files.check_file(file)
    suffix = file.suffix.lower()
    if suffix in (".parquet", ".pq"):
        frame = files.read_parquet(file)
        if frame.empty:
            raise ValueError(f"{file} has no rows of data. Export the table again.")
        return frame, None, None
    if suffix in (".xlsx", ".xlsm"):
        grid = files.read_excel(file, sheet, notes)
    else:
        grid = files.read_text(file, encoding, notes)
    body, names = find_table(grid, notes)
    frame = body.set_axis(names, axis=1)
    if grid.stored is not None:
        return frame, grid.stored.loc[body.index, body.columns].set_axis(names, axis=1), None
    # Where the comma is the decimal mark, programs separate fields with something else.
    return frame, None, "." if grid.separator == "," else None


def _type_dates(
    columns: dict[str, pd.Series], order: str | None, notes: list[str]
) -> dict[str, pd.Series]:
    found: dict[str, Dates | None] = {}
    undecided: dict[str, AmbiguousDates] = {}
    for name, cells in columns.items():
        try:
            found[name] = find_dates(cells, order)
        except AmbiguousDates as error:
            undecided[name] = error
    orders = {dates.order for dates in found.values() if dates} & {"dmy", "mdy"}
    for name, doubt in undecided.items():
        if len(orders) != 1:
            raise doubt
        found[name] = find_dates(columns[name], next(iter(orders)))
    notes.extend(f"Column {n!r} was read as {d.form}." for n, d in found.items() if d and d.form)
    return {name: dates.values for name, dates in found.items() if dates}


def _type_numbers(
    columns: dict[str, pd.Series],
    stored: pd.DataFrame | None,
    decimal: str | None,
    usual_mark: str | None,
    notes: list[str],
) -> dict[str, pd.Series]:
    found: dict[str, Numerals] = {}
    for name, cells in columns.items():
        written = cells if stored is None else cells.mask(stored[name].notna(), "")
        if numerals := find_numerals(written):
            found[name] = numerals
    shown = {numerals.marks[0] for numerals in found.values() if len(numerals.marks) == 1}
    file_mark = decimal or (next(iter(shown)) if len(shown) == 1 else usual_mark)

    typed, with_comma = {}, []
    for name, numerals in found.items():
        cells, marks = columns[name], numerals.marks
        mark = marks[0] if len(marks) == 1 else file_mark if marks else "."
        if mark is None or (marks and decimal not in (None, mark)):
            raise _decimal_error(cells, numerals, decimal)
        if len(marks) > 1 and not decimal and not shown:
            notes.append(
                f"In column {name!r}, {cells.iloc[numerals.example()]} was read with the point as "
                "the decimal mark, as is usual in a comma-separated file."
            )
        if mark == ",":
            with_comma.append(name)
        values = pd.Series(numerals.values(mark), cells.index)
        if stored is not None:
            values = values.fillna(stored[name])
            if ((values % 1 == 0) & (values.abs() < 2**53)).all():
                values = values.astype("int64")
        if not numerals.plain and cells.str.endswith("%").any():
            notes.append(f"Column {name!r} is in percent: 5% was read as 5.")
        typed[name] = values
    if with_comma:
        notes.append(f"The comma is the decimal mark in {', '.join(map(repr, with_comma))}.")
    return typed


def _decimal_error(cells: pd.Series, numerals: Numerals, decimal: str | None) -> ValueError:
    if decimal:
        return ValueError(
            f"The numbers in column {cells.name!r} have a decimal {MARK_NAMES[numerals.marks[0]]}, "
            f"against decimal={decimal!r} (--decimal). Change that option or leave it out."
        )
    at = numerals.example()
    return ValueError(
        f"Row {cells.index[at]} of column {cells.name!r} holds {cells.iloc[at]!r}, and the file "
        "does not show whether that mark separates decimals or thousands. Name the decimal mark "
        "with decimal='.' or ',' (--decimal)."
    )

"""`read_table`: cells, then the table among them, then a type for each column."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from zoo._types import PathLike
from zoo.tables import files
from zoo.tables.body import find_body
from zoo.tables.dates import check_order, find_dates, formatted_dates, parse_dates
from zoo.tables.days import AmbiguousDates, Dates
from zoo.tables.grid import sheet_grid, text_grid
from zoo.tables.headers import stack_levels
from zoo.tables.joining import join_dates
from zoo.tables.names import CODE_NAME, TIME_NAME, is_named
from zoo.tables.numerals import MARK_NAMES, Numerals, by_column, find_numerals, first_present
from zoo.tables.options import ALL_REAL, Codes, as_codes, numeric_codes, pack_rows
from zoo.text.folding import fold_name

Cells = dict[str, pd.Series]


def read_table(
    path: PathLike,
    *,
    header: int | Sequence[int] | None = None,
    date_order: str | None = None,
    date_format: str | None = None,
    decimal: str | None = None,
    missing: Codes = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    text: str | Iterable[str] | Literal[True] = (),
) -> pd.DataFrame:
    """Read a CSV or TSV file (plain or .gz), an Excel workbook or a Parquet file.

    Args:
        path: The file. Its extension gives the format.
        header: The row, counted from 1, or the rows that name the columns; 0 if none does.
        date_order: "dmy", "mdy" or "ymd", for dates that do not show their order.
        date_format: A strftime format, for dates in a form that is not recognised.
        decimal: "." or ",", for numbers that do not show their decimal mark.
        missing: One or several numbers or texts that stand for no value, such as -999.
        sheet: A sheet's name, or its position from 0. By default, the first that has rows.
        encoding: The encoding of a text file. By default Unicode, or else Windows-1252.
        text: Columns to leave as text, such as ids, or True for all. Names that the file lacks
            are ignored.

    Returns:
        The rows in file order, as datetime64, int64, float64 and str columns. A column with a
        cell that does not fit its type stays text. `attrs["notes"]` lists what was assumed, and
        `attrs["reading"]` has the arguments that read another file in the same way.

    Raises:
        ValueError: The file is unreadable, too large or ambiguous; the message has the remedy.
    """
    check_order(date_order)
    if decimal is not None and decimal not in MARK_NAMES:
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    header_rows = _header_rows(header)
    codes = as_codes(missing)
    notes: list[str] = []
    file = Path(path).expanduser()
    try:
        source = _Source(file, header_rows, sheet, encoding, notes)
    except OSError as error:
        raise ValueError(f"Cannot read {file}: {error}. Check its path and permissions.") from error

    columns: Cells = dict(source.frame.items())
    kept = _kept_as_text(list(columns), text)
    for name in kept:
        columns[name] = columns[name].astype("str")
    free = {name: _blanked(cells, codes) for name, cells in columns.items() if name not in kept}
    dates = _type_dates(free, date_order, date_format, notes)
    untyped = {n: cells for n, cells in free.items() if n not in dates and cells.dtype == "str"}
    columns |= free | {name: found.values for name, found in dates.items()}
    columns |= _type_numbers(untyped, source, decimal, notes)
    for name, cells in columns.items():
        if cells.dtype == "str" and (empty := cells == "").any():
            columns[name] = cells.mask(empty)

    frame = join_dates(pd.DataFrame(columns, copy=False), set(kept), notes)
    _mask_codes(frame, codes, notes)
    if source.levels is not None and frame.shape[1] == source.levels.shape[1]:
        frame = stack_levels(frame, source.levels, notes)

    orders = {found.order for found in dates.values()} & {"dmy", "mdy"}
    reading = {
        "header": header_rows,
        "date_order": date_order or (orders.pop() if len(orders) == 1 else None),
        "date_format": date_format,
        "decimal": decimal,
        "missing": codes,
        "sheet": sheet,
        "encoding": encoding,
        "text": kept,
    }
    rows = pack_rows(frame.index)
    frame = frame.reset_index(drop=True)
    frame.attrs["notes"] = notes
    frame.attrs["reading"] = {
        key: value for key, value in reading.items() if value not in (None, [])
    }
    frame.attrs["rows"] = rows
    if offsets := next((found.offsets for found in dates.values() if found.offsets), None):
        frame.attrs["offsets"] = offsets
    return frame


class _Source:
    """A file's named columns, indexed by row number, and what its format says about numbers."""

    stored: pd.DataFrame | None = None  # the cells that a workbook holds as numbers
    usual_mark: str | None = None  # the decimal mark, unless the numbers show another
    levels: np.ndarray | None = None

    def __init__(
        self,
        file: Path,
        header_rows: list[int],
        sheet: str | int | None,
        encoding: str | None,
        notes: list[str],
    ) -> None:
        files.check_file(file)
        suffix = file.suffix.lower()
        if suffix in (".parquet", ".pq"):
            self.frame = files.read_parquet(file)
            if self.frame.empty:
                raise ValueError(f"{file} has no rows of data. Export the table again.")
            return
        if suffix in (".xlsx", ".xlsm"):
            grid = sheet_grid(files.read_excel(file, sheet, notes))
        else:
            data = files.read_text(file, encoding, notes)
            grid = text_grid(file, data, min(header_rows, default=0), notes)
        body = find_body(grid, header_rows, notes)
        self.frame = body.cells.set_axis(body.names, axis=1)
        self.levels = body.levels
        if grid.stored is not None:
            stored = grid.stored.loc[body.cells.index, body.cells.columns]
            self.stored = stored.set_axis(body.names, axis=1)
        if grid.separator == ",":  # where the comma is the decimal mark, programs use another
            self.usual_mark = "."


def _header_rows(header: int | Sequence[int] | None) -> list[int]:
    rows = [] if header is None else np.atleast_1d(header).tolist()
    if not all(type(row) is int and row >= 0 for row in rows):
        raise ValueError(
            f"header= (--header) takes row numbers from 1, or 0 for no header, not {header!r}."
        )
    return sorted(rows)


def _kept_as_text(names: list[str], text: str | Iterable[str] | Literal[True]) -> list[str]:
    if text is True:
        return names
    wanted = [text] if isinstance(text, str) else list(text)
    loosely = {fold_name(str(name)) for name in wanted if name not in names}
    return [name for name in names if name in wanted or fold_name(name) in loosely]


def _blanked(cells: pd.Series, codes: list[str]) -> pd.Series:
    """Empty the cells that hold a code which is no number, so that the rest can be typed."""
    words = [code for code in codes if code != ALL_REAL and not len(numeric_codes([code]))]
    return cells.mask(cells.isin(words), "") if words and cells.dtype == "str" else cells


def _mask_codes(frame: pd.DataFrame, codes: list[str], notes: list[str]) -> None:
    numbers = numeric_codes(codes)
    for name in frame.select_dtypes("number") if len(numbers) else ():
        coded = frame[name].isin(numbers)
        is_counter = is_named(name, TIME_NAME) and not (numbers < 0).all()
        if coded.any() and not is_counter and not is_named(name, CODE_NAME):
            frame[name] = frame[name].mask(coded)
            notes.append(f"Column {name!r} has a code for no value in {coded.sum():,} of its rows.")


def _type_dates(
    columns: Cells, order: str | None, date_format: str | None, notes: list[str]
) -> dict[str, Dates]:
    if date_format is not None and not any(cells.dtype.kind == "M" for cells in columns.values()):
        texts = {name: cells.astype("str") for name, cells in columns.items()}
        return {name: Dates(dates) for name, dates in formatted_dates(texts, date_format).items()}
    found: dict[str, Dates | None] = {}
    undecided: dict[str, AmbiguousDates] = {}
    for name, cells in columns.items():
        if cells.dtype == "str":
            try:
                found[name] = find_dates(cells, order)
            except AmbiguousDates as error:
                undecided[name] = error
        elif cells.dtype.kind in "if" and (values := parse_dates(cells)) is not None:
            found[name] = Dates(values, form="dates")
    orders = {dates.order for dates in found.values() if dates} & {"dmy", "mdy"}
    for name, doubt in undecided.items():
        if len(orders) != 1:
            raise doubt
        found[name] = find_dates(columns[name], next(iter(orders)))
    typed = {name: dates for name, dates in found.items() if dates}
    notes += [f"Column {name!r} was read as {d.form}." for name, d in typed.items() if d.form]
    return typed


def _type_numbers(columns: Cells, source: _Source, decimal: str | None, notes: list[str]) -> Cells:
    written = columns
    if source.stored is not None:
        written = {n: cells.mask(source.stored[n].notna(), "") for n, cells in columns.items()}
    found = {
        name: numerals
        for name, numerals in by_column(find_numerals, written).items()
        if numerals and not (is_named(name, CODE_NAME) and _would_respell(written[name]))
    }
    marks = _decimal_marks(found, columns, decimal, source.usual_mark, notes)

    typed = {}
    for name, numerals in found.items():
        values = pd.Series(numerals.values(marks[name]), columns[name].index)
        if source.stored is not None:
            values = values.fillna(source.stored[name])
            if ((values % 1 == 0) & (values.abs() < 2**53)).all():
                values = values.astype("int64")
        if numerals.plain is None and columns[name].str.endswith("%").any():
            notes.append(f"Column {name!r} is in percent: 5% was read as 5.")
        typed[name] = values
    return typed


def _would_respell(cells: pd.Series) -> bool:
    """Whether codes such as 1.10 or 12- would come out of a column of numbers changed."""
    return bool(first_present(cells)) and not cells.str.fullmatch(r"(?:-?\d+(?:\.0)?)?").all()


def _decimal_marks(
    found: dict[str, Numerals],
    columns: Cells,
    decimal: str | None,
    usual_mark: str | None,
    notes: list[str],
) -> dict[str, str]:
    """Each column's mark: the one that it shows, or else the one that the file shows."""
    undisputed = all(numerals.plain is not None for numerals in found.values())
    if undisputed and (decimal or usual_mark) == ".":
        return dict.fromkeys(found, ".")
    shown = {numerals.marks[0] for numerals in found.values() if len(numerals.marks) == 1}
    file_mark = decimal or (next(iter(shown)) if len(shown) == 1 else usual_mark)
    marks = {}
    for name, numerals in found.items():
        if not numerals.marks:
            marks[name] = "."
            continue
        mark = numerals.marks[0] if len(numerals.marks) == 1 else file_mark
        if mark is None or decimal not in (None, mark):
            raise _decimal_error(columns[name], numerals, decimal)
        if len(numerals.marks) > 1 and not decimal and not shown:
            notes.append(
                f"In column {name!r}, {columns[name].iloc[numerals.example()]} was read with the "
                "point as the decimal mark, as is usual in a comma-separated file."
            )
        marks[name] = mark
    if with_comma := [repr(name) for name, mark in marks.items() if mark == ","]:
        notes.append(f"The comma is the decimal mark in {', '.join(with_comma)}.")
    return marks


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

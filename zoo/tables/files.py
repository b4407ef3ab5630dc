"""From a file to its cells: size limits, decompression and separators."""

import csv
import gzip
import io
import itertools
import re
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from zoo.tables.numbers import looks_numeric

MAX_BYTES = 1 << 30
MAX_CELLS = 200_000_000
MAX_COLUMNS = 20_000

_SAMPLE_LINES = 200
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "vertical bars", ",": "commas", " ": "spaces"}


@dataclass(frozen=True)
class Grid:
    """Every cell of a file as stripped text, indexed by row number from 1."""

    cells: pd.DataFrame
    stored: pd.DataFrame | None = None  # the cells that a workbook holds as numbers, else NaN
    separator: str | None = None
    widths: dict[int, int] = field(default_factory=dict)  # fields in each of the first rows
    cut_short: bool = False  # the last row lacks fields and a line end


def check_file(path: Path) -> None:
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise ValueError(f"{path} {problem}. Give the path of a CSV, TSV, Excel or Parquet file.")
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".json"):
        raise ValueError(f"{path} is a {path.suffix} file. Save the table as .csv or .xlsx.")
    _check_size(path, size=path.stat().st_size)


def read_text(path: Path, encoding: str, notes: list[str]) -> Grid:
    text = _decode(path, encoding)
    declared = re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.IGNORECASE)
    if declared:
        text = text[declared.end() - 1 :]  # an empty line stays, to keep the row numbers
    head = [line + "\n" for line in text[: 1 << 22].split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]]
    tail = text[-(1 << 20) :].rsplit("\n", 20)[-20:]
    try:
        separator = declared[1] if declared else _find_separator(head)
        delimiter = separator or "\x1f"
        widths = [len(row) for row in _split(head, delimiter)]
        last_widths = [len(_split([line], delimiter)[0]) for line in tail]
        width = max(widths + last_widths)
        _check_size(path, rows=text.count("\n"), columns=width)
        cells = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=delimiter,
            names=range(width),
            dtype="str",
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise ValueError(
            f"{path} is not a well-formed table ({cause}). Look for a file cut short, an unclosed "
            "quote, or a value that holds the separator and is not in quotes."
        ) from error
    if separator not in (None, ","):
        notes.append(f"Fields are separated by {_SEPARATORS.get(delimiter, repr(delimiter))}.")
    cut_short = len(last_widths) > 2 and 0 < last_widths[-1] < min(last_widths[-3:-1])
    return Grid(_tidy(cells), None, separator, dict(enumerate(widths, 1)), cut_short)


def read_excel(path: Path, sheet: str | int | None, notes: list[str]) -> Grid:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, size=sum(member.file_size for member in archive.infolist()))
        with pd.ExcelFile(path, engine="openpyxl") as book:
            names = book.sheet_names
            for name in _sheets_to_try(book, sheet):
                page = book.book[name]
                _check_size(path, rows=page.max_row or 0, columns=page.max_column or 0)
                raw = pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
                if len(raw) > 1:
                    break
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, EOFError) as error:
        raise ValueError(
            f"{path} is not a readable workbook: it is damaged, cut short or has a password. "
            "Save it again as .xlsx or .csv."
        ) from error
    if sheet is None and len(names) > 1:
        notes.append(f"Read sheet {name!r} of {names}; sheet= (--sheet) chooses another.")
    if errors := int(raw.isna().to_numpy().sum()):
        notes.append(f"Cells with an error such as #DIV/0! were read as missing ({errors} in all).")
    stored = raw.where(raw.map(type).isin([int, float])).astype(float)
    cells = _tidy(raw.astype("str").fillna(""))
    return Grid(cells, stored.set_axis(cells.index))


def read_parquet(path: Path) -> pd.DataFrame:
    """The file's columns as datetime64, int64, float64 or text, indexed by row number."""
    try:
        meta = pq.read_metadata(path)
        size = sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups))
        _check_size(path, size=size, rows=meta.num_rows, columns=meta.num_columns)
        frame = pd.read_parquet(path, to_pandas_kwargs={"date_as_object": False})
    except (pa.ArrowException, OSError) as error:
        raise ValueError(
            f"{path} is not a readable Parquet file: it is damaged or cut short. Export it again."
        ) from error
    unnamed_counter = frame.index.names == [None] and pd.api.types.is_integer_dtype(frame.index)
    frame = frame.reset_index(drop=unnamed_counter or set(frame.index.names) <= set(frame.columns))
    frame.index += 1
    return pd.DataFrame({str(name).strip(): _widen(column) for name, column in frame.items()})


def _widen(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype.kind == "M":
        return column.dt.as_unit("us")
    if pd.api.types.infer_dtype(column) in ("integer", "floating", "decimal"):
        return column.astype("int64" if column.dtype.kind in "iu" and not column.hasnans else float)
    return column.astype("str").fillna("").str.strip()


def _check_size(path: Path, size: int = 0, rows: int = 0, columns: int = 0) -> None:
    if size > MAX_BYTES or rows * columns > MAX_CELLS or columns > MAX_COLUMNS:
        raise ValueError(
            f"{path} is too large: the limits are {MAX_BYTES / 2**30:g} GiB (also when "
            f"decompressed), {MAX_CELLS:,} cells and {MAX_COLUMNS:,} columns. Split the file, or "
            "keep only the rows and columns that you need."
        )


def _decode(path: Path, encoding: str) -> str:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            stream.seek(MAX_BYTES)  # decompresses that far without keeping anything
            _check_size(path, size=MAX_BYTES + len(stream.read(1)))
            stream.seek(0)
            text = io.TextIOWrapper(stream, encoding).read()
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(
            f"{path} is not a complete gzip file ({error}). Download or compress it again."
        ) from error
    except LookupError as error:
        raise ValueError(f"Unknown encoding={encoding!r} (--encoding). Try 'cp1252'.") from error
    except UnicodeError as error:
        raise _not_text(path, encoding) from error
    if "\0" in text:
        raise _not_text(path, encoding)
    if not text or text.isspace():
        raise ValueError(f"{path} is empty. Export the table again.")
    return text


def _not_text(path: Path, encoding: str) -> ValueError:
    return ValueError(
        f"{path} is not {encoding} text. If it is text, name its encoding with encoding= "
        "(--encoding), such as cp1252 or utf-16. If it is binary, save the table as .csv or .xlsx."
    )


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _find_separator(lines: list[str]) -> str | None:
    """The separator that gives the longest run of equally wide rows. None for one column."""
    lines = [line for line in lines if line.strip()]
    body = [line.strip() for line in lines[1:]]
    if "," not in lines[0] and all(re.fullmatch(r"-?[\d.]+(,\d+)?", line) for line in body):
        return None  # the commas are inside numbers
    runs = {}
    for separator in "\t;|,":
        widths = [len(row) for row in _split(lines, separator)]
        if 3 * sum(width > 1 for width in widths) > len(widths):
            runs[separator] = max(len(list(run)) for n, run in itertools.groupby(widths) if n > 1)
    if runs:
        return max(runs, key=runs.__getitem__)
    words = [line.split() for line in lines]
    aligned = len(words[0]) > 1 and all(len(row) == len(words[0]) for row in words)
    return " " if aligned and all(looks_numeric(row[-1]) for row in words[1:]) else None


def _sheets_to_try(book: pd.ExcelFile, sheet: str | int | None) -> list[str]:
    names = book.sheet_names
    if sheet is None:
        return [name for name in names if book.book[name].sheet_state == "visible"] or names
    if named := [name for name in names if name.casefold() == str(sheet).casefold()]:
        return named
    if str(sheet).isdecimal() and int(sheet) < len(names):
        return [names[int(sheet)]]
    raise ValueError(
        f"The workbook has no sheet {sheet!r}. Set sheet= (--sheet) to one of {names}."
    )


def _tidy(cells: pd.DataFrame) -> pd.DataFrame:
    stripped = pd.DataFrame({label: column.str.strip() for label, column in cells.items()})
    return stripped.set_axis(pd.RangeIndex(1, len(cells) + 1))

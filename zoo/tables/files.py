"""From a file to its cells: size limits, decompression, encodings and workbooks."""

import codecs
import gzip
import math
import zipfile
import zlib
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

MAX_BYTES = 1 << 30
MAX_CELLS = 200_000_000
MAX_COLUMNS = 20_000

# The first that is valid wins: a table has too few words to rank encodings by how likely they look.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def check_file(path: Path) -> None:
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise ValueError(f"{path} {problem}. Give the path of a CSV, TSV, Excel or Parquet file.")
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".json"):
        raise ValueError(f"{path} is a {path.suffix} file. Save the table as .csv or .xlsx.")
    check_size(path, size=path.stat().st_size)


def check_size(path: Path, size: int = 0, rows: int = 0, columns: int = 0) -> None:
    if size > MAX_BYTES or rows * columns > MAX_CELLS or columns > MAX_COLUMNS:
        raise ValueError(
            f"{path} is too large: the limits are {MAX_BYTES / 2**30:g} GiB (also when "
            f"decompressed), {MAX_CELLS:,} cells and {MAX_COLUMNS:,} columns. Split the file, or "
            "keep only the rows and columns that you need."
        )


def read_text(path: Path, encoding: str | None, notes: list[str]) -> bytes:
    """The file's text as UTF-8, with plain line ends."""
    data = _read_bytes(path)
    if encoding is None:
        valid = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
        found = min(valid, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
        if found is None:
            raise _not_text(path, encoding)
        if found.encoding != "utf_8":
            data = str(found).encode()
            name = found.encoding.replace("_", "-")
            notes.append(f"The text was read as {name}; encoding= (--encoding) names another.")
    else:
        try:
            data = data.decode(encoding).encode()
        except LookupError as error:
            raise ValueError(
                f"Unknown encoding={encoding!r} (--encoding). Try 'cp1252'."
            ) from error
        except UnicodeError as error:
            raise _not_text(path, encoding) from error
    if b"\0" in data:
        raise _not_text(path, encoding)
    if not data or data.isspace():
        raise ValueError(f"{path} is empty. Export the table again.")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.removeprefix(codecs.BOM_UTF8)


def read_excel(path: Path, sheet: str | int | None, notes: list[str]) -> pd.DataFrame:
    """The cells of one sheet, each of the type that the workbook gives it."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, size=sum(member.file_size for member in archive.infolist()))
        with pd.ExcelFile(path, engine="openpyxl") as book:
            names = book.sheet_names
            for name in _sheets_to_try(book, sheet):
                page = book.book[name]
                check_size(path, rows=page.max_row or 0, columns=page.max_column or 0)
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
    return raw


def read_parquet(path: Path) -> pd.DataFrame:
    """The file's columns as datetime64, int64, float64 or text, indexed by row number."""
    try:
        meta = pq.read_metadata(path)
        size = sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups))
        check_size(path, size=size, rows=meta.num_rows, columns=meta.num_columns)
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


def _read_bytes(path: Path) -> bytes:
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    try:
        with gzip.open(path) as stream:
            stream.seek(MAX_BYTES + 1)  # decompresses that far without keeping anything
            check_size(path, size=stream.tell())
            stream.seek(0)
            return stream.read()
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(
            f"{path} is not a complete gzip file ({error}). Download or compress it again."
        ) from error


def _not_text(path: Path, encoding: str | None) -> ValueError:
    return ValueError(
        f"{path} is not {encoding or 'Unicode or Windows'} text. If it is text, name its encoding "
        "with encoding= (--encoding), such as cp1251 or utf-16-le. If it is binary, save the "
        "table as .csv or .xlsx."
    )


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

"""Split a file into a grid of cells: separators, quotes and the comments above a table."""

import csv
import io
import itertools
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from zoo.tables.files import check_size
from zoo.tables.numerals import as_arrow, by_column, looks_numeric

_HEAD_LINES, _TAIL_LINES = 200, 20  # the sample that shows the separator and the width
_SAMPLE_BYTES = 1 << 22
_BLOCK_BYTES = 1 << 18  # stays in the processor's cache
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "vertical bars", ",": "commas", " ": "spaces"}
_NO_SEPARATOR = "\x1f"  # for a file of one column
_COMMENT_MARK = r"(?:#+|%+|//)"


@dataclass(frozen=True)
class Grid:
    """Every cell of a file as stripped text, indexed by row number from 1."""

    cells: pd.DataFrame
    stored: pd.DataFrame | None = None  # the cells that a workbook holds as numbers, else NaN
    separator: str | None = None
    widths: dict[int, int] = field(default_factory=dict)  # fields in each of the first rows
    cut_short: bool = False  # the last row lacks fields and a line end
    comments: list[list[str]] = field(default_factory=list)  # the fields of those above the table


def sheet_grid(raw: pd.DataFrame) -> Grid:
    stored = raw.where(raw.map(type).isin([int, float])).astype(float)
    cells = _tidy(raw.astype("str").fillna(""))
    return Grid(cells, stored.set_axis(cells.index))


def text_grid(path: Path, data: bytes, first_row: int, notes: list[str]) -> Grid:
    """The cells from `first_row` on. Lines that are left out stay as empty rows."""
    declared = re.match(rb'"?sep=(.)"?[,;\t]*\n', data, re.IGNORECASE)
    data = _blank_lines(data, max(first_row - 1, 1 if declared else 0))
    preamble = re.match(rf"(?:\n|{_COMMENT_MARK}.*\n)*".encode(), data)
    above = preamble[0].decode().split("\n")[:-1] if preamble else []
    try:
        below = _head(data, skip=len(above))
        separator = declared[1].decode() if declared else _find_separator(below)
        delimiter = separator or _NO_SEPARATOR
        comments = _comments(above, below, delimiter, first_row)
        data = _blank_lines(data, len(comments))

        widths = [len(row) for row in _split(_head(data), delimiter)]
        tail = data[-_SAMPLE_BYTES:].decode(errors="ignore").rsplit("\n", _TAIL_LINES)
        last_widths = [len(_split([line], delimiter)[0]) for line in tail[-_TAIL_LINES:]]
        width = max(widths + last_widths + [1])
        check_size(path, rows=_count(data, "\n"), columns=width)
        cells = _parse(data, delimiter, width)
    except (csv.Error, pd.errors.ParserError) as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise ValueError(
            f"{path} is not a well-formed table ({cause}). Look for a file cut short, an unclosed "
            "quote, or a value that holds the separator and is not in quotes."
        ) from error
    if separator not in (None, ","):
        notes.append(f"Fields are separated by {_SEPARATORS.get(delimiter, repr(delimiter))}.")
    words = [re.sub(f"^{_COMMENT_MARK}", "", line).strip() for line in comments if line]
    if words:
        notes.append(f"Skipped the comment lines above the table ({len(words)} in all).")
    return Grid(
        _tidy(cells),
        separator=separator,
        widths=dict(enumerate(widths, 1)),
        cut_short=len(last_widths) > 2 and 0 < last_widths[-1] < min(last_widths[-3:-1]),
        comments=[_split([line], delimiter)[0] for line in words],
    )


def _comments(above: list[str], below: list[str], separator: str, first_row: int) -> list[str]:
    """The marked lines that are comments. One as wide as the table, like "#id,text", is a row."""
    if first_row > 0:
        return []
    width = max((len(row) for row in _split(below[:1], separator)), default=0)
    count = len(above)
    while count and not re.match(f"$|{_COMMENT_MARK}(?: |$)", above[count - 1]):
        if separator == " " or len(_split([above[count - 1]], separator)[0]) != width:
            break
        count -= 1
    return above[:count]


def _parse(data: bytes, separator: str, width: int) -> pd.DataFrame:
    """Arrow is several times faster, but only pandas reads ragged rows and padded fields."""
    quotes = _count(data, '"') if b'"' in data else 0
    padded = separator == " " or (quotes and f'{separator} "'.encode() in data)
    if not padded and quotes % 2 == 0:
        names = [str(position) for position in range(width)]
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, newlines_in_values=quotes > 0, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
                ),
            )
            return table.to_pandas().set_axis(range(width), axis=1)
    return pd.read_csv(
        io.BytesIO(data),
        sep=separator,
        names=range(width),
        dtype="str",
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
    )


def _count(data: bytes, character: str) -> int:
    """`bytes.count`, several times faster: NumPy compares a block at once."""
    blocks = np.array_split(np.frombuffer(data, np.uint8), len(data) // _BLOCK_BYTES + 1)
    return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def _blank_lines(data: bytes, count: int) -> bytes:
    if not count:
        return data
    *lines, rest = data.split(b"\n", count)
    return b"\n" * len(lines) + rest


def _head(data: bytes, skip: int = 0) -> list[str]:
    text = data[:_SAMPLE_BYTES].decode(errors="ignore")
    lines = text.split("\n", skip)[-1]
    end = _HEAD_LINES + len(lines) - len(lines.lstrip("\n"))
    return [line + "\n" for line in lines.split("\n", end)[:end]]


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _find_separator(lines: list[str]) -> str | None:
    """The separator that gives the longest run of equally wide rows. None for one column."""
    lines = [line for line in lines if line.strip()]
    lines = lines[:1] + [line for line in lines[1:] if not line.startswith("# ")]
    if not lines:
        return None
    body = [line.strip() for line in lines[1:]]
    if "," not in lines[0] and body and all(re.fullmatch(r"-?[\d.]+(,\d+)?", x) for x in body):
        return None  # the commas are inside numbers
    runs = {}
    for separator in "\t;|,":
        widths = [len(row) for row in _split(lines, separator)]
        if 3 * sum(width > 1 for width in widths) > len(widths):
            runs[separator] = max(len(list(run)) for n, run in itertools.groupby(widths) if n > 1)
    if runs:
        return max(runs, key=runs.__getitem__)
    words = [line.removeprefix("# ").split() for line in lines]
    aligned = len(words[0]) > 1 and all(len(row) == len(words[0]) for row in words)
    return " " if aligned and all(looks_numeric(row[-1]) for row in words[1:]) else None


def _tidy(cells: pd.DataFrame) -> pd.DataFrame:
    stripped = pd.DataFrame(by_column(_stripped, dict(cells.items())))
    return stripped.set_axis(pd.RangeIndex(1, len(cells) + 1))


def _stripped(column: pd.Series) -> pd.Series:
    """Most columns have no white space at all, which their bytes show far faster than stripping."""
    text = as_arrow(column)
    buffers = [chunk.buffers()[2] for chunk in text.chunks]
    lowest = min((np.frombuffer(data, np.int8).min() for data in buffers if data), default=0)
    if lowest > ord(" "):
        return column
    if lowest < 0:  # beyond ASCII, where there are other spaces
        return column.str.strip()
    return pc.ascii_trim_whitespace(text).to_pandas().set_axis(column.index)

"""Find the table within a grid: its header, and the titles and footers around it."""

import re
from collections import Counter
from enum import Enum, auto

import numpy as np
import pandas as pd

from zoo.tables.dates import looks_like_date
from zoo.tables.files import Grid
from zoo.tables.numbers import MISSING, looks_numeric

_HEAD_ROWS, _FOOT_ROWS, _PROBED_COLUMNS = 120, 30, 40
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|sum|summe|gesamt|insgesamt|average|mean)\b", re.IGNORECASE
)


class Kind(Enum):
    BLANK = auto()
    WORD = auto()
    NUMBER = auto()
    DATE = auto()


def kind_of(cell: str) -> Kind:
    if cell.lower() in MISSING:
        return Kind.BLANK
    if looks_like_date(cell):
        return Kind.DATE
    return Kind.NUMBER if looks_numeric(cell) else Kind.WORD


class _Shape:
    """Which columns hold numbers and which hold dates, judged from a sample of rows."""

    def __init__(self, rows: np.ndarray) -> None:
        self.typed: dict[int, Kind] = {}
        for at, column in enumerate(rows[len(rows) // 3 :, :_PROBED_COLUMNS].T):
            kinds = Counter[Kind](kind for kind in map(kind_of, column) if kind is not Kind.BLANK)
            if kinds and 2 * kinds[Kind.WORD] <= kinds.total():
                self.typed[at] = max((Kind.NUMBER, Kind.DATE), key=kinds.__getitem__)
        self.untyped = set(range(min(rows.shape[1], _PROBED_COLUMNS))) - self.typed.keys()

    def compare(self, row: np.ndarray) -> tuple[int, int]:
        """How many cells of a row are of their column's kind, and how many are of another."""
        found = [(kind_of(row[at]), kind) for at, kind in self.typed.items()]
        same = sum(kind is expected for kind, expected in found)
        return same, sum(kind is not Kind.BLANK for kind, _ in found) - same

    def fits(self, row: np.ndarray) -> bool:
        same, other = self.compare(row)
        return same > 0 and other == 0

    def dates(self, row: np.ndarray) -> list[bool]:
        return [looks_like_date(row[at]) for at, kind in self.typed.items() if kind is Kind.DATE]


def find_table(grid: Grid, notes: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The data rows and columns under the grid's own labels, and a name for each column."""
    filled = (grid.cells != "").to_numpy(bool)
    cells = grid.cells.loc[filled.any(axis=1), filled.any(axis=0)]
    if cells.empty:
        raise ValueError("The file is empty. Export the table again.")
    head = cells.head(_HEAD_ROWS).to_numpy()
    shape = _Shape(head)
    top, start = _find_header(head, shape)
    if top:
        notes.append(f"Skipped {_rows(top)} above the table, starting with {_text(head[0])!r}.")
    if start == top:
        notes.append("The file has no header, so its columns are named column_1, column_2, ...")
    elif start > top + 1:
        notes.append(f"Skipped {_rows(start - top - 1)} of units or labels under the header.")
    header = cells.iloc[top] if start > top else pd.Series("", cells.columns)
    body = cells.iloc[start:]

    if footer := _count_footer(body, shape):
        first = _text(body.iloc[-footer].to_numpy())
        notes.append(f"Dropped {_rows(footer)} of totals or footer, starting with {first!r}.")
        body = body.iloc[:-footer]
    elif grid.cut_short:
        raise ValueError(
            f"The file ends in the middle of row {cells.index[-1]}, so it was probably cut short. "
            "Export it again, or delete that row."
        )
    suspects = body[body.iloc[:, -1] == header.iloc[-1]]
    repeats = suspects.index[(suspects.to_numpy() == header.to_numpy()).all(axis=1)]
    if len(repeats) and shape.typed:
        notes.append(f"Dropped {_rows(len(repeats))} repeating the header.")
        body = body.drop(repeats)
    if body.empty:
        raise ValueError("The file has a header but no rows of data. Export the table again.")

    body = body.loc[:, [bool(name) or (body[at] != "").any() for at, name in header.items()]]
    width = grid.widths.get(cells.index[top])
    if width and start > top and body.columns[-1] >= width:
        row = (body.loc[:, width:] != "").any(axis=1).idxmax()
        raise ValueError(
            f"Row {row} has more fields than the header's {width}. Name every column, and put "
            "quotes around values that hold the separator."
        )
    return body, _unique_names(header[body.columns].tolist(), notes)


def _find_header(rows: np.ndarray, shape: _Shape) -> tuple[int, int]:
    """The positions of the header and the first data row. They are equal with no header."""
    filled = rows != ""
    usual = np.median(filled.sum(axis=1))
    # The corner cell above an index column is often empty.
    wide = np.flatnonzero(
        2 * (filled.sum(axis=1) + ~filled[:, filled.any(axis=0).argmax()]) > usual
    )
    fits = [shape.fits(row) for row in rows]
    data = next((at for at in range(len(rows)) if all(fits[at : at + 3])), 0)
    used = filled[data:].any(axis=0)
    words = {at: set(rows[data:, at]) - {""} for at in shape.untyped}

    def is_labels(row: np.ndarray) -> bool:
        """Words where values belong, and no date or id to mark a row of data with bad cells."""
        same, other = shape.compare(row)
        is_record = any(shape.dates(row)) or any(row[at] in ids for at, ids in words.items())
        return other > same and not is_record

    if labels := [int(at) for at in wide if at < data and is_labels(rows[at])]:
        best = max(labels, key=lambda at: (len(set(rows[at, used]) - {""}), at))
        top = next(at for at in labels if (rows[at] == rows[best]).all())
        start = top + 1
        while start < data and (is_labels(rows[start]) or _is_dashes(rows[start])):
            start += 1
        return top, start
    top = int(wide[0])
    is_data = fits[top] and all(shape.dates(rows[top])) and not _counts_up(rows[top])
    return top, top + (not is_data)


def _is_dashes(row: np.ndarray) -> bool:
    return not "".join(row).strip("-=")


def _counts_up(row: np.ndarray) -> bool:
    """Whether a row names its columns by years or positions: 2019, 2020, 2021."""
    numbers = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 5]
    enough = len(numbers) > 2 or (len(numbers) == 2 and numbers[0] > 1800)
    return enough and bool((np.diff(numbers) == 1).all())


def _count_footer(body: pd.DataFrame, shape: _Shape) -> int:
    rows = body.tail(_FOOT_ROWS).to_numpy()
    count = 0
    for row in rows[:0:-1]:
        at = int((row != "").argmax())
        label, dates = row[at], shape.dates(row)
        if any(dates) or kind_of(label) is not Kind.WORD or not re.search(r"[^\W\d]{2}|`", label):
            break
        misplaced = at in shape.typed or bool(dates)
        total = _TOTAL.match(label) if misplaced else _TOTAL.fullmatch(label.rstrip(":"))
        is_total = shape.typed and total and (body.iloc[:, at] == label).sum() == 1
        is_remark = misplaced and (not shape.compare(row)[0] or label.endswith(":"))
        if not (is_total or is_remark or label == "```"):
            break
        count += 1
    return count


def _unique_names(header: list[str], notes: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = base = " ".join(cell.split()) or f"column_{position}"
        copy = 1
        while name in names:
            copy += 1
            name = f"{base}_{copy}"
        if copy > 1:
            notes.append(f"The header repeats {base!r}; column {position} is named {name!r}.")
        names[name] = None
    return list(names)


def _rows(count: int) -> str:
    return f"{count} row{'s' * (count != 1)}"


def _text(row: np.ndarray) -> str:
    return " ".join(filter(None, row))[:60]

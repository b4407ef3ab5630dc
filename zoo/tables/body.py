"""Cut the table out of a grid: name its columns, and leave out what is plainly not data."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from zoo.tables.grid import Grid
from zoo.tables.headers import Top, joined_names
from zoo.tables.kinds import ColumnKinds, Kind, kind_of
from zoo.tables.numerals import find_numerals

_FOOTER_ROWS = 30
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|sum|summe|gesamt|insgesamt|average|mean)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class Body:
    cells: pd.DataFrame  # under the grid's own row numbers and column positions
    names: list[str]
    levels: np.ndarray | None  # the rows of a header with two levels


def find_body(grid: Grid, header_rows: list[int], notes: list[str]) -> Body:
    """`header_rows` has the numbers that the user gave, if any."""
    cells = _without_blanks(grid.cells.loc[min(header_rows, default=1) :])
    kinds = ColumnKinds(cells)
    cells = _without_comments(cells, kinds, header_rows, notes)
    top = Top(cells, grid, kinds)
    header = top.given_header(header_rows) if header_rows else top.find_header()

    if above := min(header.rows, default=header.start):
        notes.append(f"Skipped {_rows(above)} above the table, from {_text(top.rows[0])!r} on.")
    if header.rows and (under := header.start - header.rows[-1] - 1):
        first = _text(top.rows[header.rows[-1] + 1])
        notes.append(f"Skipped {_rows(under)} of units or codes under the header: {first!r}.")
    body = _without_footer(cells.iloc[header.start :], kinds, grid, notes)
    if header.rows and kinds.typed:
        body = _without_copies(body, top.rows[header.rows[0] : header.start], notes)
    if body.empty:
        raise ValueError("The file has a header but no rows of data. Export the table again.")

    if header.rows:
        names = joined_names(top.rows[header.rows])
        names[0] = names[0].removeprefix("# ")
        _check_width(body, max(top.widths[at] for at in header.rows))
    else:
        names = _names_in_comments(grid, body.shape[1], notes)
    used = [bool(name) or (body[at] != "").any() for at, name in zip(body, names, strict=True)]
    names = [name for name, is_used in zip(names, used, strict=True) if is_used]
    levels = top.rows[header.rows][:, used] if header.levels else None
    return Body(body.loc[:, used], _unique_names(names, notes), levels)


def _without_blanks(cells: pd.DataFrame) -> pd.DataFrame:
    if len(cells) and (cells.iloc[0] != "").all() and (cells.iloc[:, 0] != "").all():
        return cells
    filled = (cells != "").to_numpy(bool)
    if not filled.any():
        raise ValueError("The file is empty, or ends above its header. Export the table again.")
    rows = filled.any(axis=1)
    cells = cells.loc[:, filled.any(axis=0)]
    return cells if rows.all() else cells[rows]


def _without_comments(
    cells: pd.DataFrame, kinds: ColumnKinds, header_rows: list[int], notes: list[str]
) -> pd.DataFrame:
    """Drop rows that start with "# " where a date or a number belongs, or hold nothing else."""
    marked = cells.iloc[:, 0].str.startswith("# ").to_numpy(bool)
    if not marked[1:].any():
        return cells
    marked = marked & ~cells.index.isin([cells.index[0], *header_rows])
    if 0 not in kinds.typed:
        alone = (cells.iloc[:, 1:] == "").all(axis=1).to_numpy()
        marked &= alone & bool(kinds.typed)
    if marked.any():
        notes.append(f"Skipped {_rows(marked.sum())} of comments within the table.")
    return cells[~marked]


def _without_footer(
    body: pd.DataFrame, kinds: ColumnKinds, grid: Grid, notes: list[str]
) -> pd.DataFrame:
    end = len(body)
    while end > max(len(body) - _FOOTER_ROWS, 1) and _ends_in_footer(body.iloc[:end], kinds):
        end -= 1
    if end < len(body):
        first = _text(body.iloc[end].to_numpy())
        notes.append(f"Dropped {_rows(len(body) - end)} of totals or footer, from {first!r} on.")
    elif grid.cut_short and end and body.index[-1] == grid.cells.index[-1]:
        raise ValueError(
            f"The file ends in the middle of row {body.index[-1]}, so it was probably cut short. "
            "Export it again, or delete that row."
        )
    return body.iloc[:end]


def _ends_in_footer(body: pd.DataFrame, kinds: ColumnKinds) -> bool:
    """A row as wide as the data is a footer only if it says so: as a total, or with a colon."""
    row = body.iloc[-1].to_numpy()
    filled = np.flatnonzero(row != "")
    label = row[filled[0]]
    if label == "```":
        return True
    if (
        kinds.has_date(row)
        or kind_of(label) is not Kind.WORD
        or not re.search(r"[^\W\d]{2}", label)
    ):
        return False
    misplaced = filled[0] in kinds.typed or bool(kinds.dates)
    if _TOTAL.match(label) and not kinds.clashing(row)[1:]:
        has_text = any(row[at] for at in kinds.text if at != filled[0])
        is_alone = (body.iloc[:, filled[0]] == label).sum() == 1
        if is_alone and not has_text and misplaced and len(row) > 1:
            return True
        if is_alone and any(_ends_in_sum(body.iloc[:, at]) for at in kinds.numbers[:1]):
            return True
    narrow = 2 * len(filled) <= len(row) and not kinds.agreeing(row)
    return misplaced and (narrow or label.endswith(":"))


def _ends_in_sum(cells: pd.Series) -> bool:
    numerals = find_numerals(cells)
    if numerals is None:
        return False
    readings = [numerals.values(mark) for mark in numerals.marks or (".",)]
    return any(np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3) for values in readings)


def _without_copies(body: pd.DataFrame, header: np.ndarray, notes: list[str]) -> pd.DataFrame:
    """Drop the rows of the header where they come again, as in files that were appended."""
    starts_alike = np.logical_or.reduce([body.iloc[:, 0] == cell for cell in header[:, 0]])
    if not starts_alike.any():
        return body
    suspects = body[starts_alike]
    copies = suspects.index[(suspects.to_numpy()[:, None] == header).all(axis=2).any(axis=1)]
    if not len(copies):
        return body
    notes.append(f"Dropped {_rows(len(copies))} repeating the header.")
    return body.drop(copies)


def _check_width(body: pd.DataFrame, width: int) -> None:
    beyond = (body.loc[:, width:] != "").any(axis=1) if 0 < width <= body.columns[-1] else None
    if beyond is not None and beyond.any():
        raise ValueError(
            f"Row {beyond.idxmax()} has more fields than the header's {width}. Name every column, "
            "and put quotes around values that hold the separator. If the header is another row, "
            "give its number with header= (--header)."
        )


def _names_in_comments(grid: Grid, width: int, notes: list[str]) -> list[str]:
    """The last comments may name the columns, perhaps with a line of units under the names."""
    names = []
    for fields in reversed(grid.comments[-2:]):
        if len(fields) != width:
            break
        names = [name.strip() for name in fields]
    if names:
        notes.append(f"The names of the columns come from a comment: {', '.join(names)}.")
        return names
    notes.append("The file has no header, so its columns are named column_1, column_2, ...")
    return [""] * width


def _unique_names(header: list[str], notes: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        base = cell or f"column_{position}"
        name, copy = base, 1
        while name in names:
            copy += 1
            name = f"{base}_{copy}"
        if copy > 1:
            notes.append(f"The header repeats {base!r}; column {position} is named {name!r}.")
        names[name] = None
    return list(names)


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count} rows"


def _text(row: np.ndarray) -> str:
    return " ".join(filter(None, row))[:60]

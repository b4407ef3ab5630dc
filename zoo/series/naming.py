"""Match the names that a user gives to a table's columns."""

from collections.abc import Hashable, Iterable
from typing import TypeAlias

import pandas as pd

from zoo.text.folding import fold_name

Names: TypeAlias = Hashable | Iterable[Hashable] | None

_MOST_LISTED = 20
_ROWS_NEAR_THE_HEADER = 10


def as_names(names: Names) -> list[str]:
    if names is None:
        return []
    if isinstance(names, Iterable) and not isinstance(names, str):
        return [str(name) for name in names]
    return [str(names)]


def match_names(frame: pd.DataFrame, names: Names, argument: str) -> tuple[str, ...]:
    """The columns that `names` mean: exact matches, else those equal but for case and spaces."""
    matched = []
    for name in as_names(names):
        close = [name] if name in frame else [c for c in frame if fold_name(c) == fold_name(name)]
        if len(close) != 1:
            in_a_row = name in frame.head(_ROWS_NEAR_THE_HEADER).astype(str).to_numpy()
            hint = " If the header is another row, name it with header= (--header)."
            raise ValueError(
                f"{argument}= (--{argument}) names {name!r}, which is not a column. "
                f"Choose from {listed(close or frame.columns)}.{hint if in_a_row else ''}"
            )
        matched += close
    return tuple(dict.fromkeys(matched))


def listed(names: Iterable[str]) -> str:
    quoted = [repr(name) for name in names]
    more = f" and {len(quoted) - _MOST_LISTED} more" if len(quoted) > _MOST_LISTED else ""
    return ", ".join(quoted[:_MOST_LISTED]) + more


def undecided(what: str, argument: str, candidates: Iterable[str]) -> ValueError:
    return ValueError(
        f"The {what} is not evident. Name it with {argument}= (--{argument}); "
        f"the candidates are {listed(candidates)}."
    )


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def cell_of(flags: pd.Series) -> str:
    """The first flagged cell of a column, by the row number that its index holds."""
    return f"Column {flags.name!r}, {flags.index.name} {flags.idxmax()},"

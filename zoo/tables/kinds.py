"""The kind of value that each column of a grid holds, and whether a row agrees with them."""

from collections import Counter
from enum import Enum, auto

import numpy as np
import pandas as pd

from zoo.tables.dates import looks_like_date
from zoo.tables.numerals import MISSING, looks_numeric

_SAMPLE_ROWS, _SAMPLE_COLUMNS = 80, 40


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


class ColumnKinds:
    """Which columns hold numbers and which hold dates, judged from rows well below the top."""

    def __init__(self, cells: pd.DataFrame) -> None:
        lower = cells.iloc[len(cells) // 3 :, :_SAMPLE_COLUMNS]
        middle = max((len(lower) - _SAMPLE_ROWS) // 2, 0)
        sample = lower.iloc[middle : middle + _SAMPLE_ROWS].to_numpy()
        self.typed: dict[int, Kind] = {}
        self.text: list[int] = []
        for at, column in enumerate(sample.T):
            kinds = Counter[Kind](kind for kind in map(kind_of, column) if kind is not Kind.BLANK)
            if 2 * kinds[Kind.WORD] > kinds.total():
                self.text.append(at)
            elif kinds:
                self.typed[at] = max((Kind.NUMBER, Kind.DATE), key=kinds.__getitem__)
        self.dates = [at for at, kind in self.typed.items() if kind is Kind.DATE]
        self.numbers = [at for at, kind in self.typed.items() if kind is Kind.NUMBER]

    def agreeing(self, row: np.ndarray) -> list[int]:
        """The columns in which the row has the number or date that belongs there."""
        return [at for at, kind in self.typed.items() if kind_of(row[at]) is kind]

    def clashing(self, row: np.ndarray) -> list[int]:
        """The columns of numbers or dates in which the row has something else."""
        return [at for at, kind in self.typed.items() if kind_of(row[at]) not in (kind, Kind.BLANK)]

    def has_date(self, row: np.ndarray) -> bool:
        return any(looks_like_date(row[at]) for at in self.dates)

    def is_record(self, row: np.ndarray) -> bool:
        return bool(self.agreeing(row)) and not self.clashing(row)

    def is_labels(self, row: np.ndarray) -> bool:
        """Whether a row mostly has words where values belong, and no date."""
        return len(self.clashing(row)) > len(self.agreeing(row)) and not self.has_date(row)

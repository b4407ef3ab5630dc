"""What `read_table` leaves in a frame's `attrs` besides notes, in forms that JSON can hold."""

import numbers
from collections.abc import Iterable

import numpy as np
import pandas as pd

Code = str | float
Codes = Code | Iterable[Code] | None

ALL_REAL = "none"  # as a missing-value code, it says that no further value is one


def as_codes(missing: Codes) -> list[str]:
    """The codes of a `missing=` argument, as text."""
    if missing is None:
        return []
    codes = list(missing) if pd.api.types.is_list_like(missing) else [missing]  # type: ignore[arg-type]
    for code in codes:
        if isinstance(code, bool) or not isinstance(code, str | numbers.Real):
            raise ValueError(f"missing= (--missing) takes numbers or texts, not {code!r}.")
    return [str(code).strip() for code in codes]


def numeric_codes(codes: Iterable[str]) -> np.ndarray:
    values = pd.to_numeric(pd.Series([code.replace(",", ".") for code in codes]), errors="coerce")
    return values.dropna().to_numpy(float)


def pack_rows(numbers: pd.Index) -> list[list[int]]:
    """Row numbers as runs of [step, count]. pandas copies `attrs` often, so they must be small."""
    if isinstance(numbers, pd.RangeIndex):
        return [[numbers.start, 1], [numbers.step, len(numbers) - 1]]
    steps = np.diff(numbers, prepend=0)
    starts = np.flatnonzero(np.diff(steps, prepend=steps[0] + 1))
    return np.column_stack([steps[starts], np.diff(starts, append=len(steps))]).tolist()


def row_numbers(frame: pd.DataFrame) -> pd.Index:
    """The number by which a message names each row, under a name that says how they count.

    For a frame from `read_table`, filtered or not, that is the row which the user sees in the file.
    """
    index = frame.index
    if "rows" in frame.attrs and index.dtype.kind == "i" and index.name is None and len(index):
        steps, counts = np.transpose(frame.attrs["rows"])
        if index.min() >= 0 and index.max() < counts.sum():
            return pd.Index(np.repeat(steps, counts).cumsum()[index], name="row")
    return pd.RangeIndex(1, len(frame) + 1, name="data row")

"""Columns that can hold only whole numbers: counts, and switches of 0 and 1."""

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionDtype

from zoo._types import Array


def whole_range(dtype: np.dtype | ExtensionDtype, values: Array) -> tuple[int, int] | None:
    """The least and the most that a column of this type and these values may be filled with. None
    if it takes fractions."""
    if dtype.kind == "b" or np.array_equal(np.unique(values[~np.isnan(values)]), [0, 1]):
        return 0, 1
    if dtype.kind in "iu":
        limits = np.iinfo(f"{dtype.kind}{dtype.itemsize}")  # type: ignore[union-attr]
        return limits.min, limits.max
    return None


def with_fills(column: pd.Series, numbers: Array, is_gap: Array) -> pd.Series:
    """The column with `numbers` in its gaps, and of its own type unless that is text."""
    if column.dtype.kind not in "fiub":
        return pd.Series(numbers, column.index)
    filled = column.copy()
    filled[is_gap] = pd.Series(numbers[is_gap]).astype(column.dtype).array
    return filled

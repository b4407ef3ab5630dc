"""Check a user's series, and hold them in one array."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from zoo._types import Array
from zoo.training.buckets import Ragged

MAX_STEPS = 1_000_000
_SHAPES = "(n, steps, features), (n, steps), or a list of (steps, features) arrays"


def as_series(X: Any) -> Ragged:
    """(n, steps), (n, steps, features) or a list of series, checked, in float64."""
    if hasattr(X, "toarray") or isinstance(X, str | dict) or not np.iterable(X):
        raise TypeError(f"Expected X to be {_SHAPES}, and not sparse; received {type(X).__name__}.")
    X = X.to_numpy(float, na_value=np.nan) if isinstance(X, pd.DataFrame) else _unmasked(X)
    if isinstance(X, list | tuple) and X and isinstance(X[0], pd.DataFrame):
        X = by_name(X, list(map(str, X[0])))
    if isinstance(X, np.ndarray) and X.ndim == 2:
        X = check_array(X, ensure_all_finite="allow-nan")
    series = [_checked(one, row) for row, one in enumerate(X)]
    if not series:
        raise ValueError("X has 0 samples. Pass at least one series.")
    for row, one in enumerate(series):
        if one.shape[1] != series[0].shape[1]:
            raise ValueError(
                f"X[{row}] has {one.shape[1]} features, and X[0] has {series[0].shape[1]}. Give "
                "each series as (steps, features)."
            )
    return Ragged.of(series)


def by_name(series: Iterable[ArrayLike], names: Sequence[str]) -> list[ArrayLike]:
    """Put the columns of each frame among these series in one order."""
    ordered = list(series)
    for row, one in enumerate(ordered):
        if isinstance(one, pd.DataFrame) and (found := list(map(str, one))) != list(names):
            if sorted(found) != sorted(names):
                raise ValueError(f"Expected the columns {list(names)}; X[{row}] has {found}.")
            ordered[row] = one.rename(columns=str)[list(names)]
    return ordered


def _checked(series: ArrayLike, row: int) -> Array:
    """One series as (steps, features)."""
    x = np.asarray(_unmasked(series))
    if x.dtype.kind == "c":
        raise ValueError("Complex data not supported. Give real and imaginary features.")
    if x.ndim not in (1, 2) or x.dtype.kind in "SUMm":
        raise ValueError(
            f"Expected X to be {_SHAPES}; X[{row}] holds {x.dtype.name} of shape {x.shape}. "
            "Reshape your data, and put a single series in a list. Texts need a model fitted on "
            "texts."
        )
    x = (x[:, None] if x.ndim == 1 else x).astype(float, copy=False)
    if not x.size or len(x) > MAX_STEPS:
        raise ValueError(f"X[{row}] has shape {x.shape}. Expected 1 to {MAX_STEPS:,} steps.")
    if np.isinf(x).any():
        raise ValueError(f"X[{row}] holds infinity. Use NaN for a missing value.")
    return x


def _unmasked(x: Any) -> Any:
    return np.ma.filled(x.astype(float), np.nan) if np.ma.isMaskedArray(x) else x

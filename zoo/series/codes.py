"""Find a number that stands for "no value", such as -999, among measurements."""

import re

import numpy as np
import pandas as pd

from zoo._types import Array

_LONG_NINES = r"9{3,}(?:\.9+|\.25)?|99\.99+"  # -999.25 is the code in well logs
_SHORT_NINES = r"99(?:\.9)?|9\.99+"
_TYPE_LIMITS = (32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1)
_FILL_VALUE = 1e20  # and beyond: 1e20, 9.97e36 and 3.4e38 fill the gaps in scientific formats
_LEAST_REPEATS = 3
_LEAST_VARIETY = 5  # distinct other values, without which there is no "rest" to be far from
_SPARSE = 0.2  # with this share of zeros, a large round value is a bulk order


def suspected_code(values: Array, series: Array) -> float | None:
    """A round value that repeats exactly, far outside the rest of the series that hold it."""
    groups = pd.Series(values).groupby(series)
    extremes = np.stack([groups.min().to_numpy(), groups.max().to_numpy()])
    candidates = [value for value in pd.unique(extremes.ravel()) if _is_round(value)]
    classics = [value for value in candidates if _is_classic(value)]
    for value in candidates:
        holds = (extremes == value).any(axis=0)
        pooled = values[holds[series]]
        count = int((pooled == value).sum())
        rest = pooled[~np.isin(pooled, [value, *classics]) & ~np.isnan(pooled)]
        if len(rest) and _stands_apart(value, count, rest):
            return float(value)
    return None


def _digits(value: float) -> str:
    return f"{abs(value):.7g}"  # float32 holds no more


def _is_classic(value: float) -> bool:
    is_nines = re.fullmatch(_LONG_NINES, _digits(value)) is not None
    return is_nines or abs(value) in _TYPE_LIMITS or abs(value) >= _FILL_VALUE


def _is_round(value: float) -> bool:
    """Zero is never a suspect, nor is a small positive number: shops close and meters saturate."""
    if np.isnan(value) or value == 0:
        return False
    if _is_classic(value) or re.fullmatch(rf"{_SHORT_NINES}|(\d)\1\1+", _digits(value)):
        return True
    one_digit = value % 1 == 0 and len(str(int(abs(value))).rstrip("0")) == 1
    return one_digit and (value < 0 or value >= 1000)


def _stands_apart(value: float, count: int, rest: Array) -> bool:
    """The less a value looks like a code, the further out it must lie, in ranges of the rest."""
    low, high = rest.min(), rest.max()
    gap = max(low - value, value - high)
    spread = high - low
    classic = _is_classic(value)
    impossible = value <= -99 and low >= 0  # a negative among amounts
    if gap <= 0:
        return False
    if value < 0 and classic:
        return impossible or gap > spread / 2
    if count < (2 if classic else _LEAST_REPEATS):
        return False
    if impossible:
        return True
    if len(pd.unique(rest)) < _LEAST_VARIETY:
        return False
    if value < 0:
        return gap > (spread if low >= 0 or value == -99 else 3 * spread)
    sparse = np.mean(rest == 0) > _SPARSE
    if classic:
        return gap > (10 * spread if sparse else 1.5 * spread)
    if sparse:
        return False
    return gap > (5 * spread if _digits(value).startswith("99") else 20 * spread)

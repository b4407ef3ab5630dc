"""A column's cells as numbers, or as one-hot categories."""

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype

from zoo.series.columns import looks_numeric

MAX_CATEGORIES = 32
UNMARKED = ""  # the category of an empty cell, in a column that only ever holds one mark
_NO, _YES = (UNMARKED, "0", "no", "n", "false"), ("1", "yes", "y", "true", "x")


def categories_of(column: pd.Series) -> list[str] | None:
    """The categories of a covariate, each in its commonest spelling. None for measurements."""
    if column.nunique() == 1 and column.hasnans:  # such as 1 or x in a promotion's weeks
        mark = _labels(column.dropna().unique())[0]
        if _plain(mark) not in _NO and (mark == "1" or _is_categorical(column) or mark == "True"):
            return [UNMARKED, mark]
    if not _is_categorical(column):
        return None
    counts = column.value_counts()
    counts = counts[counts > 0]
    ranked = sorted(zip(-counts.to_numpy(), _labels(counts.index), strict=True))
    usual = {_plain(label): label for _, label in reversed(ranked)}
    return sorted([label for _, label in ranked if usual[_plain(label)] == label][:MAX_CATEGORIES])


def one_hot(column: pd.Series, labels: list[str]) -> tuple[np.ndarray, list[str]]:
    """A row for each cell, NaN if it is empty; and the values that are in no category."""
    answers = _yes_and_no(labels)
    blank = np.eye(2)[0] if UNMARKED in labels and answers else np.full(len(labels), np.nan)
    places = answers | {_plain(label): place for place, label in enumerate(labels)}
    exact = {label: place for place, label in enumerate(labels)}
    codes, distinct = pd.factorize(column)
    texts = _labels(distinct)
    found = np.array([exact.get(text, places.get(_plain(text), -1)) for text in texts], int)
    if answers and (found < 0).any():
        raise ValueError(
            f"Column {column.name!r} holds {texts[found.argmin()]!r}, and the model knows it only "
            "as a yes or no. Write one of those, or fit again."
        )
    rows = np.vstack([found[:, None] == np.arange(len(labels)), blank])
    return rows[codes], texts[found < 0].tolist()


def _yes_and_no(labels: list[str]) -> dict[str, int]:
    """If one of two categories means no, the place of each way to write yes or no."""
    no = [place for place, label in enumerate(labels) if _plain(label) in _NO]
    if (
        len(labels) != 2
        or len(no) != 1
        or not (UNMARKED in labels or _plain(labels[1 - no[0]]) in _YES)
    ):
        return {}
    return dict.fromkeys(_NO, no[0]) | dict.fromkeys(_YES, 1 - no[0])


def _plain(label: str) -> str:
    return " ".join(label.casefold().split())


def _labels(values: pd.Index) -> np.ndarray:
    """Categories as text. An empty cell makes floats of a column of codes, so 1.0 is "1"."""
    text = [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in values]
    return np.array(text, object)


def _is_categorical(column: pd.Series) -> bool:
    """Text is categorical, unless it is a column of measurements with a stray bad cell."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if is_numeric_dtype(column) or column.dtype.kind in "mM":
        return False
    distinct = pd.Series(column.dropna().unique())
    if infer_dtype(distinct) in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
        return False
    numeric = looks_numeric(distinct)
    fractions = distinct[numeric].astype(str).str.contains(r"\d[.,]\d").any()
    return not (0.5 if fractions else 0.8) <= numeric.mean() < 1


def as_numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "mMc":
        raise ValueError(f"Column {column.name!r} holds {column.dtype}; convert it to numbers.")
    numbers = column
    if not is_numeric_dtype(column):
        column = column.astype(object).replace(r"^\s*$", np.nan, regex=True)
        numbers = pd.to_numeric(column, errors="coerce")
    values = numbers.to_numpy(np.float64, na_value=np.nan)
    if (bad := column.notna() & ~np.isfinite(values)).any():
        # One stray word leaves "1,200" as text too; the word is the cell to blame.
        if (words := bad & ~looks_numeric(column)).any():
            bad = words
        raise ValueError(
            f"{cell_of(bad.rename(column.name))} holds {str(column[bad].iloc[0])!r}, which is not "
            "a finite number. Correct it, or leave it empty if the value is missing."
        )
    return values


def cell_of(flags: pd.Series) -> str:
    return f"Column {flags.name!r}, data row {flags.idxmax() + 1},"

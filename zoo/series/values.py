"""A column's cells as numbers, or as one-hot categories."""

import shlex
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_bool_dtype, is_numeric_dtype

from zoo._types import Array
from zoo.series.frames import sample_of
from zoo.series.naming import cell_of
from zoo.tables.numerals import MISSING, find_numerals
from zoo.tables.numerals import looks_numeric as is_numeral
from zoo.tables.options import ALL_REAL, numeric_codes
from zoo.text.folding import fold, merge_spellings

MAX_CATEGORIES = 32
UNMARKED = ""  # the category of an empty cell, in a column that only ever holds one mark
_NO = (UNMARKED, "0", "no", "n", "false")
_YES = ("1", "yes", "y", "true", "x")
_NUMBER = r"[^\w]*\d[\d.,' ]*(?:[eE][-+]?\d+)?[KMB]?[^\w]*"
_CODE_PRECISION = 1e-7  # a code such as -999.9 may have passed through float32


def categories_of(column: pd.Series) -> list[str] | None:
    """The categories of a covariate, each in its commonest spelling. None for measurements."""
    if column.nunique() == 1 and column.hasnans:  # such as 1 or x in a promotion's weeks
        mark = _labels(column.dropna().unique())[0]
        if fold(mark) not in _NO and (mark == "1" or _is_categorical(column) or mark == "True"):
            return [UNMARKED, mark]
    if not _is_categorical(column):
        return None
    counts = column.value_counts()
    # In alphabetical order, so that the order of the rows breaks no tie.
    counts = counts.set_axis(_labels(counts.index)).sort_index()
    spellings = pd.Series(counts.index.repeat(counts))
    counts = merge_spellings(spellings, "category")[0].value_counts(sort=False)
    return sorted(counts.sort_values(ascending=False, kind="stable").index[:MAX_CATEGORIES])


def one_hot(
    column: pd.Series, labels: list[str], key: Callable[[str], str] = fold
) -> tuple[Array, list[str]]:
    """A row for each cell, NaN if it is empty; and the values that are in no category."""
    answers = _yes_and_no(labels)
    blank = np.eye(2)[0] if UNMARKED in labels and answers else np.full(len(labels), np.nan)
    places = answers | {key(label): place for place, label in enumerate(labels)}
    exact = {label: place for place, label in enumerate(labels)}
    codes, distinct = pd.factorize(column)
    texts = _labels(distinct)
    found = np.array([exact.get(text, places.get(key(text), -1)) for text in texts], int)
    if answers and (found < 0).any():
        raise ValueError(
            f"Column {column.name!r} holds {texts[found.argmin()]!r}, and the model knows it only "
            "as a yes or no. Write one of those, or fit again."
        )
    rows = np.vstack([found[:, None] == np.arange(len(labels)), blank])
    return rows[codes], texts[found < 0].tolist()


def _yes_and_no(labels: list[str]) -> dict[str, int]:
    """If one of two categories means no, the place of each way to write yes or no."""
    no = [place for place, label in enumerate(labels) if fold(label) in _NO]
    if len(labels) != 2 or len(no) != 1:
        return {}
    if UNMARKED not in labels and fold(labels[1 - no[0]]) not in _YES:
        return {}
    return dict.fromkeys(_NO, no[0]) | dict.fromkeys(_YES, 1 - no[0])


def _labels(values: pd.Index) -> Array:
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
    least_numeric = 0.5 if fractions else 0.8  # codes may mix digits and letters; prices do not
    return not least_numeric <= numeric.mean() < 1


def is_whole(column: pd.Series) -> bool:
    if not is_numeric_dtype(column) or is_bool_dtype(column):
        return False
    return column.notna().any() and bool((sample_of(column) % 1 == 0).all())


def looks_numeric(column: pd.Series) -> pd.Series:
    """Which cells are written as numbers, in any of the usual styles."""
    return column.astype(str).str.fullmatch(_NUMBER)


def without_codes(column: pd.Series, codes: Sequence[str]) -> pd.Series:
    """The column with the codes for "no value" emptied."""
    codes = [code for code in codes if code != ALL_REAL]
    if not codes or column.dtype.kind in "mMb":
        return column
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    coded = np.zeros(len(column), bool) if is_numeric_dtype(column) else column.isin(codes)
    for code in numeric_codes(codes):
        coded |= np.isclose(numbers, code, rtol=_CODE_PRECISION, atol=0)
    return column.mask(coded)


def as_numbers(column: pd.Series) -> Array:
    """The cells as float64. One that is no finite number is an error that names it."""
    if column.dtype.kind in "mMc":
        raise ValueError(f"Column {column.name!r} holds {column.dtype}; convert it to numbers.")
    numbers = column
    if not is_numeric_dtype(column):
        text = column.astype("str").str.strip()
        numerals = find_numerals(text.fillna(""), amounts=True)
        if numerals is not None and len(numerals.marks) < 2:
            mark = numerals.marks[0] if numerals.marks else "."
            column = pd.Series(numerals.values(mark), column.index, name=column.name)
        else:
            column = column.astype(object).mask(text.str.lower().isin(MISSING))
        numbers = pd.to_numeric(column, errors="coerce")
    values = numbers.to_numpy(np.float64, na_value=np.nan)
    if (bad := column.notna() & ~np.isfinite(values)).any():
        # One stray word leaves "1,200" as text too; the word is the cell to blame.
        suspects = column[bad].astype(str)
        cell = next((cell for cell in suspects if not is_numeral(cell)), suspects.iloc[0])
        raise ValueError(
            f"{cell_of(suspects == cell)} holds {cell!r}, which is not a finite number. "
            f"Correct it, or if it stands for no value pass missing={cell!r} "
            f"(--missing {shlex.quote(cell)})."
        )
    return values

"""Numbers as they are displayed: currency signs, thousands marks, K/M/B, accounting negatives."""

import re
import unicodedata
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Label = TypeVar("Label")
Result = TypeVar("Result")

_MARKERS = "na n/a n.a. #n/a <na> nan nat null none \\n . .. ... - -- \u2013 \u2014 ? $-"
_SPREADSHEET_ERRORS = "#div/0! #value! #ref! #num! #name? #null!"
MISSING = frozenset(["", *_MARKERS.split(), *_SPREADSHEET_ERRORS.split()])
MARK_NAMES = {".": "point", ",": "comma"}

_CURRENCY = r"(?:US|[RAC])?\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|zł|kr"
_SPACE = "[ \u00a0\u202f\u2009]"
_GAP = "[ \u00a0\u202f\u2009'\u2019]"
_UNDRESS = (
    (f"{_SPACE}*(?:{_CURRENCY}|%){_SPACE}*", ""),
    ("^[\u2212\u2013]", "-"),
    (r"^\((.+)\)$", r"-\1"),
    (r"^(.+)-$", r"-\1"),
    (r"^\+", ""),
    *(
        (rf"(\d){_SPACE}?(?:{suffix})$", rf"\1e{power}")
        for suffix, power in (("[kK]", 3), ("M", 6), ("B|bn", 9), ("T", 12))
    ),
)
_EXPONENT = r"(?:[eE][+-]?\d{1,3})?"
_SIZE = r"\d ?(?:[kKMBT]|[eE]\d+)$"  # 2B and 1E5 may as well be the names of a flat or a part
_EXACT_DIGITS = {"int64": 18, "float64": 15}
_ROUGH = re.compile(
    rf"(?:[-+(\u2212\u2013\s]|{_CURRENCY})*[.,]?\d(?:[\d.,]|{_GAP})*{_EXPONENT}"
    rf"(?:[-)%kKMBT\s]|bn|{_CURRENCY})*"
)


def _grammar(point: str, comma: str) -> str:
    """A number with this decimal mark, ungrouped or grouped the Western or the Indian way."""
    group = f"(?:[{comma}]|{_GAP})"
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    return rf"^-?(?:(?:{whole})(?:[{point}]\d*)?|[{point}]\d+){_EXPONENT}$"


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def looks_numeric(cell: str) -> bool:
    """Whether one cell has the rough shape of a number, whichever the decimal mark."""
    return _ROUGH.fullmatch(unicodedata.normalize("NFKC", cell)) is not None


@dataclass(frozen=True)
class Numerals:
    """A column of numbers without their dressing, before the decimal mark is known."""

    text: pa.ChunkedArray
    plain: np.ndarray | None = None  # the values, where they are written as a program writes them

    @cached_property
    def marks(self) -> tuple[str, ...]:
        """The decimal marks under which every cell is valid; none for whole numbers."""
        if self.plain is not None and self.plain.dtype.kind == "i":
            return ()
        if not _any(self.text, "[.,]"):
            return ()
        if self.plain is not None:
            return (".", ",") if _all(self.text, _GRAMMARS[","]) else (".",)
        return tuple(mark for mark, grammar in _GRAMMARS.items() if _all(self.text, grammar))

    def example(self) -> int:
        """The position of the first cell that depends on the decimal mark."""
        return pc.index(pc.match_substring_regex(self.text, "[.,]"), True).as_py()

    def values(self, decimal: str) -> np.ndarray:
        if self.plain is not None and (decimal == "." or not self.marks):
            return self.plain
        thousands = "," if decimal == "." else "."
        text = pc.replace_substring_regex(self.text, f"[{thousands}]|{_GAP}", "")
        text = pc.replace_substring(text, ",", ".")
        whole = not text.null_count and _all(text, rf"^-?\d{{1,{_EXACT_DIGITS['int64']}}}$")
        return pc.cast(text, pa.int64() if whole else pa.float64()).to_numpy()


def find_numerals(cells: pd.Series, amounts: bool = False) -> Numerals | None:
    """Strip the dressing off a column of numbers. None if any cell is something else.

    K, M and B are sizes if a fraction or a currency shows that the column holds amounts, or if
    the caller knows it and says so with `amounts`.
    """
    text = as_arrow(cells)
    first = first_present(cells)
    if first and not looks_numeric(first):
        return None
    if not first and cells.isin(["NA", "None"]).all():  # a series' name, as no number is near
        return None
    if (numerals := _plain(text)) is not None:
        return numerals
    text = present(text)
    if (numerals := _plain(text)) is not None:
        return numerals

    if _any(text, "[\uff10-\uff19]"):  # full-width digits
        text = pc.utf8_normalize(text, "NFKC")
    units = pc.struct_field(pc.extract_regex(text, f"(?P<unit>{_CURRENCY}|%)"), "unit")
    currencies = pc.count_distinct(units).as_py()
    amounts = amounts or currencies == 1 or _any(text, r"[.,]|[eE][-+]")
    if currencies > 1 or (not amounts and _any(text, _SIZE)):
        return None
    for pattern, replacement in _UNDRESS:
        text = pc.replace_substring_regex(text, pattern, replacement)
    if not any(_all(text, grammar) for grammar in _GRAMMARS.values()):
        return None
    if not _any(text, "[.,]") and _holds_codes(text):
        return None
    return Numerals(text)


def by_column(
    function: Callable[[pd.Series], Result], columns: dict[Label, pd.Series]
) -> dict[Label, Result]:
    """Apply a function to each column, on threads: Arrow's kernels release the interpreter."""
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return dict(zip(columns, pool.map(function, columns.values()), strict=True))


def as_arrow(cells: pd.Series) -> pa.ChunkedArray:
    text = pa.array(cells, pa.large_string())
    return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])


def first_present(cells: pd.Series) -> str:
    """The first cell that has a value, or "" if none has."""
    for chunk in as_arrow(cells).chunks:
        for part in (chunk[:1], chunk):
            if len(found := present(part).drop_null()):
                return found[0].as_py()
    return ""


def present(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells, with nulls for the usual ways of writing "no value"."""
    absent = pc.is_in(pc.ascii_lower(text), pa.array(list(MISSING)))
    return pc.if_else(absent, None, text)


def _plain(text: pa.ChunkedArray) -> Numerals | None:
    """The quick way for most columns: digits, with a minus or a point."""
    with suppress(pa.ArrowInvalid):
        if _is_whole(text):
            if not _holds_codes(text):
                return Numerals(text, pc.cast(text, pa.int64()).to_numpy())
        else:
            values = pc.cast(text, pa.float64()).to_numpy()
            if _any(text, r"\."):
                return Numerals(text, values)
    return None


def _is_whole(text: pa.ChunkedArray) -> bool:
    return all(
        pc.all(pc.ascii_is_decimal(pc.ascii_ltrim(chunk, "-")), min_count=0).as_py()
        for chunk in text.chunks
    )


def _holds_codes(text: pa.ChunkedArray) -> bool:
    """Leading zeros, or more digits than the type can hold, make a code of a whole number."""
    lengths = pc.binary_length(text)
    longest = _EXACT_DIGITS["float64" if text.null_count else "int64"]
    padded = pc.and_(pc.starts_with(text, "0"), pc.greater(lengths, 1))
    suspects = text.filter(pc.or_(padded, pc.greater(lengths, longest)))
    return _any(suspects, r"^\d+$")


def _all(text: pa.ChunkedArray, pattern: str) -> bool:
    return all(
        pc.all(pc.match_substring_regex(chunk, pattern), min_count=0).as_py()
        for chunk in text.chunks
    )


def _any(text: pa.ChunkedArray, pattern: str) -> bool:
    return any(
        pc.any(pc.match_substring_regex(chunk, pattern), min_count=0).as_py()
        for chunk in text.chunks
    )

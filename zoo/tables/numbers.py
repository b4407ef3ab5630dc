"""Numbers as they are displayed: currency signs, thousands marks, K/M/B, accounting negatives."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_MARKERS = "na n/a n.a. #n/a <na> nan nat null none \\n . .. ... - -- \u2013 \u2014 ? $-"
MISSING = frozenset(["", *_MARKERS.split()])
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
_PLAIN = rf"^-?(?:\d+\.?\d*|\.\d+){_EXPONENT}$"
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
    return _ROUGH.fullmatch(cell) is not None


def present(cells: pd.Series) -> pa.ChunkedArray:
    """The cells, with nulls for the usual ways of writing "no value"."""
    text = pa.chunked_array(pa.array(cells, pa.large_string()))
    absent = pc.is_in(pc.ascii_lower(text), pa.array(list(MISSING)))
    return pc.if_else(absent, None, text)


def _all(text: pa.ChunkedArray, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(text, pattern), min_count=0).as_py()


def _any(text: pa.ChunkedArray, pattern: str) -> bool:
    return pc.any(pc.match_substring_regex(text, pattern), min_count=0).as_py()


@dataclass(frozen=True)
class Numerals:
    """A column of bare numerals, and the decimal marks under which all of them are valid."""

    text: pa.ChunkedArray
    marks: tuple[str, ...]  # empty for whole numbers, which need no mark
    plain: bool

    def example(self) -> int:
        """The position of the first cell that depends on the decimal mark."""
        return pc.index(pc.match_substring_regex(self.text, "[.,]"), True).as_py()

    def values(self, decimal: str) -> np.ndarray:
        text = self.text
        if not self.plain or (self.marks and decimal == ","):
            thousands = "," if decimal == "." else "."
            text = pc.replace_substring_regex(text, f"[{thousands}]|{_GAP}", "")
            text = pc.replace_substring(text, ",", ".")
        whole = not text.null_count and _all(text, r"^-?\d{1,18}$")
        return pc.cast(text, pa.int64() if whole else pa.float64()).to_numpy()


def find_numerals(cells: pd.Series) -> Numerals | None:
    """Strip the dressing off a column of numbers. None if any cell is something else."""
    text = present(cells)
    sample = text.drop_null()[:5].to_pylist()
    if not all(map(looks_numeric, sample)):
        return None
    if not sample and cells.isin(["NA", "None"]).all():  # a series' name, as no number is near
        return None
    plain = _all(text, _PLAIN)
    if not plain:
        units = pc.extract_regex(text, f"(?P<unit>{_CURRENCY}|%)")
        if pc.count_distinct(pc.struct_field(units, "unit")).as_py() > 1:
            return None
        for pattern, replacement in _UNDRESS:
            text = pc.replace_substring_regex(text, pattern, replacement)
    marks = tuple(mark for mark, grammar in _GRAMMARS.items() if _all(text, grammar))
    if not marks:
        return None
    if _any(text, "[.,]"):
        return Numerals(text, marks, plain)
    # Leading zeros, or more digits than the type can hold, make a code.
    if _any(text, rf"^(?:0\d+|\d{{{16 if text.null_count else 19},}})$"):
        return None
    return Numerals(text, (), plain)

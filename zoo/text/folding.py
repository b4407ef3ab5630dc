"""The one fold: which spellings of a character, a name, an id or a label count as the same."""

import unicodedata
from collections.abc import Callable

import pandas as pd

_SAME = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u200b": " "}
_MOST_NOTES = 10


def fold_character(character: str, lower: bool = True) -> str:
    """One spelling for accents, widths, quotes, spaces and, with `lower`, letter case.

    Invisible formatting characters give "". Saved text models depend on these exact results.
    """
    if character.isspace():
        return " "
    folded = unicodedata.normalize("NFKD", _SAME.get(character, character))
    if unicodedata.category(folded[0]) == "Cf":
        return ""
    return folded.casefold() if lower else folded


def fold_case(text: str) -> str:
    """Lower case, with single spaces between words. Version-1 schemas match categories by it."""
    return " ".join(text.casefold().split())


def fold(text: str) -> str:
    """What an id, a category or a text is compared by: case, width and spacing do not count."""
    if not text.isascii():
        text = "".join(map(fold_character, text))
    return fold_case(text)


def fold_label(text: str) -> str:
    """`fold` for the label of a class, where a closing full stop does not count either."""
    return fold(text).rstrip(".")


def fold_name(text: str) -> str:
    """`fold` for the name of a column, where spaces do not count at all."""
    return fold(text).replace(" ", "")


def merge_spellings(
    values: pd.Series, noun: str, key: Callable[[str], str] = fold
) -> tuple[pd.Series, list[str]]:
    """Give the values that share a `key` their commonest spelling, and say which were changed.

    Of equally common spellings the first to appear wins. `noun` says what the values are.
    """
    counts = values.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    usual: dict[str, str] = {}
    changes = {}
    for spelling in counts.index[counts > 0]:
        if isinstance(spelling, str) and usual.setdefault(key(spelling), spelling) != spelling:
            changes[spelling] = usual[key(spelling)]
    if not changes:
        return values, []
    notes = [f"The {noun} {old!r} was read as {new!r}." for old, new in changes.items()]
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"So were {len(notes) - _MOST_NOTES:,} more spellings."]
    changed = values.isin(list(changes))
    return values.mask(changed, values.astype(object).map(changes)), notes

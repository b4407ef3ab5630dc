import pandas as pd
import pytest

from zoo.text import folding


@pytest.mark.parametrize(
    ("character", "lower", "kept"),
    [
        ("É", "e\u0301", "E\u0301"),
        ("ß", "ss", "ß"),
        ("\uff21", "a", "A"),
        ("\u2019", "'", "'"),
        ("\u00a0", " ", " "),
        ("\u200b", " ", " "),
        ("\u00ad", "", ""),
    ],
)
def test_characters(character, lower, kept):
    assert folding.fold_character(character) == lower
    assert folding.fold_character(character, lower=False) == kept


def test_what_each_fold_ignores():
    assert folding.fold(" Caf\u00e9\u00a0 NORD") == folding.fold("cafe\u0301 nord")
    assert folding.fold("cafe") != folding.fold("café")
    assert folding.fold("Spam.") != folding.fold_label("Spam.") == "spam"
    assert folding.fold_name("Adj Close") == "adjclose"


def test_the_commonest_spelling_wins_then_the_first():
    merged, notes = folding.merge_spellings(pd.Series(["a", "A", "A", "b ", "B", None]), "id")
    assert merged.tolist()[:5] == ["A", "A", "A", "b ", "b "]
    assert notes == ["The id 'a' was read as 'A'.", "The id 'B' was read as 'b '."]

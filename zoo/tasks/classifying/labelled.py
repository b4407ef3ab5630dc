"""Texts and their labels, from a table."""

import numpy as np
import pandas as pd

from zoo.series.columns import match_names
from zoo.text.folding import fold_label, merge_spellings


def labelled_texts(
    frame: pd.DataFrame, text: str, label: str
) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
    """The text column and the labels of the rows that have both, and notes on what was assumed.

    Labels that differ only in case, width, spacing or a full stop take their commonest spelling.
    """
    (text,) = match_names(frame, text, "text")
    (label,) = match_names(frame, label, "label")
    if text == label:
        raise ValueError("--text and --label name the same column. Name two.")
    notes = [f"Text: {text}. Label: {label}.", *frame.attrs.get("notes", ())]
    kept = frame[frame[text].notna() & frame[label].notna()]
    kept = kept[(kept[text] != text) | (kept[label] != label)]  # the header of an appended file
    if len(kept) < len(frame):
        notes.append(f"Left out {len(frame) - len(kept):,} rows that lack a text or a label.")
    if kept[label].str.fullmatch(r"-?\d+(\.0+)?").all():  # an empty cell made decimals of them
        kept = kept.assign(**{label: kept[label].str.replace(r"\.0+$", "", regex=True)})
    labels, changes = merge_spellings(kept[label], "label", key=fold_label)
    notes += changes
    kinds = labels.nunique()
    if kinds < 2 or 2 * kinds > len(kept):
        raise ValueError(
            f"Column {label!r} has {kinds:,} different labels in {len(kept):,} rows. Expected at "
            "least two labels, with a few rows each. Check --text and --label."
        )
    return kept[[text]], labels.to_numpy(object), notes

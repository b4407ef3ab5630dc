"""Text handling in plain TensorFlow ops, so that an export reads text just as training did."""

import functools
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

_SAME = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u200b": " "}
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_ALONE = rf"([{_UNSPACED}]|[^\pL\pM\pN\s])\pM*"


def as_texts(values: Any, name: str, longest: int) -> np.ndarray:
    """A checked array of strings, in which a missing text is empty."""
    if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
        raise ValueError(f"Expected {name} to be a list of texts. Put a single text in a list.")
    texts = np.array(values, object)
    texts = texts[:, 0] if texts.shape[1:] == (1,) else texts
    if texts.ndim != 1:
        raise ValueError(f"Expected one text a row in {name}, received shape {texts.shape}.")
    texts[pd.isna(texts)] = ""
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(f"Expected texts, but {name}[{row}] is of type {type(text).__name__}.")
        if len(text) > longest:
            raise ValueError(
                f"{name}[{row}] has {len(text):,} characters, over {longest:,}. Split it."
            )
    return texts


def sizes(texts: np.ndarray) -> np.ndarray:
    return np.fromiter(map(len, texts), "int64", len(texts))


def keys(strings: Any) -> Any:
    """A 62-bit fingerprint of each string, which TensorFlow promises never to change."""
    return tf.strings.to_hash_bucket_fast(strings, 2**62)


def lookup(values: Any, known: np.ndarray) -> Any:
    """The place, from 1, of each value in the sorted `known`, or 0. It needs no table resource."""
    table = tf.constant(np.append(known, np.iinfo(known.dtype).max), known.dtype)
    places = tf.reshape(tf.searchsorted(table, tf.reshape(values, [-1])), tf.shape(values))
    return tf.where(tf.gather(table, places) == values, places + 1, 0)


@functools.cache
def _changes(lower: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The code points that folding changes, and what they become, as ragged values and lengths."""
    codes, values, lengths = [], [-1], [1]
    for code in range(0x20000):
        old = chr(code)
        new = " " if old.isspace() else unicodedata.normalize("NFKD", _SAME.get(old, old))
        new = "" if unicodedata.category(new[0]) == "Cf" else new.casefold() if lower else new
        if new != old:
            codes.append(code)
            values += map(ord, new)
            lengths.append(len(new))
    return np.array(codes, "int32"), np.array(values, "int32"), np.cumsum([0, *lengths])


def fold(texts: Any, lower: bool) -> Any:
    """One spelling for accents, widths, quotes, spaces and, with `lower`, letter case."""
    changed, values, splits = _changes(lower)
    text_splits, codes = tf.raw_ops.UnicodeDecode(input=texts, input_encoding="UTF-8")
    table = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
    parts = tf.gather(table, lookup(codes, changed))
    return tf.raw_ops.UnicodeEncode(
        input_values=tf.where(
            parts.values < 0, tf.gather(codes, parts.value_rowids()), parts.values
        ),
        input_splits=tf.gather(parts.row_splits, text_splits),
        output_encoding="UTF-8",
    )


def split(texts: Any) -> tf.RaggedTensor:
    """Lower-case words. A sign, or a character of a script without spaces, is a word."""
    return tf.strings.split(tf.strings.regex_replace(fold(texts, lower=True), _ALONE, r" \0 "))

"""Text handling in plain TensorFlow ops, so that an export reads text just as training did."""

import functools
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from zoo._types import Array, Tensor

from .folding import fold_character

_FOLDED_CODES = 0x20000  # Unicode's first two planes. Saved models depend on this
_UNCHANGED = -1
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_ALONE = rf"([{_UNSPACED}]|[^\pL\pM\pN\s])\pM*"


def as_texts(values: Any, name: str, longest: int) -> Array:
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


def sizes(texts: Array) -> Array:
    return np.fromiter(map(len, texts), "int64", len(texts))


def keys(strings: Tensor) -> Tensor:
    """A 62-bit fingerprint of each string, which TensorFlow promises never to change."""
    return tf.strings.to_hash_bucket_fast(strings, 2**62)


def lookup(values: Tensor, known: Array) -> Tensor:
    """The place, from 1, of each value in the sorted `known`, or 0. It needs no table resource."""
    table = tf.constant(np.append(known, np.iinfo(known.dtype).max), known.dtype)
    places = tf.reshape(tf.searchsorted(table, tf.reshape(values, [-1])), tf.shape(values))
    return tf.where(tf.gather(table, places) == values, places + 1, 0)


@functools.cache
def _changes(lower: bool) -> tuple[Array, Array, Array]:
    """The code points that folding changes, and what they become, as ragged values and splits.

    The first row is `_UNCHANGED`, for all the others.
    """
    codes, values, splits = [], [_UNCHANGED], [0, 1]
    for code in range(_FOLDED_CODES):
        folded = fold_character(chr(code), lower)
        if folded != chr(code):
            codes.append(code)
            values += map(ord, folded)
            splits.append(len(values))
    return np.array(codes, "int32"), np.array(values, "int32"), np.array(splits, "int64")


def fold(texts: Tensor, lower: bool) -> Tensor:
    """`fold_character` of each character."""
    changed, values, splits = _changes(lower)
    text_splits, codes = tf.raw_ops.UnicodeDecode(input=texts, input_encoding="UTF-8")
    table = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
    parts = tf.gather(table, lookup(codes, changed))
    originals = tf.gather(codes, parts.value_rowids())
    return tf.raw_ops.UnicodeEncode(
        input_values=tf.where(parts.values == _UNCHANGED, originals, parts.values),
        input_splits=tf.gather(parts.row_splits, text_splits),
        output_encoding="UTF-8",
    )


def split(texts: Tensor) -> tf.RaggedTensor:
    """Lower-case words. A sign, or a character of a script without spaces, is a word."""
    return tf.strings.split(tf.strings.regex_replace(fold(texts, lower=True), _ALONE, r" \0 "))


def as_read(texts: Array) -> Array:
    """Each text as its words, joined by spaces. No model can tell apart texts that agree in it."""
    joined = tf.strings.reduce_join(split(tf.constant(texts, tf.string)), axis=1, separator=" ")
    return joined.numpy()

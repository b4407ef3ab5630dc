"""Reading texts. Words are kept as fingerprints: a guess can be tested against those."""

import collections
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from zoo._types import Array, Arrays, Tensor, Tensors
from zoo.text import words
from zoo.training.buckets import by_length

from ..ensemble import Reader, Traced, longest_read

MAX_CHARACTERS = 1_000_000
UNKNOWN = 1  # a word's id; 0 is padding
_TEXTS = tf.TensorSpec([None], tf.string, "x")
_LEARNED = ("words", "length", "longest")
_MOST_WORDS = 20_000
_STEM = 5  # letters
_CHARACTERS_A_BATCH = 1 << 16
_LEAST_CHARACTERS = 32  # that a text counts for in a batch


def as_texts(X: Any) -> Array:
    return words.as_texts(X, "X", MAX_CHARACTERS)


def commonest(keys: Array, counts: Array, most: int) -> Array:
    return np.sort(keys[np.argsort(-counts, kind="stable")[:most]])


def _fingerprints(texts: Tensor) -> Tensors:
    """The keys of the words, with each one's row. Then the same for each text's distinct terms:
    its words, the starts of its words, and its pairs of words."""
    tokens = words.split(texts)
    rows, single = tokens.value_rowids(), words.keys(tokens.values)
    stems = words.keys(tf.strings.substr(tokens.values, 0, _STEM, unit="UTF8_CHAR"))
    in_one_text = rows[:-1] == rows[1:]
    pairs = tf.bitwise.bitwise_xor(single[:-1] // 2, single[1:])[in_one_text]
    term_rows = tf.concat([rows, rows, rows[1:][in_one_text]], 0)
    terms = tf.concat([single, stems, pairs], 0)
    distinct, places = tf.unique(terms + term_rows)
    return {
        "words": single,
        "word_rows": rows,
        "terms": tf.math.unsorted_segment_max(terms, places, tf.size(distinct)),
        "term_rows": tf.math.unsorted_segment_max(term_rows, places, tf.size(distinct)),
    }


_FINGERPRINTS = Traced(_fingerprints, _TEXTS)  # nothing in it is learned, so all readers share it


class TextReader(Reader[Array]):
    spec = _TEXTS

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = {name: arrays[name] for name in _LEARNED}

    @classmethod
    def learn(cls, raw: Array, rng: np.random.Generator) -> "TextReader":
        """The words that occur twice or more. Each distinct run of characters is split once."""
        runs = collections.Counter(run for text in raw for run in text.split())
        found = _FINGERPRINTS(tf.constant(list(runs), tf.string))
        keys, places = np.unique(found["words"], return_inverse=True)
        if not len(keys):
            raise ValueError("Every text in X is empty. Pass texts with words in them.")
        repeats = np.fromiter(runs.values(), int)[found["word_rows"].numpy()]
        counts = np.bincount(places, repeats)
        known = commonest(keys[counts > 1], counts[counts > 1], _MOST_WORDS)
        length = counts.sum() / len(raw)
        sizes = words.sizes(raw)
        usual = length * np.quantile(sizes, 0.75) / sizes.mean()  # whatever the longest text has
        learned = (known, min(length, max(usual, 1)), longest_read(usual))
        return cls(dict(zip(_LEARNED, map(np.asarray, learned), strict=True)))

    def batches(self, raw: Array, rows: Array) -> Iterator[tuple[Array, Array]]:
        sizes = np.maximum(words.sizes(raw), _LEAST_CHARACTERS)
        for part in by_length(sizes, rows, _CHARACTERS_A_BATCH):
            yield part, raw[part]

    def example(self, rng: np.random.Generator, batch: int, steps: int) -> Array:
        pool = ["the", "not", "good", "Été", "!", "映画", "1", ""]
        return np.array([" ".join(rng.choice(pool, row * steps)) for row in range(batch)], object)

    def read(self, batch: Tensor) -> Tensors:
        found = _FINGERPRINTS(batch)
        ids = words.lookup(found["words"], self.arrays["words"]) + UNKNOWN
        count = tf.size(batch, tf.int64)
        by_text = tf.RaggedTensor.from_value_rowids(ids, found["word_rows"], count, validate=False)
        padded = by_text.to_tensor()[:, : int(self.arrays["longest"])]
        return found | {"sequence": tf.pad(padded, [(0, 0), (0, 1)])}  # never empty

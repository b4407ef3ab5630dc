"""Reading texts."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy import sparse
from sklearn.linear_model import Ridge

from zoo import layers
from zoo.text import words
from zoo.training.buckets import by_length

from .reader import Reader
from .training import Folds

MAX_CHARACTERS = 1_000_000
_MOST_WORDS, _MOST_TERMS, _MOST_WEIGHTS = 20_000, 400_000, 10_000_000
_STEM = 5  # letters
_UNKNOWN = 1  # a word's id; 0 is padding


def terms(tokens: tf.RaggedTensor) -> tuple[Any, Any]:
    """The rows and keys of each text's distinct words, pairs of words, and starts of words."""
    rows, single = tokens.value_rowids(), words.keys(tokens.values)
    stems = words.keys(tf.strings.substr(tokens.values, 0, _STEM, unit="UTF8_CHAR"))
    joined = rows[:-1] == rows[1:]
    pairs = tf.bitwise.bitwise_xor(single[:-1] // 2, single[1:])[joined]
    rows, found = tf.concat([rows, rows, rows[1:][joined]], 0), tf.concat([single, stems, pairs], 0)
    distinct, places = tf.unique(found + rows)
    return tuple(tf.math.unsorted_segment_max(x, places, tf.size(distinct)) for x in (rows, found))


def _commonest(keys: np.ndarray, most: int, fewest: int) -> np.ndarray:
    keys, counts = np.unique(keys, return_counts=True)
    return np.sort(keys[np.argsort(-counts, kind="stable")[: min(most, np.sum(counts >= fewest))]])


class Texts(Reader):
    """Words are kept as fingerprints, so a saved model holds none of the training text."""

    name, passes, fewest_steps, rate = "texts", 3, 150, 1e-2
    spec = tf.TensorSpec([None], tf.string, "x")

    @classmethod
    def learn(cls, raw: np.ndarray, rng: np.random.Generator) -> "Texts":
        reader = cls({})
        function = reader.traced(lambda x: words.keys(words.split(x).values))
        batches = reader.batches(raw, np.arange(len(raw)))
        keys = np.concatenate([function(tf.constant(batch)) for _, batch in batches])
        if not len(keys):
            raise ValueError("Every text in X is empty. Pass texts with words in them.")
        reader.arrays = {"words": _commonest(keys, _MOST_WORDS, 2), "length": len(keys) / len(raw)}
        return reader

    @staticmethod
    def parse(X: Any) -> np.ndarray:
        return words.as_texts(X, "X", MAX_CHARACTERS)

    def batches(self, raw: np.ndarray, rows: np.ndarray) -> Any:
        for part in by_length(np.maximum(words.sizes(raw), 32), rows, 1 << 16):
            yield part, raw[part]

    def example(self, rng: np.random.Generator, batch: int, steps: int) -> np.ndarray:
        pool = ["the", "not", "good", "Été", "!", "映画", "1", ""]
        return np.array([" ".join(rng.choice(pool, row * steps)) for row in range(batch)], object)

    def read(self, raw: Any) -> dict[str, Any]:
        tokens = words.split(raw)
        ids = words.lookup(words.keys(tokens.values), self.arrays["words"]) + _UNKNOWN
        sequence = tf.pad(tokens.with_values(ids).to_tensor(), [(0, 0), (0, 1)])  # never empty
        return {"sequence": sequence, "tokens": tokens}

    def linear(self, read: dict[str, Any]) -> dict[str, Any]:
        (rows, keys), arrays = terms(read["tokens"]), self.arrays
        ids, scores = words.lookup(keys, arrays["terms"]), {}

        def summed(table: np.ndarray) -> Any:
            return tf.math.unsorted_segment_sum(tf.gather(table, ids), rows, read["tokens"].nrows())

        for name in ("tfidf", "bayes"):
            if f"{name}_weights" in arrays:
                norms = tf.sqrt(tf.maximum(summed(arrays[f"{name}_scale"][:, None] ** 2), 1))
                scores[name] = summed(arrays[f"{name}_weights"]) / norms + arrays[f"{name}_bias"]
        return scores

    def fit_linear(self, raw: Any, y: np.ndarray, folds: Folds, labels: bool) -> dict[str, Any]:
        """Ridge regression on TF-IDF and, for labels, naive Bayes; each judged fold by fold."""
        function, rows, keys = self.traced(lambda x: terms(words.split(x))), [], []
        for part, batch in self.batches(raw, np.arange(len(raw))):
            places, found = function(tf.constant(batch))
            rows.append(part[places])
            keys.append(found)
        every = np.concatenate(keys)
        known = _commonest(every, min(_MOST_TERMS, _MOST_WEIGHTS // y.shape[1]), 1)
        ids = words.lookup(every, known).numpy()
        counts = sparse.csr_array(
            (np.ones(len(ids), "float32"), (np.concatenate(rows), ids)), (len(raw), len(known) + 1)
        )
        self.arrays["terms"], held_out = known, {}
        for name, fit in {"tfidf": _tfidf, **({"bayes": _bayes} if labels else {})}.items():
            scores = np.zeros_like(y)
            for training, held in folds:
                scale, weights, bias = fit(counts[training], y[training])
                scores[held] = counts[held] @ weights / _norms(counts[held], scale) + bias
            held_out[name] = scores[folds.judged]
            for part, array in zip(("scale", "weights", "bias"), fit(counts, y), strict=True):
                self.arrays[f"{name}_{part}"] = np.asarray(array, "float32")
        return held_out

    @property
    def stride(self) -> int:
        """Words to a recurrent step: more than one only where texts are long."""
        return int(np.ceil(self.arrays["length"] / 64))

    def network(self, step: tuple) -> tuple[Any, Any]:
        inputs, size = keras.Input((None,), dtype="int32", name="inputs"), len(self.arrays["words"])
        x = keras.layers.Embedding(size + 2, 48, mask_zero=True, name="embedding")(inputs)
        x = keras.layers.Dropout(0.3, name="embedding_dropout")(x)
        if self.stride > 1:
            x = layers.Convolution(48, 3, self.stride, name="convolution")(x)
        return inputs, x

    def pool(self, front: Any, states: Any) -> Any:
        return layers.AttentionPooling(32, name="attention")(front if states is None else states)

    def cost(self, lengths: np.ndarray) -> float:
        return 60 + float(lengths.mean()) * (2 * (self.stride > 1) + 8 / self.stride)


def _norms(counts: Any, scale: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(counts @ scale**2, 1))[:, None]


def _tfidf(counts: Any, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each term's scale and weights, and the bias. Term 0 stands for all that are unknown."""
    scale = 1 + np.log((1 + len(y)) / (1 + counts.sum(0) * (np.arange(counts.shape[1]) > 0)))
    x = counts.multiply(scale).multiply(1 / _norms(counts, scale)).tocsr()[:, 1:]
    ridge = Ridge(0.5, solver="sparse_cg", tol=1e-3).fit(x, y)
    weights = np.pad(np.atleast_2d(ridge.coef_).T, [(1, 0), (0, 0)])
    return scale, weights * scale[:, None], ridge.intercept_


def _bayes(counts: Any, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Smoothed in proportion to each class's size, so an unseen term favours no class."""
    found = counts.T @ (y > 0).astype("float32")
    found[0] = 0
    shares = (found.sum(0) + 1) / (found.sum() + y.shape[1])
    weights = np.log(found / shares + 2)
    return np.ones(len(found)), weights - weights.mean(1, keepdims=True), np.zeros(y.shape[1])

"""Linear models on the terms that a text holds: ridge on TF-IDF and, for labels, naive Bayes.

Each has a scale and a row of weights for every term, and a bias. Term 0 is any unknown one.
"""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from scipy import sparse
from sklearn.linear_model import Ridge

from zoo._types import Array, Arrays, Tensor, Tensors
from zoo.text import words

from ..folds import Folds
from ..targets import Labels, Targets
from .reader import TextReader, commonest

_MOST_TERMS = 400_000
_MOST_WEIGHTS = 10_000_000  # in one model
_PENALTY = 0.5


class _Linear(NamedTuple):
    scale: Array
    weights: Array
    bias: Array

    def scores(self, counts: sparse.csr_array) -> Array:
        return counts @ self.weights / _norms(counts, self.scale) + self.bias


class TermModels:
    def __init__(self, arrays: Arrays) -> None:
        self.names = [name for name in ("tfidf", "bayes") if f"{name}_weights" in arrays]
        learned = [f"{name}_{part}" for name in self.names for part in _Linear._fields]
        self.arrays = {name: arrays[name] for name in ("terms", *learned)}
        self.models: dict[str, keras.Model] = {}

    def scores(self, read: Tensors) -> Tensors:
        ids = words.lookup(read["terms"], self.arrays["terms"])

        def summed(values: Tensor) -> Tensor:
            texts = tf.shape(read["sequence"])[0]
            return tf.math.unsorted_segment_sum(values, read["term_rows"], texts)

        scores = {}
        for name in self.names:
            scale, weights, bias = (self.arrays[f"{name}_{part}"] for part in _Linear._fields)
            norms = tf.sqrt(tf.maximum(summed(tf.square(tf.gather(scale, ids))), 1))
            scores[name] = summed(tf.gather(weights, ids)) / norms[:, None] + bias
        return scores


def fit_term_models(
    reader: TextReader, raw: Array, targets: Targets, folds: Folds
) -> tuple[TermModels, Arrays]:
    """Fit to all the rows, and give the judged rows' scores from fits that left their fold out."""
    y = targets.columns
    known, counts = _term_counts(reader, raw, min(_MOST_TERMS, _MOST_WEIGHTS // y.shape[1]))
    fitters = {"tfidf": _tfidf}
    if isinstance(targets, Labels):
        fitters["bayes"] = _bayes
    arrays, held_out = {"terms": known}, {}
    for name, fit in fitters.items():
        parts = [fit(counts[f.training], y[f.training]).scores(counts[f.held]) for f in folds.folds]
        held_out[name] = np.concatenate(parts)
        for part, array in fit(counts, y)._asdict().items():
            arrays[f"{name}_{part}"] = np.asarray(array, "float32")
    return TermModels(arrays), held_out


def _term_counts(reader: TextReader, raw: Array, most: int) -> tuple[Array, sparse.csr_array]:
    """The keys of the commonest terms, and a (texts, 1 + terms) matrix of where they occur."""
    rows, keys = [], []
    for part, batch in reader.batches(raw, np.arange(len(raw))):
        read = reader.read(tf.constant(batch))
        rows.append(part[read["term_rows"].numpy()])
        keys.append(read["terms"].numpy())
    distinct, places, occurrences = np.unique(
        np.concatenate(keys), return_inverse=True, return_counts=True
    )
    known = commonest(distinct, occurrences, most)
    ids = words.lookup(distinct, known).numpy()[places]
    entries = np.ones(len(ids), "float32"), (np.concatenate(rows), ids)
    return known, sparse.csr_array(entries, (len(raw), len(known) + 1))


def _norms(counts: sparse.csr_array, scale: Array) -> Array:
    return np.sqrt(np.maximum(counts @ scale**2, 1))[:, None]


def _tfidf(counts: sparse.csr_array, y: Array) -> _Linear:
    texts_with_term = counts.sum(0)
    texts_with_term[0] = 0
    scale = 1 + np.log((1 + len(y)) / (1 + texts_with_term))
    x = sparse.diags_array(1 / _norms(counts, scale)[:, 0]) @ counts
    x.data *= scale[x.indices] * (x.indices > 0)
    ridge = Ridge(_PENALTY, solver="sparse_cg", tol=1e-3).fit(x, y)
    return _Linear(scale, np.atleast_2d(ridge.coef_).T * scale[:, None], ridge.intercept_)


def _bayes(counts: sparse.csr_array, y: Array) -> _Linear:
    """Smoothed in proportion to each class's size, so an unseen term favours no class."""
    found = counts.T @ (y > 0).astype("float32")
    found[0] = 0
    shares = (found.sum(0) + 1) / (found.sum() + y.shape[1])
    weights = np.log(found / shares + 2)
    centred = weights - weights.mean(1, keepdims=True)
    return _Linear(np.ones(len(found)), centred, np.zeros(y.shape[1]))

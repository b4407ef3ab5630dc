"""`zoo.Classifier`."""

from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.typing import ArrayLike
from scipy import sparse, special
from sklearn.base import ClassifierMixin
from sklearn.utils import column_or_1d

from zoo import layers
from zoo._compat import masks
from zoo._types import Array, Arrays, Config, Tensor, Tensors
from zoo.text import words

from ..saving import Saved
from .estimator import Learned, SequenceEstimator, Sequences
from .targets import Labels
from .texts.ends import TextEnds

MAX_CLASSES = 10_000
_MOST_SHOWN = 10  # classes, in a notebook


class Classifier(ClassifierMixin, SequenceEstimator):
    """A scikit-learn classifier of series or texts, with calibrated probabilities.

    X is an array of (n, steps, features) or (n, steps), a list of series of any lengths, or a list
    of texts. NaN is a missing value.

    Args:
        model: "auto" weighs bidirectional GRU networks and linear models as held-out rows advise.
            "dense" is the same without the recurrent layers. Any other registered name, or a
            function (input_shape, outputs) -> Keras model, is used alone, after the front end.

    `Task` describes the rest. Fitting sets `classes_`, `models_` and `weights_` (the blend).
    """

    _learned = ("classes_",)
    classes_: Array

    def predict_proba(self, X: Sequences) -> Array:
        """(n, classes) probabilities, in the order of `classes_`."""
        return special.softmax(self._scores(X).astype(float), axis=1)

    def predict(self, X: Sequences) -> Array:
        """The likeliest label of each row."""
        likeliest = self._scores(X).argmax(1)
        return self.classes_[likeliest]

    def predict_each(self, X: Sequences) -> Arrays:
        """The labels that each model in the blend would give alone."""
        raw = self._checked(X)
        _, each = self._ensemble.predict(raw)
        return {name: self.classes_[scores.argmax(1)] for name, scores in each.items()}

    def attention(self, text: str) -> pd.Series:
        """The share of the networks' attention that each word of a text gets."""
        self._require_fitted()
        attending = [
            (model, layer)
            for model in self.models_.values()
            for layer in model.layers
            if isinstance(layer, layers.AttentionPooling)
        ]
        if not attending:
            raise ValueError("Only the models 'auto' and 'dense', fitted on texts, have attention.")
        batch, reader = tf.constant(self._checked([text])), self._ensemble.reader
        ids = reader.read(batch)["sequence"]
        shares = []
        for model, layer in attending:
            states = keras.Model(model.input, layer.input)(ids)
            shares.append(layer.attention(states, masks.mask_of(states))[0])
        tokens = [token.decode() for token in words.split(batch).values.numpy()]
        by_word = pd.Series(np.repeat(np.mean(shares, 0), TextEnds(reader).stride))
        by_word = by_word.reindex(range(len(tokens)), fill_value=0).set_axis(tokens)
        return by_word / (by_word.sum() or 1)

    def _targets(self, y: ArrayLike, warm: bool) -> tuple[Labels, Learned]:
        labels = _as_labels(y)
        classes = self.classes_ if warm else pd.factorize(labels, sort=True)[1].astype(labels.dtype)
        codes = pd.Index(classes).get_indexer(labels)
        if (codes < 0).any():
            new = labels[codes.argmin()]
            raise ValueError(f"The label {new!r} is new. Fit without warm_start.")
        if absent := set(range(len(classes))) - set(codes):
            raise ValueError(
                f"y has no {classes[min(absent)]!r}, which the model would forget. With "
                "warm_start, give some rows of every class."
            )
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise ValueError(
                f"y has {len(classes):,} class(es), and 2 to {MAX_CLASSES:,} are needed. Check "
                "that it holds the labels."
            )
        return Labels(codes, len(classes)), {"classes_": classes}

    def _outputs(self, scores: Tensor, format: str) -> Tensors:
        outputs = {"probabilities": tf.nn.softmax(scores)}
        index = tf.argmax(scores, 1, tf.int32)
        if format != "saved_model":  # small runtimes have no texts; the card lists the classes
            return outputs | {"index": index}
        is_numeric = self.classes_.dtype.kind in "biuf"
        names = self.classes_ if is_numeric else self.classes_.astype(str).tolist()
        return outputs | {"label": tf.gather(names, index)}

    def _card(self) -> Config:
        return {"classes": self.classes_.tolist()}

    def _facts(self) -> dict[str, object]:
        shown = ", ".join(map(str, self.classes_[:_MOST_SHOWN]))
        if len(self.classes_) > _MOST_SHOWN:
            shown += f" and {len(self.classes_) - _MOST_SHOWN:,} more"
        return super()._facts() | {"classes": shown}

    def _to_saved(self) -> Saved:
        for label in self.classes_ if self.classes_.dtype == object else ():
            if not isinstance(label, str | int | float | np.number):
                raise ValueError(
                    f"Labels such as {label!r} cannot be saved. Use texts, numbers or NumPy dates."
                )
        return super()._to_saved()

    def _to_copy(self) -> Saved:
        return super()._to_saved()  # a pickle can hold any label


def _as_labels(y: Any) -> Array:
    """One checked label a row."""
    is_list = isinstance(y, list | tuple)
    nested = [row for row in y if isinstance(row, list | set | np.ndarray)] if is_list else []
    if sparse.issparse(y) or any(isinstance(row, set) or len(row) != 1 for row in nested):
        raise _not_one_label()
    is_mixed = is_list and len({isinstance(label, str) for label in y}) > 1
    labels = np.asarray(y, object if is_mixed else None)
    if labels.shape[1:] not in ((), (1,)):
        raise _not_one_label()
    labels = column_or_1d(labels, warn=True)
    if labels.dtype == object and any(isinstance(row, list | set | np.ndarray) for row in labels):
        raise _not_one_label()
    if pd.isna(labels).any():
        raise ValueError(f"y[{pd.isna(labels).argmax()}] is missing (NaN). Drop unlabelled rows.")
    if labels.dtype.kind == "f" and (np.isinf(labels) | (labels != np.round(labels))).any():
        raise ValueError(
            "Unknown label type: y is continuous. Use zoo.Regressor, or pass labels as texts."
        )
    return labels


def _not_one_label() -> ValueError:
    return ValueError(
        "y should be a 1d array, with one label for each sequence, but its rows hold several. For "
        "one-hot rows, pass y.argmax(1). For multi-label targets, fit a Classifier for each label. "
        "For a label at each step, use a builder of zoo.models with return_sequences=True."
    )

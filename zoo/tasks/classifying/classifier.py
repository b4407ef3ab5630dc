"""`zoo.Classifier` and `zoo.Regressor`."""

from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import special
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, column_or_1d

from zoo.text import words

from .estimator import SequenceEstimator
from .texts import Texts

MAX_CLASSES = 10_000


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

    _labels = True
    classes_: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        return special.softmax(self._run(X)[0].astype(float), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def predict_each(self, X: Any) -> dict[str, np.ndarray]:
        """The labels that each model in the blend would give alone."""
        return {name: self.classes_[scores.argmax(1)] for name, scores in self._run(X)[1].items()}

    def attention(self, text: str) -> pd.Series:
        """The share of the networks' attention that each word of a text gets."""
        self._require_fitted()
        if not isinstance(self._reader, Texts) or self.model not in ("auto", "dense"):
            raise ValueError("Only the models 'auto' and 'dense', fitted on texts, have attention.")
        batch, shares = tf.constant(self._checked([text])), []
        ids = self._reader.read(batch)["sequence"]
        for model in self.models_.values():
            layer = model.get_layer("attention")
            states = keras.Model(model.input, layer.input)(ids)
            shares.append(layer.attention(states, states._keras_mask)[0])
        tokens = [token.decode() for token in words.split(batch).values.numpy()]
        spread = np.repeat(np.mean(shares, 0), self._reader.stride)[: len(tokens)]
        return pd.Series(spread / (spread.sum() or 1), tokens)

    def _targets(self, y: Any, warm: bool) -> tuple[np.ndarray, dict[str, Any]]:
        mixed = isinstance(y, list) and len({isinstance(label, str) for label in y}) > 1
        y = column_or_1d(np.asarray(y, object if mixed else None), warn=True)
        if pd.isna(y).any():
            raise ValueError(f"y[{pd.isna(y).argmax()}] is missing (NaN). Drop unlabelled rows.")
        if y.dtype.kind == "f" and (np.isinf(y).any() or (y != np.round(y)).any()):
            raise ValueError(
                "Unknown label type: y is continuous. Use zoo.Regressor, or pass labels as texts."
            )
        classes = self.classes_ if warm else pd.factorize(y, sort=True)[1].astype(y.dtype)
        codes = pd.Index(classes).get_indexer(y)
        if (codes < 0).any():
            raise ValueError(f"The label {y[codes.argmin()]!r} is new. Fit without warm_start.")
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
        shares = (np.bincount(codes, minlength=len(classes)) + 0.1) / (len(y) + 0.1 * len(classes))
        shares = shares.astype("float32")
        columns = ((codes[:, None] == np.arange(len(classes))) - shares) / np.sqrt(
            shares - shares**2
        )
        return columns, {"classes_": classes}

    def _outputs(self, scores: Any) -> dict[str, Any]:
        names = self.classes_ if self.classes_.dtype.kind in "biuf" else self.classes_.astype(str)
        label = tf.gather(
            names.tolist() if names.dtype.kind == "U" else names, tf.argmax(scores, 1)
        )
        return {"probabilities": tf.nn.softmax(scores), "label": label}


class Regressor(RegressorMixin, SequenceEstimator):
    """`Classifier`'s twin for numeric targets: y is (n,) or (n, outputs)."""

    _labels = False
    centre_: Any
    spread_: Any

    def predict(self, X: Any) -> np.ndarray:
        return self._outputs(self._run(X)[0])["value"].numpy()

    def _targets(self, y: Any, warm: bool) -> tuple[np.ndarray, dict[str, Any]]:
        y = check_array(y, ensure_2d=False, dtype=float, input_name="y")
        centre, spread = (self.centre_, self.spread_) if warm else (y.mean(0), y.std(0))
        if y.shape[1:] != np.shape(centre):
            raise ValueError(f"y has another shape, {y.shape}. Fit without warm_start.")
        columns = ((y - centre) / np.where(spread > 0, spread, 1)).reshape(len(y), -1)
        return columns.astype("float32"), {"centre_": centre, "spread_": spread}

    def _outputs(self, scores: Any) -> dict[str, Any]:
        scores = tf.cast(scores if np.ndim(self.centre_) else scores[:, 0], tf.float64)
        return {"value": scores * self.spread_ + self.centre_}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

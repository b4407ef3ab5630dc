"""Ridge regressions on a series' fixed features, judged by exact leave-one-out predictions.

"summary" and "filters" are linear in their features. "neighbours" is linear in a Gaussian kernel of
the filters' features, so it can follow a class that comes in several forms.
"""

from typing import Any

import numpy as np
import tensorflow as tf
from sklearn.linear_model import RidgeCV

MOST_ROWS = 1500  # the cost grows with the cube of this; the networks see every row
_LANDMARKS, _PENALTIES = 128, np.logspace(-5, 2, 12)
Arrays = dict[str, Any]


def _inputs(features: Arrays, arrays: Arrays) -> Arrays:
    inputs = {n: (x - arrays[f"{n}_centre"]) * arrays[f"{n}_scale"] for n, x in features.items()}
    x, landmarks = inputs["filters"], tf.cast(arrays["landmarks"], tf.float32)
    squares = tf.reduce_sum(x * x, 1, keepdims=True) + tf.reduce_sum(landmarks * landmarks, 1)
    return inputs | {"neighbours": tf.exp(tf.matmul(x, landmarks, transpose_b=True) - squares / 2)}


def scores(features: Arrays, arrays: Arrays) -> Arrays:
    inputs = _inputs(features, arrays).items()
    return {name: x @ arrays[f"{name}_weights"] + arrays[f"{name}_bias"] for name, x in inputs}


def fit(features: Arrays, y: np.ndarray) -> tuple[Arrays, Arrays]:
    """What `scores` needs, and each row's scores when it is left out. Rows are in random order."""
    arrays, left_out = {}, {}
    for name, x in features.items():
        spread = x.std(0)
        scale = 1 / (spread + (0.1 if name == "filters" else 1e-3))
        if name == "filters":  # where a pattern lies matters less than that it does
            scale[-len(scale) // 3 :] /= 2
        arrays[f"{name}_centre"] = x.mean(0)
        arrays[f"{name}_scale"] = scale / max(np.linalg.norm(spread * scale), 1)
    some = (features["filters"][:_LANDMARKS] - arrays["filters_centre"]) * arrays["filters_scale"]
    arrays["landmarks"] = some.astype("float16")

    for name, tensor in _inputs(features, arrays).items():
        x, basis = np.asarray(tensor, float), None
        if name == "neighbours":  # Nyström's features: with every row a landmark, kernel ridge
            sizes, directions = np.linalg.eigh(x[:_LANDMARKS])
            x = x @ (basis := directions / np.sqrt(np.maximum(sizes, 1e-3)))
        ridge = RidgeCV(_PENALTIES, scoring="neg_mean_squared_error", store_cv_results=True).fit(
            x, y
        )
        chosen = np.abs(_PENALTIES - ridge.alpha_).argmin()
        left_out[name], weights = (
            ridge.cv_results_[..., chosen].reshape(y.shape),
            np.atleast_2d(ridge.coef_).T,
        )
        arrays[f"{name}_weights"] = (weights if basis is None else basis @ weights).astype(
            "float32"
        )
        arrays[f"{name}_bias"] = np.float32(ridge.intercept_)
    return arrays, left_out

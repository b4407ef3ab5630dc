"""`zoo.Regressor`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, check_array

from zoo._types import Array, Arrays, PathLike, Tensor, Tensors
from zoo.training.driver import Callbacks, Strategy

from ..saving import Saved
from .blend import Blend
from .estimator import Learned, SequenceEstimator, Sequences
from .intervals import Intervals, checked_levels
from .networks import Builder
from .targets import Numbers, Targets

_INTERVAL_PARTS = ("levels", "centres", "errors")


class Regressor(RegressorMixin, SequenceEstimator):
    """`Classifier`'s twin for numeric targets: y is (n,) or (n, outputs).

    Args:
        levels: of the intervals, in percent.

    `Classifier` and `Task` describe the rest.
    """

    _learned = ("centre_", "spread_")
    centre_: Array | float
    spread_: Array | float
    _intervals: Intervals | None  # a folder of version 1 has none

    def __init__(
        self,
        model: str | Builder = "auto",
        seed: int = 0,
        *,
        levels: Sequence[float] = (80, 95),
        budget: float = 1.0,
        callbacks: Callbacks | None = None,
        strategy: Strategy = None,
        checkpoint: PathLike | None = None,
        verbose: bool = True,
    ) -> None:
        super().__init__(
            model,
            seed,
            budget=budget,
            callbacks=callbacks,
            strategy=strategy,
            checkpoint=checkpoint,
            verbose=verbose,
        )
        self.levels = levels

    def predict(self, X: Sequences) -> Array:
        """A value for each row, or a row of them, as y had."""
        return self._unscaled(self._scores(X), tf.float64).numpy()

    def predict_intervals(self, X: Sequences) -> Arrays:
        """`value`, as `predict` gives it, and `lower_80`, `upper_80` and so on for each level."""
        scores = tf.constant(self._scores(X))
        if self._intervals is None:
            raise ValueError("This Regressor was saved without intervals. Fit it again.")
        return {name: x.numpy() for name, x in self._outputs(scores, "saved_model").items()}

    def _targets(self, y: ArrayLike, warm: bool) -> tuple[Numbers, Learned]:
        checked_levels(self.levels)
        values = _as_numbers(y)
        centre, spread = (self.centre_, self.spread_) if warm else (values.mean(0), values.std(0))
        if values.shape[1:] != np.shape(centre):
            raise ValueError(f"y has another shape, {values.shape}. Fit without warm_start.")
        columns = (values - centre) / np.where(spread > 0, spread, 1)
        return Numbers(columns.reshape(len(values), -1)), {"centre_": centre, "spread_": spread}

    def _calibrated(self, blend: Blend, targets: Targets) -> Learned:
        actual, levels = targets.truth[blend.rows], checked_levels(self.levels)
        return {"_intervals": Intervals.learn(blend.scores, actual, levels)}

    def _outputs(self, scores: Tensor, format: str) -> Tensors:
        outputs = {"value": scores}
        if self._intervals is not None:
            outputs |= self._intervals.around(scores)
        dtype = tf.float32 if format == "litert" else tf.float64
        return {name: self._unscaled(x, dtype) for name, x in outputs.items()}

    def _unscaled(self, scores: Tensor, dtype: tf.DType) -> Tensor:
        has_columns = np.ndim(self.centre_) > 0
        return tf.cast(scores if has_columns else scores[:, 0], dtype) * self.spread_ + self.centre_

    def _to_saved(self) -> Saved:
        saved = super()._to_saved()
        if self._intervals is not None:
            for part in _INTERVAL_PARTS:
                saved.arrays[f"interval_{part}"] = getattr(self._intervals, part)
        return saved

    def _from_saved(self, saved: Saved) -> None:
        super()._from_saved(saved)
        self._intervals = None
        if "interval_levels" in saved.arrays:
            self._intervals = Intervals(*(saved.arrays[f"interval_{p}"] for p in _INTERVAL_PARTS))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _as_numbers(y: Any) -> Array:
    is_listed = isinstance(y, list | tuple) or getattr(y, "dtype", None) == np.dtype(object)
    shapes = {np.shape(row) for row in y} if is_listed else {np.asarray(y).shape[1:]}
    if len(shapes) > 1 or any(len(shape) > 1 for shape in shapes):
        raise ValueError(
            "Expected y of (n,) or (n, outputs): one target, or one row of them, for each "
            "sequence. For a target at each step, use a builder of zoo.models with "
            "return_sequences=True, or cut windows with zoo.windows and pass groups=."
        )
    return check_array(y, ensure_2d=False, dtype=float, input_name="y")

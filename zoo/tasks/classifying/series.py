"""Reading series of numbers."""

from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from sklearn.utils import check_array

from zoo import layers
from zoo.layers.interpolation import interpolate
from zoo.layers.masks import take_steps
from zoo.training.buckets import Ragged, by_length

from . import filters, ridges
from .reader import Reader
from .training import Folds

MAX_STEPS = 1_000_000
_KNOTS, _WAVES = 32, 6
_RENORM = {
    "momentum": 0.9,
    "renorm": True,
    "renorm_momentum": 0.9,
    "renorm_clipping": {"rmin": 1 / 3, "rmax": 3.0, "dmax": 5.0},
}


def _unmasked(x: Any) -> Any:
    return np.ma.filled(x.astype(float), np.nan) if np.ma.isMaskedArray(x) else x


def by_name(series: Any, names: Any) -> list[Any]:
    """Put the columns of each frame among these series in one order."""
    ordered = list(series)
    for row, one in enumerate(ordered):
        if isinstance(one, pd.DataFrame) and (found := list(map(str, one))) != list(names):
            if sorted(found) != sorted(names):
                raise ValueError(f"Expected the columns {list(names)}; X[{row}] has {found}.")
            ordered[row] = one.rename(columns=str)[list(names)]
    return ordered


def as_series(X: Any) -> Ragged:
    """(n, steps), (n, steps, features) or a list of series, checked, in float64."""
    shapes = "(n, steps, features), (n, steps), or a list of (steps, features) arrays"
    if hasattr(X, "toarray") or isinstance(X, str | dict) or not np.iterable(X):
        raise TypeError(f"Expected X to be {shapes}, and not sparse; received {type(X).__name__}.")
    X = X.to_numpy(float, na_value=np.nan) if isinstance(X, pd.DataFrame) else _unmasked(X)
    if isinstance(X, list | tuple) and X and isinstance(X[0], pd.DataFrame):
        X = by_name(X, list(map(str, X[0])))
    if isinstance(X, np.ndarray) and X.ndim == 2:
        X = check_array(X, ensure_all_finite="allow-nan")
    series = [np.asarray(_unmasked(one)) for one in X]
    for row, one in enumerate(series):
        if one.dtype.kind == "c":
            raise ValueError("Complex data not supported. Give real and imaginary features.")
        if one.ndim not in (1, 2) or one.dtype.kind in "SUMm":
            raise ValueError(
                f"Expected X to be {shapes}; X[{row}] holds {one.dtype.name} of shape {one.shape}. "
                "Reshape your data, and put a single series in a list. Texts need a model fitted "
                "on texts."
            )
        series[row] = one = (one[:, None] if one.ndim == 1 else one).astype(float, copy=False)
        if not 0 < len(one) <= MAX_STEPS or not one.size:
            raise ValueError(f"X[{row}] has shape {one.shape}. Expected 1 to {MAX_STEPS:,} steps.")
        if one.shape[1] != series[0].shape[1]:
            raise ValueError(
                f"X[{row}] has {one.shape[1]} features, and X[0] has {series[0].shape[1]}. Give "
                "each series as (steps, features)."
            )
        if np.isinf(one).any():
            raise ValueError(f"X[{row}] holds infinity. Use NaN for a missing value.")
    if not series:
        raise ValueError("X has 0 samples. Pass at least one series.")
    return Ragged.of(series)


class Series(Reader):
    """NaN is a missing value. Steps that are all NaN at either end are padding."""

    name, passes, fewest_steps, rate = "series", 40, 300, 6e-3
    parse = staticmethod(as_series)

    @classmethod
    def learn(cls, raw: Ragged, rng: np.random.Generator) -> "Series":
        values = np.ma.masked_invalid(raw.values[:-1])
        if not values.count():
            raise ValueError("Every value in X is missing. Pass series with numbers in them.")
        mean, spread = values.mean(0).filled(0), values.std(0).filled(0)
        spread = np.where(spread > 1e-12 * np.abs(mean), spread, np.maximum(np.abs(mean), 1))
        picks = rng.integers(len(values), size=min(100_000, 10**7 // len(mean) + 100))
        some = pd.DataFrame((raw.values[picks] - mean) / spread)
        knots = some.quantile(np.linspace(0, 1, _KNOTS + 1)).fillna(0).to_numpy("float32").T
        arrays = {"mean": mean, "spread": spread, "knots": knots, "gaps": values.mask.any()}
        reader = cls(arrays)
        sample = by_length(raw.lengths, rng.permutation(len(raw))[:64], 1 << 20)[0]
        x, real, _ = reader.scaled(tf.constant(raw.padded(sample)))
        arrays["length"] = np.float32(max(np.quantile(np.sum(real, 1), 0.75), 1))
        arrays |= filters.draw(
            reader.with_ranks(x, real).numpy(), real.numpy(), arrays["length"], rng
        )
        return reader

    @property
    def spec(self) -> tf.TensorSpec:
        return tf.TensorSpec((None, None, len(self.arrays["mean"])), tf.float64, "x")

    def check(self, X: Any) -> Ragged:
        raw, features = as_series(X), self.spec.shape[2]
        if raw.values.shape[1] != features:
            raise ValueError(
                f"Expected {features} features a step, as in fit; received {raw.values.shape[1]}. "
                "Give each series as (steps, features), and put a single one in a list."
            )
        return raw

    def batches(self, raw: Ragged, rows: np.ndarray) -> Any:
        most = int(min(1 << 14, (1 << 18) / self.spec.shape[2]) * self.arrays["stride"])
        for part in by_length(np.maximum(raw.lengths, 64), rows, most):
            yield part, raw.padded(part)

    def example(self, rng: np.random.Generator, batch: int, steps: int) -> np.ndarray:
        x = rng.normal(
            self.arrays["mean"], self.arrays["spread"], (batch, steps, self.spec.shape[2])
        )
        return np.where(rng.random(x.shape) < 0.1, np.nan, x)

    def scaled(self, raw: Any) -> tuple[Any, Any, Any]:
        """Standardised, filled and moved to the front; 1 at real steps; 1 at filled values."""
        x = tf.cast((raw - self.arrays["mean"]) / self.arrays["spread"], tf.float32)
        seen = tf.cast(~tf.reduce_all(tf.math.is_nan(x), 2), tf.int32)
        begun, unfinished = (tf.minimum(tf.cumsum(seen, 1, reverse=r), 1) for r in (False, True))
        steps, first = tf.range(tf.shape(x)[1]), tf.reduce_sum(1 - begun, 1, keepdims=True)
        real = tf.cast(steps < tf.reduce_sum(begun * unfinished, 1, keepdims=True), tf.float32)
        x = take_steps(x, tf.minimum(steps + first, steps[-1]))
        gaps = tf.cast(tf.math.is_nan(x), tf.float32)
        return tf.clip_by_value(interpolate(x), -1e6, 1e6) * real[..., None], real, gaps

    def with_ranks(self, x: Any, real: Any) -> Any:
        """Beside each value, its rank in the training data, which spreads crowded values."""
        knots = self.arrays["knots"]
        passed = (x[..., None] - knots[:, :-1]) / np.maximum(np.diff(knots), 1e-3)
        rank = tf.reduce_mean(tf.clip_by_value(passed, 0, 1), -1)
        return tf.concat([x, 12**0.5 * (rank - 0.5) * real[..., None]], -1)

    def read(self, raw: Any) -> dict[str, Any]:
        x, real, gaps = self.scaled(raw)
        count = tf.maximum(tf.reduce_sum(real, 1, keepdims=True), 1)
        mean = tf.reduce_sum(x, 1) / count
        centred = (x - mean[:, None]) * real[..., None]
        spread = tf.sqrt(tf.reduce_sum(centred**2, 1) / count + 1e-6)
        length = tf.math.log(count / self.arrays["length"])

        ranked = self.with_ranks(x, real)
        views = [3 * tf.asinh(ranked / 3), centred / (spread[:, None] + 0.01)]
        views += [length[:, None] * real[..., None], *[gaps] * bool(self.arrays["gaps"])]
        sequence = tf.where(real[..., None] > 0, tf.concat(views, -1), np.nan)

        times = (tf.cumsum(real, 1) - 0.5) / count
        waves = tf.cos(np.pi * times[:, None] * np.arange(_WAVES, dtype="float32")[:, None])
        shape = tf.reshape(waves @ x, (-1, _WAVES * x.shape[2])) / count
        extremes = [tf.reduce_max(sign * centred, 1) + sign * mean for sign in (1, -1)]
        summary = tf.concat([shape, spread, *extremes, length], 1)
        return {"sequence": sequence, "x": ranked, "real": real, "summary": summary}

    def _features(self, read: dict[str, Any]) -> dict[str, Any]:
        pooled = filters.features(read["x"], read["real"], self.arrays)
        return {"filters": pooled, "summary": read["summary"]}

    def linear(self, read: dict[str, Any]) -> dict[str, Any]:
        return ridges.scores(self._features(read), self.arrays)

    def fit_linear(self, raw: Ragged, y: np.ndarray, folds: Folds, labels: bool) -> dict[str, Any]:
        rest = np.setdiff1d(folds.order, folds.judged, assume_unique=True)
        rows = np.concatenate([folds.judged, rest])[: max(ridges.MOST_ROWS, len(folds.judged))]
        features = self.run(self.traced(lambda x: self._features(self.read(x))), raw, rows)
        arrays, left_out = ridges.fit(features, y[rows])
        self.arrays |= arrays
        return {name: scores[: len(folds.judged)] for name, scores in left_out.items()}

    def network(self, step: tuple) -> tuple[Any, Any]:
        """Three convolutions, which pool a series of the usual length to at most 32 steps."""
        inputs = keras.Input((None, *step), name="inputs")
        x = layers.Masking(np.nan, name="masking")(inputs)
        halvings = max(int(np.ceil(np.log2(self.arrays["length"] / 32))), 0)
        widths = (9, 5, 3) if halvings else (5, 3)
        for index, width in enumerate(widths):
            pool = 2 ** ((halvings + 2 - index) // 3)
            count = 32 if pool > 1 and not index else 64
            x = layers.Convolution(count, width, pool, name=f"convolution_{index}")(x)
            # Renormalised, as a batch of like lengths may also be one of like labels.
            x = keras.layers.BatchNormalization(**_RENORM, name=f"norm_{index}")(x)
        return inputs, x

    def pool(self, front: Any, states: Any) -> Any:
        both = front if states is None else keras.layers.Concatenate(name="both")([front, states])
        return layers.Pooling(name="pooling")(both)

    def cost(self, lengths: np.ndarray) -> float:
        usual = max(float(self.arrays["length"]), 32)
        return float(lengths.mean()) * (0.6 + 0.05 * self.spec.shape[2] + 32 * 10 / usual)

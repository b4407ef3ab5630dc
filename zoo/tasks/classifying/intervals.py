"""A Regressor's intervals, from its errors on held-out rows.

Errors often depend on the prediction: a machine near its end is easier to judge than a new one. So
the rows are sorted by prediction into bands, and each band has its own quantiles of the error.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from scipy import stats

from zoo._types import Array, Tensor

_ROWS_A_BAND = 100
_MOST_BANDS = 8
_LEAST_WIDTH = 1e-3  # between two bands' centres, in standard deviations of the target


def checked_levels(levels: Sequence[float]) -> list[float]:
    ordered = sorted({float(level) for level in np.atleast_1d(levels)})
    if not all(1 <= level < 100 for level in ordered):
        raise ValueError(f"Expected levels in percent, such as (80, 95); received {levels}.")
    return ordered


@dataclasses.dataclass
class Intervals:
    levels: Array  # in percent
    centres: Array  # (bands, outputs): each band's middle prediction
    errors: Array  # (2 * levels, bands, outputs): the lower and upper end for each level in turn

    @classmethod
    def learn(cls, predicted: Array, actual: Array, levels: list[float]) -> "Intervals":
        """From held-out (rows, outputs) values."""
        order = np.argsort(predicted, axis=0)
        count = int(np.clip(len(order) // _ROWS_A_BAND, 1, _MOST_BANDS))
        centres, errors = [], []
        for band in np.array_split(order, count):
            centres.append(np.median(np.take_along_axis(predicted, band, 0), axis=0))
            band_errors = np.take_along_axis(actual - predicted, band, 0)
            ends = []
            for level in levels:
                ends += [-_upper_end(-band_errors, level), _upper_end(band_errors, level)]
            errors.append(np.reshape(ends, (2 * len(levels), predicted.shape[1])))
        by_end = np.array(errors, "float32").swapaxes(0, 1)
        return cls(np.array(levels), np.array(centres, "float32"), by_end)

    def around(self, predicted: Tensor) -> dict[str, Tensor]:
        """`lower_80`, `upper_80` and so on. Between two bands' centres, the ends move evenly."""
        widths = np.maximum(np.diff(self.centres, axis=0), _LEAST_WIDTH)
        names = [f"{side}_{level:g}" for level in self.levels for side in ("lower", "upper")]
        ends = predicted + self.errors[:, :1]
        for band, width in enumerate(widths):
            passed = tf.clip_by_value((predicted - self.centres[band]) / width, 0, 1)
            ends += passed * (self.errors[:, band + 1] - self.errors[:, band])[:, None]
        return {name: ends[index] for index, name in enumerate(names)}


def _upper_end(errors: Array, level: float) -> Array:
    """The error that a new one exceeds with half the chance that `level` leaves. It is never
    negative, so that an interval holds its prediction."""
    count, quantile = len(errors), 0.5 + level / 200
    if quantile <= count / (count + 1):
        end = np.quantile(errors, quantile, axis=0, method="weibull")
    else:  # too few rows to have seen so rare an error
        typical = np.sqrt(np.mean(errors**2, axis=0))
        end = np.maximum(errors.max(0), stats.t.ppf(quantile, count) * typical)
    return np.maximum(end, 0)

"""Scale each window by its own level and spread.

The level comes off in the input's precision, so that a small signal on a large offset survives;
everything after that is float32. Saved networks depend on these numbers.
"""

import dataclasses

import numpy as np
import tensorflow as tf

from zoo._types import Tensor

from .layout import Layout
from .moments import count, first_known, is_known, pad_left, zero_filled

_LEAST_SPREAD = 1e-4  # of the window's range
_LEAST_CHANGE = 0.02  # of its spread
_FEWEST_FOR_SPREAD = 3  # with fewer values, all equal, the spread is a guess:
_GUESSED_SPREAD = 0.1  # this share of the level


@dataclasses.dataclass
class Window:
    """Rows of `layout.width` steps, and their statistics as (rows, 1)."""

    layout: Layout
    values: Tensor  # in the user's units; zero where unseen
    z: Tensor  # a value is level + spread * z; zero where unseen
    seen: Tensor
    count: Tensor
    level: Tensor
    spread: Tensor
    variation: Tensor  # the spread as a share of the level

    def restored(self, z: Tensor) -> Tensor:
        return self.level + self.spread * tf.cast(z, self.level.dtype)

    def changes(self, lag: int) -> tuple[Tensor, Tensor]:
        """The change in z over `lag` steps wherever both ends are known, and its typical size."""
        width = self.layout.width
        both = self.seen * pad_left(self.seen, lag)[:, :width]
        change = (self.z - pad_left(self.z, lag)[:, :width]) * both
        size = _faded(tf.abs(change), both, memory(self.layout), 1e-6)
        return change, tf.where(tf.reduce_max(both, 1, True) > 0, size, 1.0) + _LEAST_CHANGE

    def seasons_back(self, values: Tensor) -> Tensor:
        """(rows, lags, season): the last seasons, the latest first."""
        layout = self.layout
        last = values[:, layout.width - layout.lags * layout.season :]
        return tf.reverse(tf.reshape(last, (-1, layout.lags, layout.season)), [1])


def memory(layout: Layout) -> int:
    """The half-life, in steps, of a window's spread."""
    return 2 * max(layout.season, layout.horizon)


def scaled(layout: Layout, history: Tensor) -> Window:
    """The last `layout.window` steps of (rows, steps)."""
    x, padding = _last_steps(history, layout.window), layout.width - layout.window
    observed = is_known(x)
    values = pad_left(tf.where(observed, x, 0), padding)
    seen = pad_left(tf.cast(observed, tf.float32), padding)
    known = count(observed)

    highest = tf.reduce_max(tf.where(observed, x, x.dtype.min), 1, keepdims=True)
    x = tf.where(observed, x - highest, 0)
    extent = -tf.reduce_min(x, 1, keepdims=True)
    x = pad_left(tf.cast(x * (1 / tf.where(extent > 0, extent, 1)), tf.float32), padding)

    level = _faded(x, seen, layout.season / 2, 1e-20)
    x = (x - level) * seen
    spread = _faded(tf.abs(x), seen, memory(layout), 1e-6) + _LEAST_SPREAD
    z = x * (1 / spread)

    level = highest + extent * tf.cast(level, highest.dtype)
    spread = extent * tf.cast(spread, highest.dtype)
    variation = tf.cast(spread / tf.where(level != 0, tf.abs(level), 1), tf.float32)
    unknowable = (known < _FEWEST_FOR_SPREAD) & tf.equal(extent, 0)
    spread = tf.where(unknowable, _GUESSED_SPREAD * tf.abs(level), spread)
    return Window(layout, values, z, seen, known, level, spread, variation)


def _last_steps(history: Tensor, steps: int) -> Tensor:
    """Where all of them are missing, the first is given the last value before them."""
    if history.shape[1] <= steps:
        return history
    earlier, x = history[:, :-steps], history[:, -steps:]
    seen = tf.cast(is_known(earlier), tf.float32)
    latest = first_known(tf.reverse(zero_filled(earlier), [1]), tf.reverse(seen, [1]))[:, None]
    first = tf.where(count(is_known(x)) < 1, latest, x[:, :1])
    return tf.concat([first, x[:, 1:]], 1)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    total = tf.reduce_sum(weights, -1, keepdims=True)
    return tf.reduce_sum(values * weights, -1, keepdims=True) / tf.maximum(total, 1e-30)


def _faded(values: Tensor, weights: Tensor, half_life: float, least: float) -> Tensor:
    """A mean in which older steps count less. `values` are zero where `weights` are."""
    ages = np.arange(values.shape[1])[::-1, None]
    fading = np.maximum(0.5 ** (ages / half_life), least).astype("float32")
    return tf.matmul(values, fading) / tf.maximum(tf.matmul(weights, fading), 1e-30)

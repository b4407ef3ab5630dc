"""Fixed dilated filters, pooled over time: features that need no training, after MiniRocket.

Each of many groups reads one mixture of the channels, their ranks, or the changes in either, at one
dilation. A feature is how much of the time a filter's output is above a threshold drawn from the
data. The threshold is a steep ramp and not a step, so that rounding cannot flip a feature.
"""

import itertools
from typing import Any

import numpy as np
import tensorflow as tf

GROUPS, TAPS = 96, 9
MOST_PLACES = 500  # in a series of the usual length, at which the filters are applied
_SHAPES = np.array(
    [np.bincount(up, minlength=TAPS) * 3 - 1 for up in itertools.combinations(range(TAPS), 3)]
)
_RAMP = 0.02  # the threshold's width, in standard deviations of the filter's output
_GOLDEN = (5**0.5 - 1) / 2
Arrays = dict[str, Any]


def _lines(x: Any, real: Any, mixtures: Any) -> Any:
    """Each group's signal, as (groups, steps + 1, batch): zero in padding and at the last step."""
    changes = (x - tf.concat([x[:, :1], x[:, :-1]], 1)) * real[..., None]
    both = tf.pad(tf.concat([x, changes], -1), [(0, 0), (0, 1), (0, 0)])
    return tf.transpose(tf.tensordot(both, mixtures, 1), (2, 1, 0))


def _taps(line: Any, places: Any, dilation: Any) -> Any:
    """(batch, places, taps) around these places of a (steps + 1, batch) line."""
    at, end = places[:, None] + dilation * (tf.range(TAPS) - TAPS // 2), tf.shape(line)[0] - 1
    return tf.transpose(tf.gather(line, tf.where((at < 0) | (at > end), end, at)), (2, 0, 1))


def draw(x: np.ndarray, real: np.ndarray, length: float, rng: np.random.Generator) -> Arrays:
    """Filters for series of about `length` steps, with thresholds from a sample `x` of them.

    Here and below, `x` is the channels and then their ranks.
    """
    channels, widest = x.shape[2] // 2, max((length - 1) / (TAPS - 1), 1)
    dilations = (widest ** np.linspace(0, 1, GROUPS)).astype("int32")
    mixtures = np.zeros((4 * channels, GROUPS), "float32")
    for group in range(GROUPS):
        count = int(2 ** rng.uniform(0, np.log2(min(channels, TAPS) + 1)))
        chosen = {group // 4 % channels, *rng.choice(channels, count - 1)}
        mixtures[group % 4 * channels + np.array([*chosen]), group] = rng.choice(
            [-1, 1], len(chosen)
        )
    weights = np.zeros((GROUPS, TAPS + 1, len(_SHAPES)), "float32")
    rows, steps = np.nonzero(real) if real.any() else (np.zeros(1, int),) * 2
    for group, line in enumerate(_lines(x, real, mixtures)):
        picks = rng.integers(len(rows), size=len(_SHAPES))
        taps = _taps(line, tf.constant(steps[picks], tf.int32), dilations[group]).numpy()
        outputs = taps[rows[picks], np.arange(len(picks))] @ _SHAPES.T
        slopes = 6 / (_RAMP * np.maximum(outputs.std(0), 1e-3))
        weights[group] = np.vstack([_SHAPES.T * slopes, 3 - outputs.diagonal() * slopes])
    stride = np.float32(max(length / MOST_PLACES, 1))
    return {"mixtures": mixtures, "dilations": dilations, "filters": weights, "stride": stride}


def features(x: Any, real: Any, arrays: Arrays) -> Any:
    """A row a series, in thirds: means over all the steps, over those clear of the ends, and early
    against late. `x` is zero where `real` is."""
    stride, steps = float(arrays["stride"]), tf.shape(x)[1]
    count = tf.range(tf.cast(steps, tf.float32) / stride)
    places = tf.cast(stride * (count + count * _GOLDEN % 1 * (stride > 1)), tf.int32)  # no aliasing
    places = tf.boolean_mask(places, places < steps)
    times, lengths = tf.cast(places, tf.float32)[None], tf.reduce_sum(real, 1, keepdims=True)
    inside = tf.cast(times < lengths, tf.float32)
    early = inside * tf.cos(np.pi * (times + 0.5) / tf.maximum(lengths, 1))

    def pooled(group: tuple) -> Any:
        line, dilation, weights = group
        reach = tf.cast(dilation * (TAPS // 2), tf.float32)
        clear = tf.cast((times >= reach) & (times < lengths - reach), tf.float32)
        means = tf.stack([inside, clear, early], 1)
        means /= tf.maximum(tf.reduce_sum(tf.abs(means), 2, keepdims=True), 1)
        taps = tf.reshape(_taps(line, places, dilation), (-1, TAPS))
        above = tf.nn.relu6(tf.nn.bias_add(taps @ weights[:-1], weights[-1]))
        return means @ tf.reshape(above, (tf.shape(x)[0], -1, len(_SHAPES)))

    groups = (_lines(x, real, arrays["mixtures"]), arrays["dilations"], arrays["filters"])
    result = tf.map_fn(pooled, groups, fn_output_signature=tf.float32, parallel_iterations=2)
    return tf.reshape(tf.transpose(result, (1, 2, 0, 3)), (-1, 3 * GROUPS * len(_SHAPES)))

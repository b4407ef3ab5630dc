"""Batched beam search, in ops that an export can hold."""

from collections.abc import Callable

import tensorflow as tf

from zoo._types import Nested, Tensor
from zoo.text.tokens import END, PAD, START

_NEVER = -1e9  # the log-probability of what is not allowed; -inf would make NaN


def search(
    step: Callable[[Tensor, Nested], tuple[Tensor, Nested]],
    states: Nested,
    limits: Tensor,
    width: int,
    length_penalty: float,
) -> tuple[Tensor, Tensor]:
    """The best (sources, steps) tokens, padded with 0 and without END, and their log-probabilities.

    `step(tokens, states)` gives logits and the next states, for `width` adjacent rows a source.
    A source gets at most its `limits` of tokens. A finished hypothesis keeps its place and score,
    so no result depends on how long the other sources take. The winner has the highest score over
    ((5 + length) / 6) ** length_penalty, as in Wu et al. (2016).
    """
    sources = tf.shape(limits)[0]
    firsts = tf.range(sources)[:, None] * width

    def extend(
        time: Tensor,
        last: Tensor,
        scores: Tensor,
        lengths: Tensor,
        states: Nested,
        path: tf.TensorArray,
    ) -> tuple:
        logits, states = step(tf.reshape(last, [-1]), states)
        size = logits.shape[-1]
        logs = tf.reshape(tf.nn.log_softmax(tf.cast(logits, tf.float32)), (sources, width, size))
        done = (last == END)[..., None]
        ids = tf.range(size)
        closing = done | (time >= limits)[:, None, None]
        allowed = (ids == END) | (~closing & (ids > END))
        totals = scores[..., None] + tf.where(allowed, tf.where(done, 0.0, logs), _NEVER)
        scores, best = tf.math.top_k(tf.reshape(totals, (sources, -1)), width)
        parents = firsts + best // size
        last = best % size
        rows = tf.reshape(parents, [-1])
        # A beam wider than the vocabulary has empty places, which must not keep the search going.
        last = tf.where(scores < _NEVER / 2, END, last)
        lengths = tf.gather(tf.reshape(lengths, [-1]), parents) + tf.cast(last != END, tf.float32)
        states = tf.nest.map_structure(lambda state: tf.gather(state, rows), states)
        path = path.write(time, tf.stack([tf.reshape(last, [-1]), rows]))
        return time + 1, last, scores, lengths, states, path

    blank = tf.zeros((sources, width))
    start = (
        tf.constant(0),
        tf.fill((sources, width), START),
        blank + tf.one_hot(0, width, 0.0, _NEVER),
        blank,
        states,
        tf.TensorArray(tf.int32, 0, dynamic_size=True, element_shape=(2, None)),
    )
    free = tf.TensorShape([None, width])
    rowwise = tf.nest.map_structure(lambda state: tf.TensorShape([None, *state.shape[1:]]), states)
    _, _, scores, lengths, _, path = tf.while_loop(
        lambda time, last, *_: (time == 0) | tf.reduce_any(last != END),
        extend,
        start,
        (tf.TensorShape([]), free, free, free, rowwise, None),
    )
    ranks = scores / ((6 + lengths) / 6) ** length_penalty
    winners = firsts[:, 0] + tf.argmax(ranks, 1, tf.int32)
    traced = tf.scan(
        lambda later, pairs: tf.gather(pairs, later[1], axis=1),
        path.stack(),
        tf.stack([winners, winners]),
        reverse=True,
    )
    tokens = tf.transpose(traced[:, 0])
    tokens = tf.where(tokens == END, PAD, tokens)
    longest = tf.reduce_max(tf.reduce_sum(tf.sign(tokens), 1))
    return tokens[:, :longest], tf.gather(tf.reshape(scores, [-1]), winners)

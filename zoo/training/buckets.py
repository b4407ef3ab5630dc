"""Batches of sequences of like length, so that little of a batch is padding."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

_MIXED = 100  # batches whose rows are sorted together: more wastes less, fewer shuffles better


class Ragged:
    """Sequences of any lengths in one array. Floats are padded with NaN, and ids with 0."""

    def __init__(self, values: np.ndarray, lengths: Any) -> None:
        blank = np.full((1, *values.shape[1:]), np.nan if values.dtype.kind == "f" else 0)
        self.values = np.concatenate([values, blank.astype(values.dtype)])
        self.lengths = np.asarray(lengths, "int64")
        self.starts = np.cumsum(self.lengths) - self.lengths

    @classmethod
    def of(cls, sequences: Sequence[Any]) -> "Ragged":
        return cls(np.concatenate(sequences), [len(sequence) for sequence in sequences])

    def __len__(self) -> int:
        return len(self.lengths)

    def padded(self, rows: Any) -> np.ndarray:
        """These rows, padded at the end to the longest one's length."""
        lengths = self.lengths[rows, None]
        steps = np.arange(max(lengths.max(), 1))
        return self.values[np.where(steps < lengths, self.starts[rows, None] + steps, -1)]


def by_length(lengths: np.ndarray, rows: np.ndarray, most_steps: int) -> list[np.ndarray]:
    """`rows` from short to long, in batches of at most `most_steps` with padding, or of one row."""
    rows = rows[np.argsort(lengths[rows], kind="stable")]
    sizes, batches, start = np.maximum(lengths[rows], 1), [], 0
    while start < len(rows):
        ahead = sizes[start : start + most_steps // sizes[start]]
        count = max(np.sum(ahead * np.arange(1, len(ahead) + 1) <= most_steps), 1)
        batches.append(rows[start : start + count])
        start += count
    return batches


def shuffled(
    lengths: np.ndarray, rows: np.ndarray, size: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Batches of about `size` rows without end. Each pass takes every row once."""
    while True:
        batches = []
        for pool in np.array_split(rng.permutation(rows), -(-len(rows) // (_MIXED * size))):
            pool = pool[np.argsort(lengths[pool], kind="stable")]
            batches += np.array_split(pool, -(-len(pool) // size))
        yield from (batches[index] for index in rng.permutation(len(batches)))


def dataset(batches: Callable[[], Iterator[Any]], free_length: int = 1) -> tf.data.Dataset:
    """What `batches()` yields, as nested arrays. The first `free_length` arrays vary in length."""
    first = next(batches())
    specs = [
        tf.TensorSpec(
            [None] * (1 + (i < free_length)) + [*x.shape[1 + (i < free_length) :]], x.dtype
        )
        for i, x in enumerate(tf.nest.flatten(first))
    ]
    signature = tf.nest.pack_sequence_as(first, specs)
    return tf.data.Dataset.from_generator(batches, output_signature=signature)

"""Where a training loop gets its batches: arrays in memory, or anything else that Keras reads."""

import dataclasses
import hashlib
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras.src.trainers import data_adapters


@dataclasses.dataclass
class Rows:
    """One epoch over arrays. Graph loops slice `order` themselves, and move `position` on."""

    tensors: Any
    order: Any
    size: int
    position: int = 0

    def __iter__(self) -> "Rows":
        return self

    def __next__(self) -> Any:
        if self.position >= len(self.order):
            raise StopIteration
        self.position += self.size
        with tf.device("CPU"):
            return take_rows(self.tensors, self.order[self.position - self.size : self.position])


def take_rows(tensors: Any, rows: Any) -> Any:
    return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), tensors)


def _packed(x: Any, y: Any, sample_weight: Any) -> tuple:
    return (x, y, sample_weight) if sample_weight is not None else (x,) if y is None else (x, y)


class ArrayBatches:
    """Arrays, shuffled by seed and epoch alone, so that workers and resumed runs agree."""

    def __init__(self, data: tuple, size: int, shuffle: bool) -> None:
        def convert(array: Any) -> Any:
            array = np.asarray(array)
            floating = array.dtype.kind == "f"
            return tf.constant(
                array.astype(keras.config.floatx(), copy=False) if floating else array
            )

        with tf.device("CPU"):
            self.tensors = tf.nest.map_structure(convert, data)
        self.rows, self.size, self.shuffle = len(tf.nest.flatten(data)[0]), size, shuffle
        self.count: int | None = -(-self.rows // size)
        batch = size if self.rows % size == 0 else None
        self.spec = tf.nest.map_structure(
            lambda tensor: tf.TensorSpec((batch, *tensor.shape[1:]), tensor.dtype), self.tensors
        )

    def epoch(self, seed: int, epoch: int) -> Rows:
        rng = np.random.default_rng([seed, epoch])
        order = rng.permutation(self.rows) if self.shuffle else np.arange(self.rows)
        return Rows(self.tensors, order.astype("int64"), self.size)

    def skip(self, epochs: int) -> None:
        """Nothing depends on earlier epochs."""

    def sample(self) -> Any:
        return self.tensors, self.size, self.shuffle


class DatasetBatches:
    """A `tf.data.Dataset`, `PyDataset`, generator or frame, through Keras's own adapters."""

    def __init__(self, steps_per_epoch: int | None, **arguments: Any) -> None:
        self.adapter = data_adapters.get_data_adapter(steps_per_epoch=steps_per_epoch, **arguments)
        self.dataset = self.adapter.get_tf_dataset()
        self.spec, self.count = (
            self.dataset.element_spec,
            steps_per_epoch or self.adapter.num_batches,
        )
        self.steps, self.iterator, self.used = steps_per_epoch, None, 0

    def epoch(self, seed: int, epoch: int) -> Any:
        """With `steps_per_epoch`, an epoch carries on where the last stopped, as in Keras."""
        exhausted = self.used >= (self.adapter.num_batches or np.inf)
        if self.iterator is None or not self.steps or exhausted:
            if self.iterator is not None:
                self.adapter.on_epoch_end()
            self.adapter.on_epoch_begin()
            self.iterator, self.used = iter(self.dataset), 0
        self.used += self.steps or 0
        return self.iterator

    def skip(self, epochs: int) -> None:
        """Read through finished epochs: only that puts a pipeline's shuffling where it was."""
        for epoch in range(epochs):
            for index, _ in enumerate(self.epoch(0, epoch), 1):
                if index == self.count:
                    break

    def sample(self) -> Any:
        """What tells this data from other data, without disturbing a pipeline's shuffling.

        That is the arrays, file names and numbers written into the pipeline, less its seeds. A
        generator has none, and is known by its first batch.
        """
        ignore = tf.data.experimental.ExternalStatePolicy.IGNORE
        serialized = self.dataset._as_serialized_graph(external_state_policy=ignore)
        graph = tf.compat.v1.GraphDef.FromString(serialized.numpy())
        nodes = [
            *graph.node,
            *(node for inner in graph.library.function for node in inner.node_def),
        ]
        if any(node.op == "GeneratorDataset" for node in nodes):
            return next(iter(self.dataset))
        constants = (node.attr["value"].tensor for node in nodes if node.op == "Const")
        return sorted(
            hashlib.sha256(tensor.SerializeToString()).hexdigest()
            for tensor in constants
            if tensor.dtype != tf.resource and (tensor.dtype != tf.int64 or tensor.tensor_shape.dim)
        )


Batches = ArrayBatches | DatasetBatches


def batches(
    x: Any,
    y: Any = None,
    sample_weight: Any = None,
    batch_size: int | None = None,
    shuffle: Any = False,
    steps: int | None = None,
    class_weight: Any = None,
) -> Batches:
    if batch_size is not None and batch_size < 1:
        raise ValueError(f"Expected batch_size >= 1, received {batch_size!r}.")
    data = _packed(x, y, sample_weight)
    leaves = tf.nest.flatten(data)
    if isinstance(x, list) and x and isinstance(leaves[0], int | float):
        raise ValueError(
            "Expected arrays, received lists of numbers. Pass np.array(x), np.array(y)."
        )
    numeric = all(
        isinstance(leaf, np.ndarray | tf.Tensor)
        and np.ndim(leaf)
        and np.asarray(leaf[:0]).dtype.kind in "biuf"
        for leaf in leaves
    )
    if numeric and not len(leaves[0]):
        raise ValueError("The data has no rows. Pass at least one sample.")
    plain = steps is None and shuffle != "batch"
    if numeric and plain and len({len(leaf) for leaf in leaves}) == 1:
        if class_weight is None:
            return ArrayBatches(data, batch_size or 32, bool(shuffle))
        if sample_weight is None and not tf.nest.is_nested(y):
            weights = data_adapters.data_adapter_utils.class_weight_to_sample_weights(
                y, class_weight
            )
            return ArrayBatches((x, y, weights), batch_size or 32, bool(shuffle))
    return DatasetBatches(
        steps,
        x=x,
        y=y,
        sample_weight=sample_weight,
        batch_size=batch_size,
        shuffle=shuffle and not isinstance(x, tf.data.Dataset),
        class_weight=class_weight,
    )

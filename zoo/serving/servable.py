"""What an export is made from: a function of named tensors, and a way to check it."""

import dataclasses
from collections.abc import Callable
from typing import TypeVar

import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator

from zoo._compat.structure import all_layers, graph_of
from zoo._types import Array, Arrays, Config, Nested, Tensor, Tensors
from zoo.layers import Masking, probes
from zoo.layers.states import state_variables

Size = TypeVar("Size", int, int | None)
Runner = Callable[[Arrays], Tensors]  # an export in its runtime: named inputs to named outputs
_TOLERANCE = 1e-4
_HALF_PRECISION_TOLERANCE = 3e-2
_PADDED_SHARE = 0.3
_POSITIVE_SHIFT = 5  # in standard deviations: for models that take only positive values


@dataclasses.dataclass
class Servable:
    function: Callable[..., Nested]  # takes the inputs in order; gives a tensor, or a dict of them
    inputs: list[tf.TensorSpec]  # named; None is the batch on axis 0 and the length on axis 1
    example: Callable[[Generator, int, int], list[Array]]  # for a batch size and a length
    reference: Callable[..., Nested]  # what the user gets before exporting, like `function`
    owners: list[keras.Layer]  # whose weights and tables `function` reads
    card: Config = dataclasses.field(default_factory=dict)
    tolerance: float = _TOLERANCE  # relative to the largest output


def named(outputs: Nested) -> Tensors:
    """Outputs under the names that TensorFlow's signatures give them."""
    if isinstance(outputs, dict):
        return outputs
    return {f"output_{index}": output for index, output in enumerate(keras.tree.flatten(outputs))}


def sized(spec: tf.TensorSpec, batch: Size, steps: Size) -> list[Size]:
    """The shape of `spec`, with these sizes wherever its own are free."""
    return [spec.shape[0] or batch] + [size or steps for size in spec.shape[1:]]


def example_input(
    model: keras.Model, spec: tf.TensorSpec, rng: Generator, batch: int, steps: int
) -> Array:
    """Random input on the scale that the model expects, with padding if it takes padding."""
    shape = sized(spec, batch, steps)
    layers = all_layers(model)
    vocabularies = [
        layer.input_dim for layer in layers if isinstance(layer, keras.layers.Embedding)
    ]
    if spec.dtype == tf.string:
        return rng.choice(["the cat sat", "", "zoo"], shape).astype(object)
    if not spec.dtype.is_floating or (vocabularies and len(shape) == 2):
        return rng.integers(min(vocabularies, default=2), size=shape).astype(spec.dtype.name)
    x = rng.normal(size=shape)
    x[rng.random(len(x)) < 0.5] += _POSITIVE_SHIFT
    for layer in layers:
        scaler = isinstance(layer, keras.layers.Normalization) and not layer.invert
        if scaler and np.size(layer.mean) in (1, shape[-1]):
            x = x * np.sqrt(np.ravel(layer.variance)) + np.ravel(layer.mean)
            break
    for layer in layers:
        padding = isinstance(layer, keras.layers.Masking) and len(shape) == 3
        if padding and (isinstance(layer, Masking) or not np.isnan(layer.mask_value)):
            x[rng.random(shape[:2]) < _PADDED_SHARE] = layer.mask_value
    return x.astype(spec.dtype.name)


def from_model(model: keras.Model) -> Servable:
    graph = graph_of(model)
    if graph is None:
        raise ValueError(
            f"The model {model.name!r} does not say what its input is. Start it with keras.Input, "
            "or wrap it: keras.Model(inputs, model(inputs))."
        )
    # A Sequential model without keras.Input keeps the size of the first batch that it saw.
    any_batch = isinstance(model, keras.Sequential) and not state_variables(model)
    inputs = []
    for x in graph.inputs:
        shape = (None, *x.shape[1:]) if any_batch else x.shape
        inputs.append(tf.TensorSpec(shape, x.dtype, "x" if len(graph.inputs) == 1 else x.name))

    def function(*tensors: Tensor) -> Nested:
        return model(keras.tree.pack_sequence_as(graph.input, tensors), training=False)

    def example(rng: Generator, batch: int, steps: int) -> list[Array]:
        return [example_input(model, spec, rng, batch, steps) for spec in inputs]

    def reference(*arrays: Array) -> Nested:
        with probes.on_cpu():  # cuDNN keeps the precision that it first ran a shape with
            return function(*map(tf.constant, arrays))

    half_precision = any("16" in str(layer.compute_dtype) for layer in all_layers(model))
    tolerance = _HALF_PRECISION_TOLERANCE if half_precision else _TOLERANCE
    card = {"kind": "model", "name": model.name}
    return Servable(function, inputs, example, reference, [model], card, tolerance)

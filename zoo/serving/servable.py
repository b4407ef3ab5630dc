"""What an export is made from: a function of named tensors, and a way to check it."""

import dataclasses
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator

from zoo.layers import Masking
from zoo.layers.states import state_variables

Arrays = dict[str, np.ndarray]


@dataclasses.dataclass
class Servable:
    function: Callable[..., Any]  # takes the inputs in order; gives a tensor, or a dict of them
    inputs: list[tf.TensorSpec]  # named; None is the batch on axis 0 and the length on axis 1
    example: Callable[[Generator, int, int], list[np.ndarray]]  # for a batch size and a length
    reference: Callable[..., Any]  # what the user gets before exporting, like `function`
    owners: list[keras.Layer]  # whose weights and tables `function` reads
    card: dict[str, Any] = dataclasses.field(default_factory=dict)
    tolerance: float = 1e-4  # relative to the largest output


def named(outputs: Any) -> dict[str, Any]:
    """Outputs under the names that TensorFlow's signatures give them."""
    if isinstance(outputs, dict):
        return outputs
    return {f"output_{index}": output for index, output in enumerate(keras.tree.flatten(outputs))}


def example_input(
    model: keras.Model, spec: tf.TensorSpec, rng: Generator, batch: int, steps: int
) -> np.ndarray:
    """Random input on the scale that the model expects, with padding if it takes padding."""
    shape = [spec.shape[0] or batch, *(size or steps for size in spec.shape[1:])]
    layers = list(model._flatten_layers())
    vocabularies = [
        layer.input_dim for layer in layers if isinstance(layer, keras.layers.Embedding)
    ]
    if spec.dtype == tf.string:
        return rng.choice(["the cat sat", "", "zoo"], shape).astype(object)
    if not spec.dtype.is_floating or (vocabularies and len(shape) == 2):
        return rng.integers(min(vocabularies, default=2), size=shape).astype(spec.dtype.name)
    x = rng.normal(size=shape)
    x[rng.random(len(x)) < 0.5] += 5  # for models that take only positive values
    for layer in layers:
        scaler = isinstance(layer, keras.layers.Normalization) and not layer.invert
        if scaler and np.size(layer.mean) in (1, shape[-1]):
            x = x * np.sqrt(np.ravel(layer.variance)) + np.ravel(layer.mean)
            break
    for layer in layers:
        padding = isinstance(layer, keras.layers.Masking) and len(shape) == 3
        if padding and (isinstance(layer, Masking) or not np.isnan(layer.mask_value)):
            x[rng.random(shape[:2]) < 0.3] = layer.mask_value
    return x.astype(spec.dtype.name)


def from_model(model: keras.Model) -> Servable:
    if not getattr(model, "inputs", None):
        raise ValueError(
            f"The model {model.name!r} does not say what its input is. Start it with keras.Input, "
            "or wrap it: keras.Model(inputs, model(inputs))."
        )
    structure = model.input if isinstance(model, keras.Function) else model._functional.input
    single = len(model.inputs) == 1
    # A Sequential model without keras.Input keeps the size of the first batch that it saw.
    free = isinstance(model, keras.Sequential) and not state_variables(model)
    inputs = [
        tf.TensorSpec((None, *x.shape[1:]) if free else x.shape, x.dtype, "x" if single else x.name)
        for x in model.inputs
    ]

    def function(*tensors: Any) -> Any:
        return model(keras.tree.pack_sequence_as(structure, tensors), training=False)

    def example(rng: Generator, batch: int, steps: int) -> list[np.ndarray]:
        return [example_input(model, spec, rng, batch, steps) for spec in inputs]

    def reference(*arrays: np.ndarray) -> Any:
        return function(*map(tf.constant, arrays))

    coarse = any("16" in str(layer.compute_dtype) for layer in model._flatten_layers())
    card = {"kind": "model", "name": model.name}
    return Servable(function, inputs, example, reference, [model], card, 3e-2 if coarse else 1e-4)

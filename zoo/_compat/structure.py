"""What a Keras model is made of: its layers at any depth, and the graph that joins them."""

import dataclasses

import keras

from zoo._types import Nested

from .capability import Capability, expect


@dataclasses.dataclass(frozen=True)
class Call:
    """One use of a layer or an operation in a model's graph."""

    operation: keras.Operation
    inputs: list[keras.KerasTensor]
    outputs: list[keras.KerasTensor]
    args: tuple  # as they were passed, with the inputs in their places
    kwargs: dict[str, Nested]


def all_layers(layer: keras.Layer) -> list[keras.Layer]:
    """`layer` first, then every layer inside it, each once."""
    if LAYER_LISTS.works():
        return list(layer._flatten_layers())
    found = {id(layer): layer}
    waiting = [layer]
    while waiting:
        for value in _attributes(waiting.pop()):
            if isinstance(value, keras.Layer) and id(value) not in found:
                found[id(value)] = value
                waiting.append(value)
    return list(found.values())


def _attributes(layer: keras.Layer) -> list[object]:
    if isinstance(layer, keras.Model):
        return layer.layers
    values: list[object] = []
    for value in vars(layer).values():
        if isinstance(value, dict):
            values.extend(value.values())
        elif isinstance(value, list | tuple):
            values.extend(value)
        else:
            values.append(value)
    return values


def graph_of(model: keras.Model) -> keras.Model | None:
    """The Functional model that does `model`'s work. A subclassed or unbuilt model has none."""
    if isinstance(model, keras.Function):
        return model
    if not isinstance(model, keras.Sequential) or not getattr(model, "inputs", None):
        return None
    if GRAPHS.works():
        return model._functional
    outputs = model.outputs
    return keras.Model(model.inputs[0], outputs[0] if len(outputs) == 1 else outputs)


def calls_by_depth(graph: keras.Model) -> list[list[Call]]:
    """The calls in a Functional model, from its inputs on. Those in one list are side by side.

    Calls that only compute a mask for Keras to pass on are left out.
    """
    GRAPHS.require()
    needed = {id(tensor) for tensor in graph.outputs}
    levels = []
    for _, nodes in sorted(graph._nodes_by_depth.items()):  # from the outputs back
        used = (node for node in nodes if needed.intersection(map(id, node.output_tensors)))
        if calls := [_call(node) for node in used]:
            needed.update(id(tensor) for call in calls for tensor in call.inputs)
            levels.append(calls)
    return levels[::-1]


def _call(node: Nested) -> Call:
    """Keras 3.13 records the masks that travel with a layer's inputs as further inputs."""
    masks = {id(getattr(tensor, "_keras_mask", None)) for tensor in node.input_tensors}
    inputs = [tensor for tensor in node.input_tensors if id(tensor) not in masks]
    arguments = node.arguments
    return Call(node.operation, inputs, node.output_tensors, arguments.args, arguments.kwargs)


def _check_layer_lists() -> None:
    inner = keras.layers.Identity()
    outer = keras.layers.TimeDistributed(inner)
    expect(all_layers(outer) == [outer, inner], "a wrapper and then its layer")


def _check_graphs() -> None:
    layer = keras.layers.Identity()
    graph = graph_of(keras.Sequential([keras.Input((1,)), layer]))
    _, (call,) = calls_by_depth(graph)
    expect(call.operation is layer and len(call.inputs) == 1, "the input and then the layer")


LAYER_LISTS = Capability(
    "Keras's lists of nested layers", _check_layer_lists, "It searches their attributes instead."
)
GRAPHS = Capability(
    "the graph of a Functional model",
    _check_graphs,
    "Streams need it; for those, upgrade zoo or install an earlier Keras.",
)

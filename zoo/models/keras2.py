"""Open a model that Keras 2 saved as HDF5.

Keras 3 has dropped settings that these files hold, and gives `hard_sigmoid` another slope. Here the
file only chooses among the classes and settings listed below; nothing that it names is imported.
"""

import json
from pathlib import Path

import h5py
import keras
import numpy as np

from zoo import layers
from zoo._compat.structure import all_layers
from zoo._types import Array, Config, Nested, PathLike

from .network import Network, Sequential

_KERAS_LAYERS = """
    Activation Add AdditiveAttention Attention Average AveragePooling1D BatchNormalization
    Concatenate Conv1D Dense Dot Dropout ELU Embedding Flatten GaussianNoise GlobalAveragePooling1D
    GlobalMaxPooling1D LayerNormalization LeakyReLU MaxPooling1D Multiply Permute ReLU RepeatVector
    Rescaling Reshape Softmax SpatialDropout1D Subtract
"""
_ZOO_LAYERS = "Bidirectional GRU LSTM Masking SimpleRNN TimeDistributed"
_LAYERS = {
    **{name: getattr(keras.layers, name) for name in _KERAS_LAYERS.split()},
    **{name: getattr(layers, name) for name in _ZOO_LAYERS.split()},
}
_MODELS = ("Sequential", "Functional", "Model")
_ACTIVATIONS = "elu exponential gelu linear relu selu sigmoid softmax softplus softsign swish tanh"
_REGULARIZERS = ("L1", "L2", "L1L2")
_CONSTRAINTS = ("MaxNorm", "MinMaxNorm", "NonNeg", "UnitNorm")
_DROPPED = ("batch_input_shape", "implementation", "input_length", "time_major")
_WIDTHS = ("units", "filters", "input_dim", "output_dim")
_HARD_SIGMOID_RATIO = 0.2 * 6  # its slope is 0.2 in Keras 2, and 1/6 in Keras 3
_MOST_COMPRESSION = 4  # Keras does not compress weights, and other tools gain little on them


class _UnsupportedError(Exception):
    """The file holds something that this reader does not know."""


def load_h5(path: PathLike) -> keras.Model:
    """A Keras 2 model of standard layers, on zoo's, with the same outputs. It is not compiled."""
    path = Path(path)
    try:
        with h5py.File(path, "r") as file:
            return _read(file, path.stat().st_size)
    except _UnsupportedError as error:
        raise ValueError(
            f"{path} holds {error}, which zoo does not open. If you trust the file, open it with "
            "the Keras that wrote it (Keras 2 is the package tf_keras), and copy its weights with "
            "get_weights and set_weights."
        ) from None
    except (OSError, LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise ValueError(
            f"{path} is damaged, or is not a model that Keras 2 saved ({error}). Name a file from "
            "model.save."
        ) from None


def _read(file: h5py.File, file_bytes: int) -> keras.Model:
    if "model_config" not in file.attrs:
        raise _UnsupportedError("weights without their model")
    version = _text(file.attrs["keras_version"])
    if not version.startswith("2."):
        raise _UnsupportedError(f"a model of Keras {version}")
    stored = _stored_weights(file, file_bytes)
    widths = {size for weights in stored.values() for weight in weights for size in weight.shape}
    model = _Builder(widths).model(json.loads(_text(file.attrs["model_config"])), outermost=True)
    for layer in model.layers:
        weights = [*layer.trainable_weights, *layer.non_trainable_weights]  # the file's order
        for weight, values in zip(weights, stored.get(layer.name, []), strict=True):
            weight.assign(values)
    for layer in all_layers(model):
        if isinstance(layer, keras.layers.LSTM | keras.layers.GRU):
            _keep_gate_slope(layer)
    return model


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


def _stored_weights(file: h5py.File, file_bytes: int) -> dict[str, list[Array]]:
    """Each outermost layer's weights, which must lie in this file itself."""
    if file.visititems_links(lambda _, link: not isinstance(link, h5py.HardLink) or None):
        raise _UnsupportedError("a link to other data")
    datasets = {
        name: [group[_text(weight)] for weight in group.attrs["weight_names"]]
        for name, group in file["model_weights"].items()
    }
    every = [dataset for group in datasets.values() for dataset in group]
    if any(dataset.external or dataset.is_virtual for dataset in every):
        raise _UnsupportedError("a link to other data")
    if sum(dataset.nbytes for dataset in every) > _MOST_COMPRESSION * file_bytes:
        raise ValueError("its weights are larger than it is")
    return {name: [dataset[()] for dataset in group] for name, group in datasets.items()}


def _keep_gate_slope(layer: keras.layers.LSTM | keras.layers.GRU) -> None:
    """Scale the gates' weights so that Keras 3's `hard_sigmoid` gives what Keras 2's did."""
    if layer.cell.recurrent_activation is not keras.activations.hard_sigmoid:
        return
    is_gate = [1, 1, 0, 1] if isinstance(layer, keras.layers.LSTM) else [1, 1, 0]
    factors = np.where(np.repeat(is_gate, layer.cell.units), _HARD_SIGMOID_RATIO, 1)
    for weight in layer.cell.weights:
        weight.assign(weight.numpy() * factors)


class _Builder:
    """Makes models and layers from Keras 2's configs."""

    def __init__(self, widths: set[int]) -> None:
        self._widths = widths  # of the stored weights: no layer is built that they could not fill

    def model(self, entry: Config, outermost: bool = False) -> keras.Model:
        config = entry["config"]
        if isinstance(config, list):  # before Keras 2.2.3
            config = {"layers": config}
        if entry["class_name"] == "Sequential":
            return self._sequential(config, Sequential if outermost else keras.Sequential)
        if entry["class_name"] not in _MODELS:
            raise _UnsupportedError(f"a model of the class {entry['class_name']}")
        return self._functional(config)

    def _sequential(self, config: Config, kind: type[keras.Sequential]) -> keras.Model:
        entries = config["layers"]
        stack = [self._layer(entry) for entry in entries if entry["class_name"] != "InputLayer"]
        first = entries[0]["config"]
        if shape := first.get("batch_input_shape") or config.get("build_input_shape"):
            stack.insert(0, keras.Input(batch_shape=shape, dtype=first.get("dtype")))
        return kind(stack, name=config.get("name"))

    def _functional(self, config: Config) -> keras.Model:
        outputs: dict[tuple[str, int], list[keras.KerasTensor]] = {}  # by layer and node
        waiting = []
        for entry in config["layers"]:
            name, settings = entry["name"], entry["config"]
            if entry["class_name"] == "InputLayer":
                shape = settings["batch_input_shape"]
                outputs[name, 0] = [
                    keras.Input(batch_shape=shape, dtype=settings["dtype"], name=name)
                ]
                continue
            layer = self._layer(entry)
            first_node = 1 if getattr(layer, "inputs", None) else 0  # a model's 0 is its own graph
            for number, node in enumerate(entry["inbound_nodes"], first_node):
                waiting.append(((name, number), layer, node))
        while waiting:  # a shared layer's later calls can depend on layers listed after it
            ready = [call for call in waiting if all((s[0], s[1]) in outputs for s in call[2])]
            if not ready:
                raise ValueError("its layers are not connected")
            for key, layer, node in ready:
                outputs[key] = _called(layer, node, outputs)
            waiting = [call for call in waiting if call[0] not in outputs]
        inputs = _tensors(config["input_layers"], outputs)
        return Network(inputs, _tensors(config["output_layers"], outputs), name=config["name"])

    def _layer(self, entry: Config) -> keras.Layer:
        kind, config = entry["class_name"], entry["config"]
        if kind in _MODELS:
            return self.model(entry)
        if kind not in _LAYERS:
            raise _UnsupportedError(f"a layer of the class {kind}")
        if config.get("time_major"):
            raise _UnsupportedError("a layer with time_major=True")
        settings = {
            key: self._setting(key, value)
            for key, value in config.items()
            if key not in _DROPPED and not key.endswith("_initializer") and value is not None
        }
        if kind == "Bidirectional":
            settings["merge_mode"] = config["merge_mode"]  # None is not its default
        elif kind == "GRU":
            settings.setdefault("reset_after", False)  # as it was before there was a choice
        elif kind == "LeakyReLU":
            settings["negative_slope"] = settings.pop("alpha")
        trainable = settings.pop("trainable", True)  # not every constructor takes it
        layer = _LAYERS[kind](**settings)
        if not trainable:
            layer.trainable = False
        return layer

    def _setting(self, key: str, value: Nested) -> object:
        if key in ("layer", "backward_layer"):
            return self._layer(value)
        if key.endswith("_regularizer") and value["class_name"] in _REGULARIZERS:
            return getattr(keras.regularizers, value["class_name"])(**value["config"])
        if key.endswith("_constraint") and value["class_name"] in _CONSTRAINTS:
            return getattr(keras.constraints, value["class_name"])(**value["config"])
        if key.endswith("activation"):
            known = value in _ACTIVATIONS.split()
            if not known and (key, value) != ("recurrent_activation", "hard_sigmoid"):
                raise _UnsupportedError(f"the {key} {value}")
        elif isinstance(value, dict) or key.endswith(("_regularizer", "_constraint")):
            raise _UnsupportedError(f"an object of its own as a layer's {key}")
        if key in _WIDTHS and value not in self._widths:
            raise ValueError(f"no weight fits {key}={value}")
        if key == "axis" and isinstance(value, list) and len(value) == 1:
            return value[0]
        return value


def _called(layer: keras.Layer, node: list, outputs: dict) -> list[keras.KerasTensor]:
    """Call a layer on a node's sources, each of which is [layer, node, output, arguments]."""
    tensors = [outputs[source[0], source[1]][source[2]] for source in node]
    arguments = dict(node[0][3]) if len(node[0]) > 3 else {}
    if unknown := arguments.keys() - {"training", "use_causal_mask"}:
        raise _UnsupportedError(f"a call with the argument {min(unknown)}")
    if isinstance(layer, keras.layers.RNN | keras.layers.Bidirectional) and len(tensors) > 1:
        arguments["initial_state"] = tensors[1:]
        tensors = tensors[:1]
    return keras.tree.flatten(layer(tensors[0] if len(tensors) == 1 else tensors, **arguments))


def _tensors(references: list | dict, outputs: dict) -> Nested:
    """A model's inputs or outputs: one tensor, or a list or dictionary of them."""
    if isinstance(references, dict):
        return {name: _tensors(reference, outputs) for name, reference in references.items()}
    if isinstance(references[0], str):
        name, node, index = references
        return outputs[name, node][index]
    tensors = [_tensors(reference, outputs) for reference in references]
    return tensors[0] if len(tensors) == 1 else tensors

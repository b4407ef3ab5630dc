"""Keras's recurrent layers, with masks passed on and a choice of paths through time."""

import functools
import os
from typing import Any, NamedTuple

import keras
from keras import activations, ops

from .masks import run_right_padded, zero_padding

Result = tuple[Any, Any, list[Any]]


class Path(NamedTuple):
    """How a layer goes through time ("kernel", "cudnn" or "portable"), and why."""

    name: str
    reason: str


class Recurrent(keras.layers.RNN):
    """What zoo's recurrent layers share. A subclass with no `kernel_cell` is always portable."""

    kernel_cell: str | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.supports_masking = True
        if regularizer := kwargs.get("activity_regularizer"):  # Keras's SimpleRNN drops it
            self.activity_regularizer = keras.regularizers.get(regularizer)

    def build(self, sequences_shape: tuple, initial_state_shape: Any = None) -> None:
        super().build(sequences_shape, initial_state_shape)
        self.input_spec = keras.InputSpec(ndim=3, axes={-1: sequences_shape[-1]})

    def call(
        self,
        sequences: Any,
        initial_state: Any = None,
        mask: Any = None,
        training: bool = False,
        sequences_mask: Any = None,  # where Keras puts the mask when a state is passed too
    ) -> Any:
        mask = keras.tree.flatten(sequences_mask if mask is None else mask)[0]
        if mask is not None:
            mask = ops.cast(mask[..., 0] if len(mask.shape) == 3 else mask, "bool")
        return super().call(sequences, initial_state=initial_state, mask=mask, training=training)

    def compute_mask(self, inputs: Any, mask: Any) -> Any:
        mask = keras.tree.flatten(mask)[0]
        if mask is not None and self.go_backwards and self.return_sequences:
            mask = ops.flip(mask, 1)  # as the outputs are
        return super().compute_mask(inputs, mask)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        for owner, name in (
            (self, "use_cudnn"),
            (self.cell, "implementation"),
            (self.cell, "seed"),
        ):
            if hasattr(owner, name):  # Keras's configs lose these
                config[name] = getattr(owner, name)
        return config

    def path(self, training: bool = False) -> Path:
        """The path that a call from here would take, and why."""
        if keras.backend.backend() != "tensorflow":
            return Path("portable", f"the backend is {keras.backend.backend()}")
        from . import probes

        if reason := probes.why_graph_must_be_portable(training):
            return Path("portable", reason)
        if probes.gpu_visible():
            allowed = getattr(self, "use_cudnn", False) and not self.cell.recurrent_dropout
            if allowed and probes.cudnn_takes(self):
                return Path("cudnn", "a GPU is visible")
            return Path("portable", "a GPU is visible, and Keras has no cuDNN path for this layer")
        if reason := self.why_no_kernel(training):
            return Path("portable", reason)
        return Path("kernel", "float32 on a CPU, with standard options")

    def why_no_kernel(self, training: bool = False) -> str | None:
        """The option, if any, that the CPU kernels do not cover."""
        cell = self.cell
        gate = getattr(cell, "recurrent_activation", activations.sigmoid)
        mask_a_gate = getattr(cell, "dropout", 0) and hasattr(cell, "dropout_mask_count")
        obstacles: dict[str, Any] = {
            "this cell has no kernel": self.kernel_cell is None,
            "the kernels need POSIX threads": os.name != "posix",
            f"the dtype policy is {self.dtype_policy.name}": self.dtype_policy.name != "float32",
            "activation is not tanh": getattr(cell, "activation", None) is not activations.tanh,
            "recurrent_activation is not sigmoid": gate is not activations.sigmoid,
            "reset_after is off": not getattr(cell, "reset_after", True),
            "use_cudnn=True demands a GPU": getattr(self, "use_cudnn", False) is True,
            "recurrent_dropout is on": training and getattr(cell, "recurrent_dropout", None),
            "dropout has a mask for each gate": training and mask_a_gate,
        }
        return next((reason for reason, applies in obstacles.items() if applies), None)

    def kernel_weights(self) -> list[Any]:
        """The input matrix, the recurrent matrix and the bias, as the kernels take them."""
        cell = self.cell
        rows = (2,) if self.kernel_cell == "gru" else ()
        bias = ops.zeros((*rows, cell.kernel.shape[1])) if cell.bias is None else cell.bias
        return [cell.kernel, getattr(cell, "recurrent_kernel", None), bias]

    def _maybe_config_dropout_masks(self, *_: Any) -> None:
        """Keras draws them outside training too, which ONNX cannot hold. See `inner_loop`."""

    def inner_loop(
        self, sequences: Any, initial_state: Any, mask: Any, training: bool = False
    ) -> Result:
        if training:
            super()._maybe_config_dropout_masks(self.cell, sequences[:, 0], initial_state)
        states, path = list(initial_state), self.path(training).name
        if path == "kernel":
            if training and 0 < getattr(self.cell, "dropout", 0) < 1:
                sequences = sequences * self.cell.get_dropout_mask(sequences[:, 0])[:, None]
            return self._kernel_loop(sequences, states, mask, training)
        sequences = zero_padding(sequences, mask)  # NaN in padding would reach the gradients
        if path == "cudnn" or (
            hasattr(self, "use_cudnn") and keras.backend.backend() != "tensorflow"
        ):
            loop = functools.partial(super().inner_loop, training=training)
            if path == "cudnn" and mask is not None:
                return run_right_padded(self, loop, sequences, states, mask)
            if mask is None:
                return loop(sequences, states, None)
        if self._maps_to_onnx():
            loop = functools.partial(self._kernel_loop, training=False)
            if mask is None:
                return loop(sequences, states, None)
            return run_right_padded(self, loop, sequences, states, mask)
        return self.portable_loop(sequences, states, mask, training)

    def portable_loop(self, sequences: Any, states: list[Any], mask: Any, training: bool) -> Result:
        return keras.layers.RNN.inner_loop(self, sequences, states, mask, training)

    def portable_twin(self, x: Any, mask: Any, *tensors: Any) -> list[Any]:
        """What the kernel op computes from these inputs, by the portable path."""
        weights, states = tensors[:3], [state for state in tensors[3:] if state is not None]
        pairs = zip(self.kernel_weights(), weights, strict=True)
        with keras.StatelessScope([pair for pair in pairs if isinstance(pair[0], keras.Variable)]):
            last, outputs, states = self.portable_loop(zero_padding(x, mask), states, mask, False)
        self._maybe_reset_dropout_masks(self.cell)
        return [outputs if self.return_sequences else last[:, None], *states]

    def _maps_to_onnx(self) -> bool:
        """In zoo's ONNX export, the kernel op stands in for ONNX's own LSTM, GRU and RNN."""
        if keras.backend.backend() != "tensorflow":
            return False
        from . import probes

        native = self.kernel_cell in ("simple_rnn", "lstm", "gru")
        return native and probes.export_format.get() == "onnx" and not self.why_no_kernel()

    def _kernel_loop(self, sequences: Any, states: list[Any], mask: Any, training: bool) -> Result:
        from zoo.kernels import ops as kernels

        from . import probes

        y, *final = kernels.recur(
            self,
            [sequences, mask, *self.kernel_weights(), *[*states, None][:2]],
            sequences=self.return_sequences,
            reverse=self.go_backwards,
            zero_masked=self.zero_output_for_mask,
            keep=probes.tape_active(),
            threads=kernels.thread_count(),
        )
        return y[:, -1] if self.return_sequences else ops.squeeze(y, 1), y, final[: len(states)]


@keras.saving.register_keras_serializable("zoo")
class SimpleRNN(Recurrent, keras.layers.SimpleRNN):
    """`keras.layers.SimpleRNN`: the same arguments, weights and numbers, faster on a CPU."""

    kernel_cell = "simple_rnn"


@keras.saving.register_keras_serializable("zoo")
class LSTM(Recurrent, keras.layers.LSTM):
    """`keras.layers.LSTM`: the same arguments, weights and numbers, faster on a CPU."""

    kernel_cell = "lstm"


@keras.saving.register_keras_serializable("zoo")
class GRU(Recurrent, keras.layers.GRU):
    """`keras.layers.GRU`: the same arguments, weights and numbers, faster on a CPU."""

    kernel_cell = "gru"


def paths(model: keras.Model, training: bool = False) -> dict[str, Path]:
    """The path of each recurrent layer in `fit` (with `training`) or in `predict`, by name."""
    found = {}
    for layer in model._flatten_layers():
        if not isinstance(layer, keras.layers.RNN):
            continue
        if not isinstance(layer, Recurrent):
            found[layer.name] = Path("portable", "this is Keras's own layer; see zoo.convert")
        elif keras.backend.backend() == "tensorflow" and model.jit_compile:
            found[layer.name] = Path("portable", "XLA compiles the step itself")
        else:
            found[layer.name] = layer.path(training)
    return found

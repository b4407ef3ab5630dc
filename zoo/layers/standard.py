"""The base of SimpleRNN, LSTM and GRU, which cuDNN and ONNX have fused forms of."""

import functools
from typing import TYPE_CHECKING

from keras import activations, ops

from zoo._compat.recurrent_layers import Result
from zoo._types import Config, Tensor

from .masks import Loop, run_right_padded, zero_padding
from .recurrent import Path, Recurrent, on_tensorflow

if TYPE_CHECKING:
    from zoo.kernels.compiler.tracing import Trace

ONNX_MARKER = "ZooOnnxRecurrence"


class Standard(Recurrent):
    """A layer whose cell is Keras's own."""

    onnx_gates: tuple[int, ...]  # where Keras keeps each gate of ONNX's operator

    def get_config(self) -> Config:
        """Keras's own loses these."""
        config = super().get_config() | {"seed": self.cell.seed}
        if hasattr(self, "use_cudnn"):
            config |= {"use_cudnn": self.use_cudnn, "implementation": self.cell.implementation}
        return config

    def path_on_gpu(self) -> Path:
        from . import probes

        allowed = getattr(self, "use_cudnn", False) and not self.cell.recurrent_dropout
        if allowed and probes.cudnn_takes(self):
            return Path("cudnn", "a GPU is visible")
        return super().path_on_gpu()

    def why_no_kernel(self, training: bool = False) -> str | None:
        if getattr(self, "use_cudnn", False) is True:
            return "use_cudnn=True demands a GPU"
        return super().why_no_kernel(training)

    def trace(self, training: bool = False) -> "Trace | str":
        drops = bool(self.cell.dropout or self.cell.recurrent_dropout)
        return super().trace(training and drops)  # without dropout, one trace serves both

    def run_through_time(
        self, sequences: Tensor, states: list[Tensor], mask: Tensor | None, training: bool
    ) -> Result:
        if not on_tensorflow():
            if mask is None and hasattr(self, "use_cudnn"):
                return self.backend_loop(sequences, states, None, training)
            return super().run_through_time(sequences, states, mask, training)
        if self.path(training).name == "cudnn":
            loop: Loop = functools.partial(self._cudnn_loop, training=training)
        elif self._maps_to_onnx():
            loop = self._mark_for_onnx
        else:
            return super().run_through_time(sequences, states, mask, training)
        if mask is None:
            return loop(sequences, states, None)
        return run_right_padded(self, loop, zero_padding(sequences, mask), states, mask)

    def _cudnn_loop(
        self, sequences: Tensor, states: list[Tensor], mask: Tensor | None, training: bool
    ) -> Result:
        """cuDNN dies on an empty batch, which a replica may get; it is given one row of zeros."""
        if sequences.shape[0]:
            return self.backend_loop(sequences, states, mask, training)
        rows = ops.shape(sequences)[0]

        def filled(tensor: Tensor, value: object = 0) -> Tensor:
            amounts = [(0, ops.maximum(1 - rows, 0))] + [(0, 0)] * (len(tensor.shape) - 1)
            longer = ops.pad(tensor, amounts, constant_values=value)
            longer.set_shape((None, *tensor.shape[1:]))
            return longer

        sequences, states = filled(sequences), [filled(state) for state in states]
        if training and self.cell.dropout:  # the mask was drawn for the batch without that row
            self.cell.reset_dropout_mask()
        mask = None if mask is None else filled(mask, True)
        last, outputs, states = self.backend_loop(sequences, states, mask, training)
        return last[:rows], outputs[:rows], [state[:rows] for state in states]

    def _maps_to_onnx(self) -> bool:
        from . import acceleration, probes

        cell = self.cell
        return (
            probes.export_format.get() == "onnx"
            and self.dtype_policy.name == "float32"
            and cell.activation is activations.tanh
            and getattr(cell, "recurrent_activation", activations.sigmoid) is activations.sigmoid
            and getattr(cell, "reset_after", True)
            and not acceleration.why_no_kernels()  # the marker is an op of zoo's own, as they are
        )

    def _mark_for_onnx(
        self, sequences: Tensor, states: list[Tensor], mask: Tensor | None
    ) -> Result:
        """Leave an op in the graph, which zoo's ONNX export replaces with ONNX's own operator."""
        import tensorflow as tf

        from zoo._compat import custom_ops

        cell = self.cell
        bias = ops.zeros(cell.kernel.shape[1:]) if cell.bias is None else cell.bias
        tensors = [sequences, cell.kernel, cell.recurrent_kernel, bias, *states]
        table = [self.return_sequences, self.go_backwards, mask is not None, *self.onnx_gates]
        inputs = [
            tf.constant([int(entry) for entry in table], tf.int64),
            tf.constant([], tf.bool) if mask is None else mask,
            *map(tf.convert_to_tensor, tensors),
        ]
        custom_ops.register(ONNX_MARKER)
        y, *final = custom_ops.apply(ONNX_MARKER, inputs, 1 + len(states))
        steps = sequences.shape[1] if self.return_sequences else 1
        y = tf.ensure_shape(y, (sequences.shape[0], steps, self.units))
        final = [tf.ensure_shape(state, (sequences.shape[0], self.units)) for state in final]
        return final[0], y, final

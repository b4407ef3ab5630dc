"""`zoo.Decoder`."""

import functools
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from zoo import layers
from zoo._arguments import check_count
from zoo._compat.masks import mask_of
from zoo._types import Array, Arrays, Nested, Tensor, Tensors
from zoo.layers import probes
from zoo.layers.decoder import Memory
from zoo.models.seq2seq import teacher_forced

from . import beam
from .servable import Servable, example_input

_ROWS_AT_ONCE = 256


class Decoder:
    """Runs an `encoder_decoder` or `one_to_many` model on its own outputs, carrying its state.

    Args:
        max_length: the most tokens to write; for a model of numbers, the steps to write.
        width: of the beam; 1 is greedy decoding.
        length_penalty: 0 picks the likeliest sequence, which favours short ones; 1 about evens
            that out.
        render: TensorFlow ops from padded tokens to a result, such as a text. An export has them.
    """

    def __init__(
        self,
        model: keras.Model,
        max_length: int,
        *,
        width: int = 1,
        length_penalty: float = 0.6,
        render: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        last = getattr(model, "layers", [None])[-1]
        if not isinstance(last, layers.AttentionDecoder):
            raise ValueError(
                "Decoder: expected a model from encoder_decoder or one_to_many. For a causal "
                "model, use zoo.Stream."
            )
        self.max_length = check_count("Decoder", "max_length", max_length)
        self.width = check_count("Decoder", "width", width)
        if width > 1 and not last.tokens:
            raise ValueError(
                "Decoder: a beam needs tokens. Leave width out for a model of numbers."
            )
        self.length_penalty = length_penalty
        self.render = render
        self.model = model
        self._layer = last
        self._encoder = keras.Model(model.inputs[0], last.input[1])
        self._spec = tf.TensorSpec(model.inputs[0].shape, model.inputs[0].dtype, "source")

    def decode(self, sources: Array | list) -> Arrays:
        """Gives "tokens", padded with 0, and "score", their log-probability, END included.

        A model of numbers gives "values". With `render`, its result is "output".
        """
        sources = self._checked(sources)
        size = max(_ROWS_AT_ONCE // self.width, 1)
        parts = [
            self._traced(tf.constant(sources[i : i + size])) for i in range(0, len(sources), size)
        ]
        return tf.nest.map_structure(lambda *arrays: np.concatenate(arrays), *parts)

    def alignment(self, sources: Array | list, tokens: Array | list) -> Array:
        """(sources, tokens + 1, source steps): where the last layer looks for each, and for END."""
        if not self._layer.attention:
            raise ValueError("This model has no attention.")
        memory = self.remember(tf.constant(self._checked(sources)))
        blank = [None] * len(self._layer.rnns)
        previous = teacher_forced(tokens)[0] if self._layer.tokens else tokens
        return np.array(self._layer.advance(tf.constant(previous), memory, blank)[2][-1])

    def remember(self, sources: Tensor) -> Memory:
        values = self._encoder(sources, training=False)
        return self._layer.remember(values, mask_of(values))

    def step(self, previous: Tensor, memory: Memory, states: Nested) -> tuple[Tensor, Nested]:
        outputs, states, _ = self._layer.advance(previous[:, None], memory, states)
        return outputs[:, 0], states

    def search(self, sources: Tensor, limits: Tensor) -> tuple[Tensor, Tensor]:
        """Tokens and scores as tensors, with each source's own limit on its length."""
        memory = self.remember(sources)
        return beam.search(
            lambda previous, states: self.step(previous, memory, states),
            self._layer.initial_states(tf.shape(sources)[0] * self.width),
            tf.minimum(limits, self.max_length),
            self.width,
            self.length_penalty,
        )

    def _outputs(self, sources: Tensor) -> Tensors:
        rows = tf.shape(sources)[0]
        if self._layer.tokens:
            made, score = self.search(sources, tf.fill([rows], self.max_length))
            made = tf.pad(made, [(0, 0), (0, self.max_length - tf.shape(made)[1])])
            outputs = {"tokens": made, "score": score}
        else:
            memory = self.remember(sources)
            steps, _ = tf.scan(
                lambda last, _: self.step(last[0], memory, last[1]),
                tf.range(self.max_length),
                (tf.zeros((rows, self._layer.outputs)), self._layer.initial_states(rows)),
            )
            made = tf.transpose(steps, (1, 0, 2))
            outputs = {"values": made}
        if self.render:
            outputs["output"] = self.render(made)
        return outputs

    @functools.cached_property
    def _traced(self) -> Callable[[Tensor], Tensors]:
        return probes.step_function(self._outputs).get_concrete_function(self._spec)

    def _checked(self, sources: Array | list) -> Array:
        sizes = [one.input_dim for one in self._encoder.layers if hasattr(one, "mask_zero")]
        if sizes and isinstance(sources, list) and all(map(np.iterable, sources)):
            sources = keras.utils.pad_sequences(sources, padding="post")
        sources = np.asarray(sources, self._spec.dtype.name)
        if not sources.size or not self._spec.shape.is_compatible_with(sources.shape):
            raise ValueError(
                f"Expected one or more sources, as {self._spec.shape}; received {sources.shape}."
            )
        if sizes and not 0 <= sources.min() <= sources.max() < sizes[0]:
            raise ValueError(f"Expected source ids from 0 to {sizes[0] - 1}, below vocab_size.")
        return sources

    def servable(self, format: str) -> Servable:
        if format != "saved_model":
            raise ValueError("A Decoder exports as saved_model only, as it holds a search loop.")

        def example(rng: np.random.Generator, batch: int, steps: int) -> list[Array]:
            return [example_input(self._encoder, self._spec, rng, batch, steps)]

        card = {"kind": "decoder", "width": self.width, "max_length": self.max_length}
        return Servable(self._outputs, [self._spec], example, self.decode, [self.model], card)

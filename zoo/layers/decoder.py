"""The decoder of an encoder-decoder, and its attention."""

from typing import Any, NamedTuple

import keras
from keras import ops

from zoo._types import Config, Shape, Tensor

from .masks import SHUT_OUT, zero_padding

ATTENTIONS = ("dot", "additive", None)


class Memory(NamedTuple):
    """What a decoder needs of the source, worked out once. Each part has a row for each source."""

    values: Tensor  # (sources, steps, units)
    penalty: Tensor  # (sources, 1, steps): added to the attention scores, to shut padding out
    summary: Tensor  # (sources, 1, units)
    keys: list[Tensor]  # for each layer


class Attention(keras.Layer):
    """Scaled dot-product scores (Luong et al., 2015) or additive ones (Bahdanau et al., 2015)."""

    def __init__(self, kind: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.additive = kind == "additive"

    def build(self, input_shape: Shape) -> None:
        units = input_shape[-1]
        self.query = self.add_weight(shape=(units, units), name="query")
        self.out = self.add_weight(shape=(units, units), name="out")
        if self.additive:
            self.key = self.add_weight(shape=(units, units), name="key")
            self.score = self.add_weight(shape=(units, 1), name="score")

    def keys(self, values: Tensor) -> Tensor:
        return ops.matmul(values, self.key) if self.additive else values

    def call(
        self, queries: Tensor, keys: Tensor, values: Tensor, penalty: Tensor
    ) -> tuple[Tensor, Tensor]:
        """What each of (sources, queries, units) reads, and its shares of the source's steps."""
        queries = ops.matmul(queries, self.query)
        if self.additive:
            scores = ops.matmul(ops.tanh(queries[:, :, None] + keys[:, None]), self.score)[..., 0]
        else:
            scores = ops.matmul(queries, ops.swapaxes(keys, 1, 2)) * queries.shape[-1] ** -0.5
        shares = ops.softmax(scores + penalty)
        return ops.matmul(ops.matmul(shares, values), self.out), shares


@keras.saving.register_keras_serializable("zoo")
class AttentionDecoder(keras.Layer):
    """A residual stack of recurrent layers, each followed by attention to the source.

    As in Google's neural translation system, what attention reads goes up to the next layer and
    never back into the same one. So each layer takes a whole teacher-forced sequence in one call,
    on its fast path. Every step also gets the source's mean, which is all that it gets of the
    source with `attention=None`.

    Args:
        rnns: recurrent layers with `return_sequences` and `return_state`, as wide as the memory.
        outputs: the size of the vocabulary, or the number of values a step.
        tokens: the previous outputs are ids, with 0 for padding; the head shares their embedding.
    """

    def __init__(
        self,
        rnns: list[keras.Layer],
        outputs: int,
        tokens: bool = True,
        attention: str | None = "dot",
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if attention not in ATTENTIONS:
            raise ValueError(
                f"Expected attention to be one of {ATTENTIONS}, received {attention!r}."
            )
        self.rnns = list(rnns)
        self.outputs = outputs
        self.tokens = tokens
        self.attention = attention
        self.dropout = dropout
        self.attentions = [
            Attention(attention, name=f"attention_{index}")
            for index in range(len(rnns))
            if attention
        ]
        self.drop = keras.layers.Dropout(dropout, name="dropout")
        self.norm = keras.layers.LayerNormalization(name="norm") if tokens else None

    def build(self, previous_shape: Shape, memory_shape: tuple[int, ...]) -> None:
        self.units = units = memory_shape[-1]
        fan_in = units if self.tokens else self.outputs
        start = keras.initializers.RandomNormal(stddev=fan_in**-0.5)
        self.embedding = self.add_weight((self.outputs, units), start, name="embedding")
        self.summary = self.add_weight(shape=(units, units), name="summary")
        self.bias = self.add_weight(shape=(self.outputs,), initializer="zeros", name="bias")
        if not self.tokens:
            self.head = self.add_weight(shape=(units, self.outputs), name="head")
        for layer in filter(None, (*self.rnns, *self.attentions, self.norm)):
            layer.build((None, None, units))

    def call(
        self,
        previous: Tensor,
        memory: Tensor,
        training: bool = False,
        memory_mask: Tensor | None = None,
    ) -> Tensor:
        memory = self.remember(memory, memory_mask)
        return self.advance(previous, memory, [None] * len(self.rnns), training)[0]

    def remember(self, values: Tensor, mask: Tensor) -> Memory:
        values = zero_padding(values, mask)
        real = ops.ones_like(values[..., 0]) if mask is None else ops.cast(mask, values.dtype)
        real = real[:, None]
        mean = ops.matmul(real, values) / ops.maximum(ops.sum(real, 2, keepdims=True), 1)
        keys = [attention.keys(values) for attention in self.attentions]
        return Memory(values, SHUT_OUT * (real - 1), ops.matmul(mean, self.summary), keys)

    def initial_states(self, rows: Tensor) -> list[Tensor]:
        return [rnn.get_initial_state(rows) for rnn in self.rnns]

    def advance(
        self, previous: Tensor, memory: Memory, states: list[Tensor], training: bool = False
    ) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        """Outputs, the next states, and each layer's attention, for one step or for many.

        `previous` may have several rows for each source, next to each other, as a beam has.
        """
        mask = self._mask(previous)
        if self.tokens:
            x = ops.take(self.embedding, ops.cast(previous, "int32"), axis=0) * self.units**0.5
        else:
            x = ops.matmul(previous, self.embedding)
        by_row = (ops.shape(x)[0], ops.shape(x)[1], self.units)
        by_source = (ops.shape(memory.values)[0], -1, self.units)
        x = ops.reshape(self.drop(x, training=training), by_source) + memory.summary
        following = []
        alignments = []
        for index, (rnn, state) in enumerate(zip(self.rnns, states, strict=True)):
            y, *state = rnn(
                ops.reshape(x, by_row), initial_state=state, mask=mask, training=training
            )
            # The input does not skip the first layer: a shared embedding would echo it.
            x = ops.reshape(y, by_source) + x if index else ops.reshape(y, by_source)
            following.append(state)
            if self.attentions:
                read, shares = self.attentions[index](
                    x, memory.keys[index], memory.values, memory.penalty
                )
                x = x + read
                alignments.append(shares)
        x = ops.reshape(self.drop(x, training=training), (-1, self.units))
        if self.norm:
            y = ops.matmul(self.norm(x[None])[0], ops.transpose(self.embedding))
        else:
            y = ops.matmul(x, self.head)
        return ops.reshape(y + self.bias, (*by_row[:2], self.outputs)), following, alignments

    def _mask(self, previous: Tensor) -> Tensor:
        return ops.not_equal(previous, 0) if self.tokens else None

    def compute_mask(self, previous: Tensor, mask: Tensor) -> Tensor:
        return self._mask(previous)

    def compute_output_spec(self, previous: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return keras.KerasTensor((*previous.shape[:2], self.outputs), self.compute_dtype)

    def get_config(self) -> Config:
        names = ("outputs", "tokens", "attention", "dropout")
        rnns = [keras.layers.serialize(rnn) for rnn in self.rnns]
        return {
            **super().get_config(),
            "rnns": rnns,
            **{name: getattr(self, name) for name in names},
        }

    @classmethod
    def from_config(cls, config: Config) -> "AttentionDecoder":
        options = {name: value for name, value in config.items() if name != "rnns"}
        return cls([keras.layers.deserialize(rnn) for rnn in config["rnns"]], **options)

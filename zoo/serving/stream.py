"""`zoo.Stream`."""

from collections.abc import Callable, Mapping

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from numpy.typing import ArrayLike

from zoo._compat.structure import all_layers
from zoo._types import Array, Arrays, Config, Tensor, Tensors
from zoo.layers import probes

from .chain import Chain
from .kernel_chain import KernelChain
from .servable import Servable, example_input

_MADE_AGAIN = ("_kernels", "_traced")


class Stream:
    """Runs a causal model a step or a chunk at a time, with the state in the caller's hands.

    The weights are copied when the stream is made: make a new one after more training. A model
    with `steps=None`, or a stateful one, carries its state without end. A model with fixed `steps`
    gives its output on the last `steps` steps, as it was trained to; `carry=True` overrides that.

    A state is a dict of NumPy arrays with one row a stream, so `np.savez` stores it.
    """

    def __new__(cls, model: object = None, **_: object) -> "Stream":
        """A task that can be streamed, such as a Detector, makes a stream of its own."""
        if not isinstance(model, keras.Model) and hasattr(model, "stream"):
            return model.stream()
        return super().__new__(cls)

    def __init__(self, model: keras.Model, *, carry: bool = False) -> None:
        if not isinstance(model, keras.Model):
            raise ValueError(f"Stream: expected a Keras model, received {type(model).__name__}.")
        carry = carry or any(getattr(layer, "stateful", False) for layer in all_layers(model))
        inputs = getattr(model, "inputs", None)
        self.model = model
        self.window: int | None = inputs[0].shape[1] if inputs and not carry else None
        self._chain = Chain(model, windowed=self.window is not None)
        self._shape = tuple(model.inputs[0].shape[2:])
        self._dtype = model.inputs[0].dtype
        self._first = self._chain.first_state  # of one row
        if self.window:
            self._first = {
                "window": np.zeros((self.window, *self._shape), self._dtype),
                "seen": np.zeros((), "int32"),
            }
        self._prepare()

    def __getstate__(self) -> dict[str, object]:
        """The chain holds the weights as they were; traced and compiled code is made again."""
        return {name: part for name, part in vars(self).items() if name not in _MADE_AGAIN}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._prepare()

    def _prepare(self) -> None:
        self._kernels = None if self.window else KernelChain(self._chain)
        chunk = tf.TensorSpec((None, 1 if self.window else None, *self._shape), self._dtype)
        self._traced = probes.step_function(self._advance, input_signature=[chunk, self._specs()])

    def initial_state(self, batch_size: int = 1) -> Arrays:
        """The state of `batch_size` streams that have seen nothing."""
        return {name: np.repeat(row[None], batch_size, 0) for name, row in self._first.items()}

    def step(self, x: ArrayLike, state: Mapping[str, Array]) -> tuple[Array, Arrays]:
        """Take one step, `x` of (batch, features). Returns the output and the next state."""
        x = np.asarray(x, self._dtype)
        if x.shape[1:] != self._shape or not x.ndim:
            raise ValueError(
                f"Expected one step of shape {('batch', *self._shape)}, received {x.shape}. "
                "Stream.run takes several steps."
            )
        y, state = self.run(x[:, None], state)
        return y[:, 0], state

    def run(self, x: ArrayLike, state: Mapping[str, Array] | None = None) -> tuple[Array, Arrays]:
        """Take a chunk, `x` of (batch, steps, features). Returns every step's output too."""
        x = np.asarray(x, self._dtype)
        if x.shape[2:] != self._shape or x.ndim < 2 or not x.size:
            expected = ("batch", "steps", *self._shape)
            raise ValueError(f"Expected a chunk of shape {expected}, received {x.shape}.")
        state = self.initial_state(len(x)) if state is None else self._checked(state, len(x))
        if self._kernels and self._kernels.takes(x):
            return self._kernels(x, state)
        outputs = []
        for chunk in np.split(x, x.shape[1] if self.window else 1, axis=1):
            y, state = self._traced(chunk, state)
            outputs.append(y)
        return np.concatenate(outputs, 1), {name: np.array(part) for name, part in state.items()}

    def reset(self, state: Mapping[str, Array], rows: Array | list | slice | int) -> Arrays:
        """A copy of `state` in which `rows`, indices or a boolean mask, start again."""
        fresh = {name: np.array(state[name]) for name in self._first}
        for name, part in fresh.items():
            part[rows] = self._first[name]
        return fresh

    def generate(
        self,
        prompt: ArrayLike,
        steps: int,
        *,
        feed: Callable[[Array], ArrayLike] | None = None,
        state: Mapping[str, Array] | None = None,
    ) -> Array:
        """Read `prompt`, a chunk, then run closed-loop. Returns the `steps` inputs it made.

        `feed` turns an output into the next input, say by sampling a token; by default they are
        the same.
        """
        if steps < 1:
            raise ValueError(f"Expected steps >= 1, received {steps!r}.")
        outputs, state = self.run(prompt, state)
        y = outputs[:, -1]
        made = []
        if feed is None and y.shape[1:] != self._shape:
            raise ValueError(
                f"The model gives {y.shape[1:]} a step but takes {self._shape}. Pass feed=, a "
                "function from one to the other."
            )
        for _ in range(steps):
            made.append(y if feed is None else feed(y))
            y, state = self.step(made[-1], state)
        return np.stack(made, axis=1)

    def servable(self, format: str) -> Servable:
        """One step: `x` and each part of the state in, `y` and each `next_` part out."""

        def results(y: Tensor, state: Tensors) -> Tensors:
            return {"y": y, **{f"next_{name}": part for name, part in state.items()}}

        def function(x: Tensor, *parts: Tensor) -> Tensors:
            y, state = self._advance(x[:, None], dict(zip(self._first, parts, strict=True)))
            return results(y[:, 0], state)

        def example(rng: np.random.Generator, batch: int, steps: int) -> list[Array]:
            spec = tf.TensorSpec((None, None, *self._shape), self._dtype)
            x = example_input(self.model, spec, rng, batch, steps)
            state = self.run(x[:, :-1] if steps > 1 else x)[1]
            return [x[:, -1].copy(), *(state[name] for name in self._first)]

        def reference(x: Array, *parts: Array) -> Arrays:
            return results(*self.step(x, dict(zip(self._first, parts, strict=True))))

        inputs = [tf.TensorSpec((None, *self._shape), self._dtype, "x"), *self._specs().values()]
        card: Config = {"kind": "stream"}
        start = "zeros"
        if any(row.any() for row in self._first.values()):
            card["initial_state"] = {name: row.tolist() for name, row in self._first.items()}
            start = "initial_state in every row"
        card["state"] = f"Start with {start}; feed each next_NAME back as NAME."
        owners = [link.layer for link in self._chain.links]
        return Servable(function, inputs, example, reference, owners, card)

    def _specs(self) -> dict[str, tf.TensorSpec]:
        return {
            name: tf.TensorSpec((None, *row.shape), row.dtype, name)
            for name, row in self._first.items()
        }

    def _checked(self, state: Mapping[str, Array], batch: int) -> Arrays:
        for name, row in self._first.items():
            if name not in state or state[name].shape != (batch, *row.shape):
                raise ValueError(
                    f"Expected the state's {name!r} with shape {(batch, *row.shape)}. Start from "
                    f"this stream's initial_state({batch})."
                )
        return {name: state[name] for name in self._first}

    def _advance(self, x: Tensor, state: Tensors) -> tuple[Tensor, Tensors]:
        if not self.window:
            return self._chain(x, state)
        window = ops.concatenate([state["window"][:, 1:], x], axis=1)
        seen = ops.minimum(state["seen"] + 1, self.window)
        real = ops.arange(self.window, 0, -1, dtype="int32") <= seen[:, None]
        fresh = {
            name: tf.tile(row[None], (tf.shape(x)[0], *[1] * row.ndim))
            for name, row in self._chain.first_state.items()
        }
        outputs, _ = self._chain(window, fresh, real)
        return outputs[:, -1:], {"window": window, "seen": seen}

"""`zoo.Stream`."""

from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from zoo.layers import probes

from .chain import Chain, State
from .direct import Direct
from .servable import Servable, example_input


class Stream:
    """Runs a causal model a step or a chunk at a time, with the state in the caller's hands.

    The weights are copied when the stream is made: make a new one after more training. A model
    with `steps=None`, or a stateful one, carries its state without end. A model with fixed `steps`
    gives its output on the last `steps` steps, as it was trained to; `carry=True` overrides that.

    A state is a dict of NumPy arrays with one row a stream, so `np.savez` stores it.
    """

    def __init__(self, model: keras.Model, *, carry: bool = False) -> None:
        if not isinstance(model, keras.Model):
            raise ValueError(f"Stream: expected a Keras model, received {type(model).__name__}.")
        carry = carry or any(getattr(layer, "stateful", False) for layer in model._flatten_layers())
        inputs = getattr(model, "inputs", None)
        self.window: int | None = inputs[0].shape[1] if inputs and not carry else None
        self._chain, self._model = Chain(model, windowed=self.window is not None), model
        self._shape, self._dtype = tuple(model.inputs[0].shape[2:]), model.inputs[0].dtype
        self._parts = {
            name: (size, model.compute_dtype) for name, size in self._chain.sizes.items()
        }
        if self.window:
            self._parts = {
                "window": ((self.window, *self._shape), self._dtype),
                "seen": ((), "int32"),
            }
        self._direct = None if self.window else Direct(self._chain)
        chunk = tf.TensorSpec((None, 1 if self.window else None, *self._shape), self._dtype)
        self._traced = probes.step_function(self._advance, input_signature=[chunk, self._specs()])

    def initial_state(self, batch_size: int = 1) -> State:
        """The state of `batch_size` streams that have seen nothing."""
        parts = self._parts.items()
        return {name: np.zeros((batch_size, *size), dtype) for name, (size, dtype) in parts}

    def step(self, x: Any, state: Mapping[str, Any]) -> tuple[np.ndarray, State]:
        """Take one step, `x` of (batch, features). Returns the output and the next state."""
        x = np.asarray(x, self._dtype)
        if x.shape[1:] != self._shape or not x.ndim:
            raise ValueError(
                f"Expected one step of shape {('batch', *self._shape)}, received {x.shape}. "
                "Stream.run takes several steps."
            )
        y, state = self.run(x[:, None], state)
        return y[:, 0], state

    def run(self, x: Any, state: Mapping[str, Any] | None = None) -> tuple[np.ndarray, State]:
        """Take a chunk, `x` of (batch, steps, features). Returns every step's output too."""
        x = np.asarray(x, self._dtype)
        if x.shape[2:] != self._shape or x.ndim < 2 or not x.size:
            expected = ("batch", "steps", *self._shape)
            raise ValueError(f"Expected a chunk of shape {expected}, received {x.shape}.")
        state = self.initial_state(len(x)) if state is None else self._checked(state, len(x))
        if self._direct and self._direct.takes(x):
            return self._direct(x, state)
        outputs = []
        for chunk in np.split(x, x.shape[1] if self.window else 1, axis=1):
            y, state = self._traced(chunk, state)
            outputs.append(y)
        return np.concatenate(outputs, 1), {name: np.array(part) for name, part in state.items()}

    def reset(self, state: Mapping[str, Any], rows: Any) -> State:
        """A copy of `state` in which `rows`, indices or a boolean mask, start again."""
        fresh = {name: np.array(state[name]) for name in self._parts}
        for part in fresh.values():
            part[rows] = 0
        return fresh

    def generate(
        self,
        prompt: Any,
        steps: int,
        *,
        feed: Callable[[np.ndarray], Any] | None = None,
        state: Mapping[str, Any] | None = None,
    ) -> np.ndarray:
        """Read `prompt`, a chunk, then run closed-loop. Returns the `steps` inputs it made.

        `feed` turns an output into the next input, say by sampling a token; by default they are
        the same.
        """
        if steps < 1:
            raise ValueError(f"Expected steps >= 1, received {steps!r}.")
        outputs, state = self.run(prompt, state)
        y, made = outputs[:, -1], []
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

        def results(y: Any, state: State) -> State:
            return {"y": y, **{f"next_{name}": part for name, part in state.items()}}

        def function(x: Any, *parts: Any) -> State:
            y, state = self._advance(x[:, None], dict(zip(self._parts, parts, strict=True)))
            return results(y[:, 0], state)

        def example(rng: np.random.Generator, batch: int, steps: int) -> list[np.ndarray]:
            spec = tf.TensorSpec((None, None, *self._shape), self._dtype)
            x = example_input(self._model, spec, rng, batch, steps)
            state = self.run(x[:, :-1] if steps > 1 else x)[1]
            return [x[:, -1].copy(), *(state[name] for name in self._parts)]

        def reference(x: np.ndarray, *parts: np.ndarray) -> State:
            return results(*self.step(x, dict(zip(self._parts, parts, strict=True))))

        inputs = [tf.TensorSpec((None, *self._shape), self._dtype, "x"), *self._specs().values()]
        card = {"kind": "stream", "state": "Start with zeros; feed each next_NAME back as NAME."}
        return Servable(function, inputs, example, reference, self._chain.layers, card)

    def _specs(self) -> dict[str, tf.TensorSpec]:
        parts = self._parts.items()
        return {name: tf.TensorSpec((None, *size), dtype, name) for name, (size, dtype) in parts}

    def _checked(self, state: Mapping[str, Any], batch: int) -> State:
        for name, (size, _) in self._parts.items():
            if name not in state or state[name].shape != (batch, *size):
                raise ValueError(
                    f"Expected the state's {name!r} with shape {(batch, *size)}. Start from this "
                    f"stream's initial_state({batch})."
                )
        return {name: state[name] for name in self._parts}

    def _advance(self, x: Any, state: State) -> tuple[Any, State]:
        if not self.window:
            return self._chain(x, state)
        window = ops.concatenate([state["window"][:, 1:], x], axis=1)
        seen = ops.minimum(state["seen"] + 1, self.window)
        real = ops.arange(self.window, 0, -1, dtype="int32") <= seen[:, None]
        sizes = self._chain.sizes.items()
        blank = {
            n: ops.zeros((ops.shape(x)[0], *size), self._model.compute_dtype) for n, size in sizes
        }
        return self._chain(window, blank, real)[0][:, -1:], {"window": window, "seen": seen}

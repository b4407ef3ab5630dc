"""What `zoo.Stream(detector)` gives."""

from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from zoo._types import Array, Arrays, Tensor, Tensors
from zoo.serving.servable import Servable

from . import tensor_ops
from .checks import REASONS
from .learned import Learned
from .running import Loop
from .step import step

_TOLERANCE = 2e-3  # an export is float32, and divides small differences by the noise


class DetectorStream:
    """A fitted Detector, a step or a chunk at a time, with the state in the caller's hands.

    Readings are in the order of `channels`, with NaN or one of `codes` for a missing one. A step
    whose score is above 1 is an alarm. A state is a dict of NumPy arrays with one row a stream.
    """

    def __init__(
        self,
        learned: Learned,
        network: list[Array],
        channels: Sequence[str],
        codes: Sequence[float],
    ) -> None:
        self.channels = list(channels)
        self.codes = [float(code) for code in codes]
        self._learned = learned
        self._network = network
        self._loop = Loop(learned, network, lambda outcome: outcome.findings, self.codes)

    def initial_state(self, batch_size: int = 1) -> Arrays:
        """The state of `batch_size` streams that have seen nothing."""
        return {"state": np.zeros((batch_size, self._loop.state_size))}

    def step(
        self, x: ArrayLike, state: Mapping[str, Array], *, details: bool = False
    ) -> tuple[Array | Arrays, Arrays]:
        """Take `x` of (batch, channels). Returns the scores, (batch, 1), and the next state.

        With `details`, a dict stands in for the scores: `y` (the scores), `alarm`, `expected`,
        `channel` (a place in `channels`) and `reason` (a place in `zoo.Detector.REASONS`).
        """
        x = np.asarray(x, float)
        if x.shape[1:] != (len(self.channels),):
            raise ValueError(
                f"Expected one step of shape {('batch', len(self.channels))}, for the channels "
                f"{self.channels}; received {x.shape}. Stream.run takes several steps."
            )
        found, state = self._advance(x[:, None], state)
        if details:
            return {name: value[:, 0] for name, value in _details(found).items()}, state
        return found["score"][:, 0], state

    def run(
        self, x: ArrayLike, state: Mapping[str, Array] | None = None, *, details: bool = False
    ) -> tuple[Array | Arrays, Arrays]:
        """Take a chunk, `x` of (batch, steps, channels). Returns every step's scores too."""
        x = np.asarray(x, float)
        if x.shape[2:] != (len(self.channels),):
            expected = ("batch", "steps", len(self.channels))
            raise ValueError(f"Expected a chunk of shape {expected}, received {x.shape}.")
        found, state = self._advance(x, self.initial_state(len(x)) if state is None else state)
        return _details(found) if details else found["score"], state

    def reset(self, state: Mapping[str, Array], rows: ArrayLike) -> Arrays:
        """A copy of `state` in which `rows`, indices or a boolean mask, start again."""
        fresh = np.array(state["state"])
        fresh[np.asarray(rows)] = 0
        return {"state": fresh}

    def servable(self, format: str) -> Servable:
        """One step: `x` and `state` in; the details and `next_state` out."""
        channels, size = len(self.channels), self._loop.state_size

        def function(x: Tensor, state: Tensor) -> Tensors:
            column = tensor_ops.reshape(x, channels, 1)
            row = tensor_ops.reshape(state, 1, size)
            outcome = step(tensor_ops, self._learned, self._network, column, row, self.codes)
            found = outcome.findings
            score = tf.reshape(found["score"], (-1, 1))
            return {
                "y": score,
                "alarm": score > 1,
                "expected": tf.reshape(found["expected"], (-1, channels)),
                "channel": tf.cast(tf.reshape(found["channel"], (-1, 1)), tf.int32),
                "reason": tf.cast(tf.reshape(found["reason"], (-1, 1)), tf.int32),
                "next_state": tf.reshape(outcome.state, (-1, size)),
            }

        def reference(x: Array, state: Array) -> Arrays:
            found, after = self._advance(x[:, None].astype(float), {"state": state})
            details = {name: value[:, 0] for name, value in _details(found).items()}
            return details | {"next_state": after["state"]}

        inputs = [
            tf.TensorSpec((None, channels), tf.float32, "x"),
            tf.TensorSpec((None, size), tf.float32, "state"),
        ]
        card = {
            "kind": "detector",
            "channels": self.channels,
            "reasons": REASONS,
            "state": "Start with zeros; feed next_state back as state.",
        }
        return Servable(function, inputs, self._example, reference, [], card, _TOLERANCE)

    def _example(self, rng: np.random.Generator, batch: int, steps: int) -> list[Array]:
        """Noisy readings with gaps, and the states of streams that are past their warm-up."""
        learned = self._learned
        shape = (batch, int(learned.silence.max()) + steps, learned.channels)
        sizes = np.maximum(learned.noise, 0.01) * learned.spread
        x = (learned.center.T + sizes.T * rng.normal(size=shape)).astype("float32")
        x[rng.random(shape) < 0.05] = np.nan
        return [x[:, -1].copy(), self.run(x[:, :-1])[1]["state"].astype("float32")]

    def _advance(self, x: Array, state: Mapping[str, Array]) -> tuple[Arrays, Arrays]:
        states = np.array(state.get("state", ()), float, order="C")
        if states.shape != (len(x), self._loop.state_size):
            raise ValueError(
                f"Expected the state's 'state' with shape {(len(x), self._loop.state_size)}. "
                f"Start from this stream's initial_state({len(x)})."
            )
        return self._loop(np.array(x, order="C"), states), {"state": states}


def _details(found: Arrays) -> Arrays:
    return {
        "y": found["score"],
        "alarm": found["score"] > 1,
        "expected": found["expected"],
        "channel": found["channel"].astype("int32"),
        "reason": found["reason"].astype("int32"),
    }

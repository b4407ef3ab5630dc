"""The linear recurrent unit of Orvieto et al. (2023): damped oscillators that never interact."""

import math
import random
from typing import Any

import keras
import numpy as np
from keras import ops

from zoo._arguments import check_count
from zoo._types import Array, Config, Tensor

from .blocks import Affine, Block, BlockCell, gelu
from .custom import CellLayer

_RADII = (0.0, 0.99)  # the ring on which the eigenvalues start


def _options(
    units: int, state_units: int | None, radii: tuple[float, float], max_phase: float
) -> Config:
    if state_units is None:
        state_units = math.ceil(check_count("LRU", "units", units) / 2)
    if np.shape(radii) != (2,) or not (0 <= radii[0] <= radii[1] < 1 and radii[1] > 0):
        raise ValueError(f"LRU: expected radii=(inner, outer) from 0 to below 1, not {radii!r}.")
    if not max_phase > 0:
        raise ValueError(f"LRU: expected max_phase above 0, received {max_phase!r}.")
    return {
        "units": units,
        "state_units": check_count("LRU", "state_units", state_units),
        "radii": (float(radii[0]), float(radii[1])),
        "max_phase": float(max_phase),
    }


def _logarithms(radius: Array, phase: Array) -> dict[str, Array]:
    """The weights for some eigenvalues. gamma gives each state the variance of its input."""
    return {
        "nu_log": np.log(-np.log(radius)),
        "theta_log": np.log(phase),
        "gamma_log": np.log1p(-(radius**2)) / 2,
    }


class LRUCell(keras.Layer):
    def __init__(
        self,
        units: int,
        state_units: int,
        radii: tuple[float, float],
        max_phase: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.units = self.output_size = units
        self.state_units = state_units
        self.state_size = [state_units, state_units]
        self.radii = radii
        self.max_phase = max_phase

    def build(self, input_shape: tuple[int, ...]) -> None:
        features, size = input_shape[-1], self.state_units
        rng = np.random.default_rng(random.getrandbits(32))  # as Keras seeds its initializers
        radius = np.sqrt(rng.uniform(self.radii[0] ** 2, self.radii[1] ** 2, size))
        start = _logarithms(radius, rng.uniform(0, self.max_phase, size))

        def weight(name: str, values: Array) -> keras.Variable:
            return self.add_weight(
                values.shape, lambda _, dtype: ops.cast(values, dtype), name=name
            )

        self.nu_log = weight("nu_log", start["nu_log"])
        self.theta_log = weight("theta_log", start["theta_log"])
        self.gamma_log = weight("gamma_log", start["gamma_log"])
        self.kernel = weight("kernel", rng.normal(0, (2 * features) ** -0.5, (features, 2 * size)))
        self.readout = weight("readout", rng.normal(0, size**-0.5, (2 * size, self.units)))
        if features == self.units:
            self.direct = weight("direct", rng.normal(0, 1, features))
        else:
            self.direct = weight("direct", rng.normal(0, features**-0.5, (features, self.units)))

    def call(self, x: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        radius, phase = ops.exp(-ops.exp(self.nu_log)), ops.exp(self.theta_log)
        cosine, sine = radius * ops.cos(phase), radius * ops.sin(phase)
        gamma = ops.exp(self.gamma_log)
        drive = ops.matmul(x, self.kernel * ops.concatenate([gamma, gamma]))
        real, imaginary = states
        turned = [cosine * real - sine * imaginary, sine * real + cosine * imaginary]
        h = ops.concatenate(turned, axis=-1) + drive
        direct = x * self.direct if len(self.direct.shape) == 1 else ops.matmul(x, self.direct)
        return ops.matmul(h, self.readout) + direct, ops.split(h, 2, axis=-1)

    def set_memory(self, spans: Array) -> None:
        """Periods are spread evenly in their logarithm, from 2 steps to no turn in any span."""
        radius = np.exp(-1 / np.resize(spans, self.state_units))
        phase = np.geomspace(0.01 / spans.max(), np.pi, self.state_units)
        for name, values in _logarithms(radius, phase).items():
            getattr(self, name).assign(values)


class LRUBlockCell(BlockCell):
    def __init__(self, units: int, layer_norm: bool, residual: bool, **kwargs: Any) -> None:
        name = kwargs.pop("name")
        core = LRUCell(units, name="core", **kwargs)
        super().__init__(core, units, layer_norm, residual, dtype=kwargs["dtype"], name=name)

    def build(self, input_shape: tuple[int, ...]) -> None:
        super().build(input_shape)
        self.gated = Affine(self, "gated", self.units, 2 * self.units)

    def mix(self, h: Tensor) -> Tensor:
        value, gate = ops.split(self.gated(gelu(h)), 2, axis=-1)
        return value * ops.sigmoid(gate)


@keras.saving.register_keras_serializable("zoo")
class LRU(CellLayer):
    """h = lambda h' + gamma (x B) and y = Re(h C) + x D, with h, lambda, B and C complex.

    lambda = exp(-exp(nu_log) + i exp(theta_log)), which keeps it inside the unit circle. The states
    are the real and imaginary parts of h. `kernel` is [Re B, Im B], and `readout` is Re C above
    -Im C. D is diagonal where x is `units` wide. Other arguments are those of `keras.layers.RNN`.

    Args:
        state_units: complex states; by default half of `units`, so that h is as large as y.
        radii, max_phase: lambda starts spread evenly over this part of a ring.
    """

    def __init__(
        self,
        units: int,
        state_units: int | None = None,
        radii: tuple[float, float] = _RADII,
        max_phase: float = 2 * math.pi,
        **kwargs: Any,
    ) -> None:
        super().__init__(LRUCell, _options(units, state_units, radii, max_phase), **kwargs)

    def set_memory(self, spans: Array) -> None:
        """Make each state remember for about so many steps."""
        self.cell.set_memory(spans)


@keras.saving.register_keras_serializable("zoo")
class LRUBlock(Block):
    """y = x + GLU(GELU(LRU(norm(x)))). The paper's block, with layer norm for its batch norm."""

    def __init__(
        self,
        units: int,
        state_units: int | None = None,
        radii: tuple[float, float] = _RADII,
        max_phase: float = 2 * math.pi,
        layer_norm: bool = True,
        residual: bool = True,
        **kwargs: Any,
    ) -> None:
        options = _options(units, state_units, radii, max_phase)
        super().__init__(LRUBlockCell, options, layer_norm, residual, **kwargs)

"""The network that fills gaps. It takes standardised values with NaN, of any length.

It starts from a straight line across each gap, and bends that line as other curves bend over the
same steps: mixes of the other columns, and the same column in the seasons on either side. A
bidirectional GRU decides how far to follow each, adds a correction, and says how sure it is.
"""

import keras
import numpy as np
from keras import ops

from zoo._types import Array, Config, Shape, Tensor
from zoo.layers.interpolation import interpolate
from zoo.models import Network, bidirectional

SEASONS_AROUND = 3  # on each side of a step
_MIXES = 2  # of the other columns: the second can stand in where a column of the first is missing
_CURVES = _MIXES + 2  # and the nearest seasons, and the further ones
_OUTPUTS = _CURVES + 2  # of the GRU, for a column: a weight a curve, a correction and a log scale
_FIRST_WEIGHTS = (0.7, 0.3, 0.2, 0.2)  # of the curves
_DENSE_UNITS = 96
_UNSEEN = 0.25  # seasons' worth of belief in no pattern, for steps whose neighbours are missing


def _shifted(x: Tensor, steps: int) -> Tensor:
    """Later by `steps`, or earlier if negative, with zeros where nothing is."""
    if steps > 0:
        return ops.pad(x, [(0, 0), (steps, 0), (0, 0)])[:, :-steps]
    return ops.pad(x, [(0, 0), (0, -steps), (0, 0)])[:, -steps:]


def _squashed(x: Tensor) -> Tensor:
    """Near x when that is small, and like its logarithm when it is large."""
    return x / ops.sqrt(1 + ops.abs(x))


@keras.saving.register_keras_serializable("zoo")
class SeasonalCurves(keras.Layer):
    """Each step's place in the season's shape, from the nearest seasons and from further ones."""

    def __init__(self, season: int, **options: object) -> None:
        super().__init__(**options)
        self.season = season

    def call(self, values: Tensor) -> Tensor:
        lines = interpolate(values)
        known = 1 - ops.cast(ops.isnan(values), values.dtype)
        width = self.season + 1 - self.season % 2  # odd, so that it is centred
        shape = (lines - ops.average_pool(lines, width, 1, "same")) * known
        curves = []
        for distances in ([1], range(2, SEASONS_AROUND + 1)):
            lags = [side * distance * self.season for distance in distances for side in (-1, 1)]
            count = sum(_shifted(known, lag) for lag in lags)
            curves.append(sum(_shifted(shape, lag) for lag in lags) / (count + _UNSEEN))
        return ops.concatenate(curves, axis=-1)

    def compute_output_shape(self, shape: Shape) -> Shape:
        return (*shape[:2], 2 * (shape[2] or 0))

    def get_config(self) -> Config:
        return super().get_config() | {"season": self.season}


@keras.saving.register_keras_serializable("zoo")
class GapClues(keras.Layer):
    """Gives the straight lines, the bends of the curves across each gap, and the GRU's input."""

    def __init__(self, sizes: list[float], **options: object) -> None:
        super().__init__(**options)
        self.sizes = sizes  # of each column's errors under linear interpolation

    def build(self, shapes: list[Shape]) -> None:
        columns = len(self.sizes)
        self.mixes = self.add_weight((columns, _MIXES * columns), "zeros", name="mixes")

    def call(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        values, seasonal = inputs
        sizes = np.array(self.sizes, "float32")
        lines = interpolate(values)
        gaps = ops.isnan(values)
        curves = ops.concatenate([ops.matmul(lines, self.mixes), seasonal], axis=-1)
        hidden = ops.concatenate([gaps] * _CURVES, axis=-1)
        bends = curves - interpolate(ops.where(hidden, np.nan, curves))
        changes = lines - ops.concatenate([lines[:, :1], lines[:, :-1]], axis=1)
        relative = [changes * 2 / sizes, bends / np.tile(sizes, _CURVES)]
        clues = _squashed(ops.concatenate([lines, seasonal, *relative], axis=-1))
        return lines, bends, ops.concatenate([clues, ops.cast(gaps, clues.dtype)], axis=-1)

    def compute_output_shape(self, shapes: list[Shape]) -> tuple[Shape, ...]:
        widths = (1, _CURVES, _CURVES + 5)
        return tuple((*shapes[0][:2], width * len(self.sizes)) for width in widths)

    def get_config(self) -> Config:
        return super().get_config() | {"sizes": self.sizes}


@keras.saving.register_keras_serializable("zoo")
class GapFill(keras.Layer):
    """Gives the straight lines, the filled values and the log of their errors' size, in a row."""

    def __init__(self, sizes: list[float], **options: object) -> None:
        super().__init__(**options)
        self.sizes = sizes

    def call(self, inputs: list[Tensor]) -> Tensor:
        lines, bends, outputs = inputs
        sizes = np.array(self.sizes, "float32")
        *weights, correction, log_scale = ops.split(outputs, _OUTPUTS, axis=-1)
        filled = lines + correction * sizes
        for weight, bend in zip(weights, ops.split(bends, _CURVES, axis=-1), strict=True):
            filled = filled + weight * bend
        return ops.concatenate([lines, filled, log_scale + np.log(sizes)], axis=-1)

    def compute_output_shape(self, shapes: list[Shape]) -> Shape:
        return (*shapes[0][:2], 3 * len(self.sizes))

    def get_config(self) -> Config:
        return super().get_config() | {"sizes": self.sizes}


def _reader(shape: Shape, outputs: int, units: int) -> keras.Model:
    """With no units, a dense network that sees one step's clues at a time."""
    clues = keras.Input(shape)
    if units:
        recurrent = bidirectional(
            shape, None, cell="gru", units=units, num_layers=2, return_sequences=True
        )
        hidden = recurrent(clues)
    else:
        hidden = keras.layers.Dense(_DENSE_UNITS, "relu")(clues)
    return Network(clues, keras.layers.Dense(outputs, name="head")(hidden), name="reader")


def build(season: int, sizes: Array, mix: Array, units: int) -> keras.Model:
    """`mix` predicts each column's changes from the others'. The network starts by following it."""
    columns = len(sizes)
    values = keras.Input((None, columns), name="values")
    clue_layer = GapClues(sizes.tolist(), name="clues")
    lines, bends, clues = clue_layer([values, SeasonalCurves(season, name="seasons")(values)])
    reader = _reader(clues.shape[1:], _OUTPUTS * columns, units)
    model = Network(values, GapFill(sizes.tolist(), name="fill")([lines, bends, reader(clues)]))

    clue_layer.mixes.assign(np.hstack([mix, *[np.zeros_like(mix)] * (_MIXES - 1)]))
    head = reader.get_layer("head")
    head.kernel.assign(ops.zeros_like(head.kernel))
    head.bias.assign(np.repeat([*_FIRST_WEIGHTS, 0, 0], columns))
    return model


def on_middles(model: keras.Model, margin: int) -> keras.Model:
    """The same weights, for training: `margin` steps at each end only supply the seasons."""
    values = keras.Input(model.inputs[0].shape[1:])
    middle = keras.layers.Cropping1D(margin)
    seasonal = model.get_layer("seasons")(values)
    lines, bends, clues = model.get_layer("clues")([middle(values), middle(seasonal)])
    outputs = model.get_layer("reader")(clues)
    return Network(values, model.get_layer("fill")([lines, bends, outputs]))

"""Users' own cells: the compiled step and its gradient against Keras's loop over the same cell."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import activations, ops
from numpy.testing import assert_allclose

import zoo

pytestmark = pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")


class Cell(keras.Layer):
    """Runs `step(cell, x, *states)`, with weights that are made when `step` first asks for them."""

    def __init__(self, step, state_size, **parts):
        super().__init__()
        self.step = step
        self.state_size = state_size
        self.parts = parts
        self.named = {}
        self.rng = np.random.default_rng(0)

    def build(self, input_shape):
        self.call(ops.ones((1, input_shape[-1])), [ops.ones((1, n)) for n in self.state_size])

    def weight(self, name, *shape):
        if name not in self.named:
            values = self.rng.normal(0, 0.4, shape)
            self.named[name] = self.add_weight(shape, lambda _, dtype: ops.cast(values, dtype))
        return self.named[name]

    def dense(self, name, x, width):
        return x @ self.weight(name, x.shape[1], width) + self.weight(f"{name}_bias", width)

    def call(self, x, states):
        output, *states = self.step(self, x, *states)
        return output, states


def outputs_and_gradients(layer, x, mask):
    with tf.GradientTape() as tape:
        tape.watch(x)
        outputs = keras.tree.flatten(layer(x, mask=mask))
        loss = sum(tf.reduce_sum(tf.sin(y)) for y in outputs)
    sources = [x, *(weight.value for weight in layer.trainable_weights)]
    return [*outputs, *tape.gradient(loss, sources, None, tf.UnconnectedGradients.ZERO)]


def agrees_with_keras(cell, path="kernel", features=3, **options):
    rng = np.random.default_rng(0)
    x = tf.constant(rng.normal(size=(7, 3, features)), "float32")
    mask = tf.constant(rng.random((7, 3)) < 0.75)
    options = {"return_sequences": True, "return_state": True} | options
    ours = zoo.layers.RNN(cell, **options)
    found = outputs_and_gradients(ours, x, mask)
    assert ours.path().name == path, ours.path().reason
    expected = outputs_and_gradients(keras.layers.RNN(cell, **options), x, mask)
    for actual, wanted in zip(found, expected, strict=True):
        assert_allclose(actual, wanted, atol=1e-4 * max(np.abs(wanted).max(), 0.01))
    return ours


ACTIVATIONS = "tanh sigmoid hard_sigmoid log_sigmoid relu relu6 leaky_relu elu selu gelu silu mish"
FUNCTIONS = [
    *map(activations.get, [*ACTIVATIONS.split(), "softplus", "softsign"]),
    *(ops.exp, ops.log, ops.log1p, ops.erf, ops.sin, ops.cos, ops.sqrt, ops.rsqrt, ops.square),
    *(ops.abs, ops.reciprocal),
    lambda x: x * ops.sign(x) - x**3 + x**-2,
    lambda x: ops.clip(x, -1, 2) + ops.maximum(x, 1 - x) * ops.minimum(x, 0.5),
    lambda x: ops.where(ops.logical_or(x < -1, ops.logical_and(x >= 1, x != 3)), x, -x),
    lambda x: x * ops.stop_gradient(x) + ops.cast(x <= 0, "float32") + ops.ones_like(x),
]


@pytest.mark.parametrize("functions", [FUNCTIONS[:14], FUNCTIONS[14:]])
def test_every_function_and_its_slope_over_a_wide_range(functions):
    def step(cell, x, state):
        columns = ops.split(x, len(functions), axis=1)
        return ops.concatenate([f(c) for f, c in zip(functions, columns, strict=True)], 1), state

    sizes = np.concatenate([np.geomspace(1e-6, 80, 300), [1, 2, 3, 6]])
    values = np.concatenate([sizes, -sizes, [0, np.nan]])
    x = tf.constant(np.tile(values[:, None, None], len(functions)), "float32")
    layer = zoo.layers.RNN(Cell(step, [1]))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        found, expected = layer(x), step(None, x[:, 0], None)[0]
    assert layer.path().name == "kernel", layer.path().reason
    assert_allclose(found, expected, rtol=1e-5, atol=1e-6)
    defined = np.isfinite(expected)
    slopes = [np.array(tape.gradient(y, x))[:, 0][defined] for y in (found, expected)]
    assert_allclose(*slopes, rtol=2e-4, atol=5e-6)


def gated_unit(cell, x, h):
    gate = ops.sigmoid(cell.dense("gate", ops.concatenate([x, h], 1), 19))
    h = h + gate * ops.tanh(cell.dense("new", ops.concatenate([x, gate * h], 1), 19))
    return h, h


def five_states_that_swap(cell, x, a, b, c, d, clock):
    new = ops.tanh(cell.dense("x", x, 5) + cell.dense("c", c, 5) + b)
    shifted = ops.concatenate([c[:, 2:], a[:, 1:3]], 1)
    return cell.dense("out", ops.concatenate([new, d], 1) * clock, 4), new, a, shifted, x, clock + 1


def overlapping_slices_and_shared_weights(cell, x, h):
    z = ops.tanh(cell.dense("in", x, 30))
    tied = cell.weight("tied", 21, 21)
    h = (z[:, :21] * z[..., -21:] + h) @ tied @ ops.transpose(tied) * ops.exp(cell.weight("gain"))
    return ops.sin(h)[:, 3:], ops.tanh(h)


def sums_along_a_row(cell, x, h):
    scores = ops.exp(cell.dense("scores", ops.concatenate([h, x], 1), 18))
    h = scores / ops.expand_dims(ops.sum(scores, axis=1), 1) - ops.mean(h, -1, keepdims=True)
    return ops.sum(h * h, axis=-1, keepdims=True), h


def with_keras_layers(cell, x, h):
    h = ops.tanh(cell.parts["norm"](cell.parts["dense"](ops.concatenate([x, h], 1))))
    return h, h


@pytest.mark.parametrize(
    ("step", "state_size"),
    [
        (gated_unit, [19]),
        (five_states_that_swap, [5, 5, 17, 3, 1]),
        (overlapping_slices_and_shared_weights, [21]),
        (sums_along_a_row, [18]),
        (with_keras_layers, [6]),
    ],
)
def test_cells_of_many_shapes(step, state_size):
    parts = {"norm": keras.layers.LayerNormalization(), "dense": keras.layers.Dense(6)}
    agrees_with_keras(Cell(step, state_size, **(parts if step is with_keras_layers else {})))


@pytest.mark.parametrize("options", [{}, {"go_backwards": True}, {"zero_output_for_mask": True}])
def test_an_output_that_is_only_made_at_the_last_step(options):
    agrees_with_keras(zoo.layers.LRUBlock(6).cell, features=6, return_sequences=False, **options)


def test_stacked_cells():
    cells = [keras.layers.LSTMCell(4), keras.layers.GRUCell(3)]
    agrees_with_keras(keras.layers.StackedRNNCells(cells))


@pytest.mark.parametrize("seed", range(6))
def test_random_cells(seed):
    def step(cell, x, *states):
        rng = np.random.default_rng(seed)
        values = [x, *states]

        def pick(width):
            value = values[rng.integers(len(values))]
            while value.shape[1] < width:
                value = ops.concatenate([value, values[rng.integers(len(values))]], 1)
            start = int(rng.integers(value.shape[1] - width + 1))
            return value[:, start : start + width]

        for index in range(7):
            width = int(rng.choice([1, 4, 17]))
            a, b = pick(width), pick(width)
            choices = [
                a * b,
                ops.tanh(a - b),
                a + ops.mean(pick(5), axis=1, keepdims=True),
                a * cell.weight(f"scale_{index}", width),
                cell.dense(f"a_{index}", pick(6), width) + cell.dense(f"b_{index}", b, width),
            ]
            values = [*values[-4:], choices[rng.integers(len(choices))]]
        return pick(5), *(pick(state.shape[1]) for state in states)

    agrees_with_keras(Cell(step, [4, 18]), return_sequences=bool(seed % 2))


@tf.custom_gradient
def straight_through(x):
    return tf.sign(x), lambda upstream: upstream


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (ops.softmax, "Softmax"),
        (straight_through, "custom gradient"),
        (lambda z: ops.sum(ops.reshape(z, (-1, 2, 2)), 1) @ ops.ones((2, 4)), "Sum"),
        (lambda z: z[:, ::-1], "slice"),
    ],
)
def test_an_untraceable_step_stays_right_and_says_why(function, reason):
    def step(cell, x, h):
        return (function(cell.dense("in", x, 4)) + 0.5 * h,) * 2

    layer = agrees_with_keras(Cell(step, [4]), "portable")
    assert reason in layer.path().reason


def test_fresh_dropout_at_every_step_is_portable_only_in_training():
    cell = Cell(
        lambda cell, x, h: (cell.parts["drop"](x) + h,) * 2, [3], drop=keras.layers.Dropout(0.5)
    )
    layer = agrees_with_keras(cell)
    assert "random numbers" in layer.path(training=True).reason


def test_a_changed_setting_is_traced_again():
    cell = Cell(lambda cell, x, h: (x + cell.leak * h,) * 2, [3])
    cell.leak = 0.5
    layer = agrees_with_keras(cell)
    cell.leak = 0.9
    assert_allclose(layer(np.ones((1, 2, 3)))[1], 1.9, 1e-6)

import copy
import pickle

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

import zoo

CAUSAL = [n for n in zoo.list_models() if zoo.models.entry(n).causal]
RECURRENT = [n for n in CAUSAL if zoo.models.entry(n).recurrent]


def stepwise(stream, x, state=None):
    state, outputs = state or stream.initial_state(len(x)), []
    for step in x.swapaxes(0, 1):
        y, state = stream.step(step, state)
        outputs.append(y)
    return np.stack(outputs, 1), state


@pytest.mark.parametrize("name", RECURRENT)
@pytest.mark.parametrize("options", [{}, {"mask_value": np.nan}, {"vocab_size": 7}], ids=str)
def test_steps_and_chunks_equal_the_whole_sequence(name, options, tiny):
    whole, x = tiny(name, any_length=True, return_sequences=True, **options)
    if options:
        x[0, :2] = x[1, 2:4] = options.get("mask_value", 0)
    stream = zoo.Stream(whole if options else tiny(name, any_length=True)[0])
    expected = whole(x)
    assert_allclose(stepwise(stream, x)[0], expected, atol=1e-5)
    first, state = stream.run(x[:, :2])
    assert_allclose(np.concatenate([first, stream.run(x[:, 2:], state)[0]], 1), expected, atol=1e-5)


@pytest.mark.parametrize("name", CAUSAL)
def test_a_fixed_window_slides(name, tiny):
    options = {"num_layers": 1} if name in RECURRENT and name != "gru" else {}
    model, x = tiny(name, **options)
    long = np.concatenate([x, 2 * x], axis=1)
    y = zoo.Stream(model).run(long)[0]
    for end in (6, 9, 12):
        assert_allclose(y[:, end - 1], model(long[:, end - 6 : end]), atol=1e-5)
    if zoo.models.entry(name).any_length:
        assert_allclose(y[:, 2], tiny(name, any_length=True, **options)[0](x[:, :3]), atol=1e-5)


@pytest.mark.parametrize("steps", [None, 6])
@pytest.mark.parametrize("convolve", [False, True])
def test_a_users_own_chain(steps, convolve, tiny):
    x = tiny("gru")[1] * 50 + 100
    scale = keras.layers.Normalization()
    scale.adapt(x)
    front = [keras.layers.Conv1D(3, 2, dilation_rate=2, padding="causal")] * convolve
    model = keras.Sequential(
        [
            *(keras.Input((steps, 3)), scale, *front),
            keras.layers.LSTM(3, return_sequences=True),
            tiny("gru", any_length=True)[0],
            keras.layers.Rescaling(2.0, 1.0),
        ]
    )
    assert_allclose(stepwise(zoo.Stream(model), x)[0][:, -1], model(x), atol=1e-5)


def test_reset_one_row_and_keep_the_old_weights(tiny):
    model, x = tiny("stacked_lstm", any_length=True)
    stream, expected = zoo.Stream(model), np.array(model(np.concatenate([x, x], 1)))
    expected[1] = model(x)[1]
    model.set_weights([0 * weight for weight in model.get_weights()])
    state = stream.reset(stepwise(stream, x)[1], [1])
    assert_allclose(stepwise(stream, x, state)[0][:, -1], expected, atol=1e-5)


def test_state_resumes_in_another_process(tiny, tmp_path, python):
    model, x = tiny("gru", any_length=True)
    model.save(tmp_path / "model.keras")
    np.savez(tmp_path / "state.npz", **zoo.Stream(model).run(x)[1])
    script = """
        import sys, numpy as np, zoo
        stream = zoo.Stream(zoo.load(sys.argv[1] + "/model.keras"))
        print(stream.step(np.ones((4, 3)), np.load(sys.argv[1] + "/state.npz"))[0][0, 0])
    """
    expected = model(np.concatenate([x, np.ones((4, 1, 3))], axis=1))[0, 0]
    assert float(python(script, tmp_path)) == pytest.approx(float(expected), abs=1e-5)


def test_generate_feeds_outputs_back():
    model, x = zoo.models.gru((None, 2), 2), np.ones((1, 3, 2), "float32")
    for _ in range(4):
        x = np.concatenate([x, model.predict_on_batch(x)[:, None]], axis=1)
    assert_allclose(zoo.Stream(model).generate(x[:, :3], 4), x[:, 3:], atol=1e-5)


@pytest.mark.parametrize(
    "layer",
    [
        lambda: keras.layers.Bidirectional(keras.layers.GRU(2), name="peek"),
        lambda: zoo.layers.LSTM(2, go_backwards=True, name="peek"),
        lambda: keras.layers.Conv1D(2, 3, padding="same", name="peek"),
        lambda: keras.layers.Softmax(axis=1, name="peek"),
    ],
)
def test_looking_ahead_is_refused(layer):
    with pytest.raises(ValueError, match=r"'peek'.*looks ahead"):
        zoo.Stream(keras.Sequential([keras.Input((5, 2)), layer()]))


class WarmCell(keras.layers.GRUCell):
    def get_initial_state(self, batch_size=None):
        return [keras.ops.full((batch_size, self.units), 0.5)]


@pytest.mark.parametrize("steps", [None, 3])
def test_a_cells_own_initial_state(steps):
    model = keras.Sequential([keras.Input((steps, 2)), zoo.layers.RNN(WarmCell(4))])
    x = np.random.default_rng(0).normal(size=(2, 3, 2)).astype("float32")
    stream = zoo.Stream(model)
    y, state = stepwise(stream, x)
    assert_allclose(y[:, -1], model(x), atol=1e-5)
    assert_allclose(stream.run(x, stream.reset(state, [1]))[0][1], y[1], atol=1e-5)
    if steps is None:
        assert stream.servable("onnx").card["initial_state"] == {"state_0": [0.5] * 4}


def test_wrong_shapes_are_named():
    stream = zoo.Stream(zoo.models.gru((None, 2)))
    with pytest.raises(ValueError, match=r"received \(1, 3\)"):
        stream.step(np.ones((1, 3)), stream.initial_state(1))
    with pytest.raises(ValueError, match=r"initial_state\(4\)"):
        stream.step(np.ones((4, 2)), stream.initial_state(1))


def test_a_second_sequence_is_refused():
    parts = [zoo.layers.GRU(2), keras.layers.RepeatVector(3), zoo.layers.GRU(2, name="writer")]
    with pytest.raises(ValueError, match="writer"):
        zoo.Stream(keras.Sequential([keras.Input((4, 1)), *parts]))


@pytest.mark.parametrize(("name", "steps"), [("gru", None), ("min_gru", None), ("dense", 4)])
def test_a_copy_has_the_weights_that_the_stream_was_made_with(name, steps):
    model = zoo.models.build(name, (steps, 3), units=4)
    stream, x = zoo.Stream(model), np.random.default_rng(0).normal(size=(2, 5, 3))
    model.set_weights([weights + 1 for weights in model.get_weights()])
    for twin in (pickle.loads(pickle.dumps(stream)), copy.deepcopy(stream)):
        assert_allclose(twin.run(x)[0], stream.run(x)[0], atol=1e-6)

"""What every registered builder must do. Registering a builder enrols it here."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import zoo


def builders(*traits):
    """With traits, those that take one input; test_seq2seq.py has the others' own checks."""
    names = [
        n for n in zoo.list_models() if not traits or zoo.models.entry(n).shape == "many_to_one"
    ]
    chosen = [n for n in names if all(getattr(zoo.models.entry(n), trait) for trait in traits)]
    return pytest.mark.parametrize("name", chosen)


@builders()
def test_shapes_and_config_round_trip(name, tiny):
    model, x = tiny(name)
    assert model.built and not model.compiled
    assert model.predict(x, verbose=0).shape in ((4, 2), (4, 6, 7))
    copy = type(model).from_config(model.get_config())
    copy.set_weights(model.get_weights())
    assert [layer.name for layer in copy.layers] == [layer.name for layer in tiny(name)[0].layers]
    assert_allclose(copy(x), model(x), atol=1e-6)


@builders("any_length")
def test_any_length(name, tiny):
    (fixed, x), (free, _) = tiny(name), tiny(name, any_length=True)
    assert_allclose(free.predict_on_batch(x), fixed(x), atol=1e-6)
    assert free.predict_on_batch(x[:, :2]).shape == (4, 2)


@builders("trainable")
def test_learns_to_recall_an_earlier_step(name):
    keras.utils.set_random_seed(0)
    x = np.random.default_rng(0).normal(size=(512, 4, 2)).astype("float32")
    options = (
        {"units": 16, "num_layers": 1, "dropout": 0} if zoo.models.entry(name).recurrent else {}
    )
    model = zoo.models.build(name, (4, 2), **options)
    model.compile(keras.optimizers.Adam(0.02), "mse")
    y = x[:, 1, :1]
    model.fit(x[:416], y[:416], epochs=25, verbose=0)
    assert np.mean((model(x[416:]) - y[416:]) ** 2) < 0.15  # guessing scores 1


@builders("recurrent")
@pytest.mark.parametrize("pad", [0.0, np.nan, "tokens"])
def test_padded_equals_unpadded(name, pad, tiny):
    options = {"vocab_size": 9} if pad == "tokens" else {"mask_value": pad}
    each, x = tiny(name, any_length=True, return_sequences=True, **options)
    last, _ = tiny(name, any_length=True, **options)
    places = np.array([[0, 1, 2, 3, 4, 5], [3, 4, 5, 6, 7, 8], [0, 2, 3, 5, 6, 7]])
    padded = np.full((4, 9, *x.shape[2:]), 0 if pad == "tokens" else pad, x.dtype)
    rows = np.arange(3)[:, None]
    padded[rows, places] = x[:3]  # the last row is all padding
    assert_allclose(np.array(each(padded))[rows, places], each(x[:3]), atol=1e-5)
    assert_allclose(last(padded)[:3], last(x[:3]), atol=1e-5)
    assert np.isfinite(last(padded)).all()


@builders("recurrent", "causal")
def test_no_dependence_on_the_future(name, tiny):
    model, x = tiny(name, return_sequences=True)
    changed = np.concatenate([x[:, :3], -x[:, 3:]], axis=1)
    assert_allclose(model(changed)[:, :3], model(x)[:, :3], atol=1e-6)
    assert not np.allclose(model(changed)[:, 3], model(x)[:, 3], atol=1e-4)


@builders("recurrent", "causal")
def test_stateful_chunks_equal_the_whole(name, tiny):
    whole, x = tiny(name, any_length=True, return_sequences=True)
    model, _ = tiny(name, any_length=True, return_sequences=True, stateful_batch=4)
    for _ in range(2):
        chunks = [model.predict_on_batch(x[:, :2]), model.predict(x[:, 2:], verbose=0)]
        assert_allclose(np.concatenate(chunks, axis=1), whole(x), atol=1e-5)
        model.reset_state()


@builders("recurrent")
def test_xla_trains_like_the_kernel(name, tiny):
    model, x = tiny(name, mask_value=np.nan, dropout=0, num_layers=1)
    x[0, :2] = x[1, 3] = x[2] = np.nan
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x, training=True) - 1) ** 2)
    gradients = tape.gradient(loss, model.weights)
    expected = [w - 0.1 * g for w, g in zip(model.weights, gradients, strict=True)]
    model.compile(keras.optimizers.SGD(0.1), "mse", jit_compile=True)
    model.train_on_batch(x, np.ones((4, 2)))
    for weight, wanted in zip(model.get_weights(), expected, strict=True):
        assert_allclose(weight, wanted, atol=1e-5, equal_nan=False)


def test_reload_in_a_new_process_and_on_jax(tiny, tmp_path, python):
    for name in zoo.list_models():
        padding = {"mask_value": np.nan} if zoo.models.entry(name).recurrent else {}
        model, x = tiny(name, **padding, **({"num_layers": 1} if padding else {}))
        if padding:
            x[0, :2] = x[1, 4:] = np.nan
        model.save(tmp_path / f"{name}.keras")
        np.savez(tmp_path / f"{name}.npz", *keras.tree.flatten(x), y=model(x))
    script = """
        import sys, numpy as np, zoo
        for name in zoo.list_models():
            model = zoo.load(f"{sys.argv[1]}/{name}.keras")
            saved = np.load(f"{sys.argv[1]}/{name}.npz")
            x = [saved[part] for part in saved if part != "y"]
            found = model(x if len(x) > 1 else x[0])
            np.testing.assert_allclose(found, saved["y"], atol=1e-5)
        saved = np.load(f"{sys.argv[1]}/dense.npz")
        model = zoo.load(f"{sys.argv[1]}/qrnn.keras")
        model.compile("adam", "mse")
        losses = model.fit(saved["arr_0"], saved["y"], epochs=3, verbose=0).history["loss"]
        print(losses[-1] < losses[0], zoo.layers.paths(model)["rnn_0"].name)
    """
    assert python(script, tmp_path) == "True kernel\n"
    assert python(script, tmp_path, KERAS_BACKEND="jax") == "True portable\n"


@pytest.mark.parametrize("cell", zoo.models.builders.CELLS)
@pytest.mark.parametrize("name", ["bidirectional", "attention_rnn"])
def test_every_cell_ignores_padding_in_every_wrapper(name, cell, tiny):
    model, x = tiny(name, any_length=True, cell=cell, mask_value=0.0, num_layers=1)
    assert_allclose(model(np.pad(x, [(0, 0), (2, 1), (0, 0)])), model(x), atol=1e-5)


@pytest.mark.parametrize("name", ["stacked_lstm", "gru", "qrnn", "min_gru", "lru"])
def test_long_memory_lets_the_first_step_reach_the_output(name):
    keras.utils.set_random_seed(0)
    model, x = zoo.models.build(name, (2000, 1), num_layers=1), np.zeros((2, 2000, 1))
    x[1, 0] = 1
    assert np.ptp(model(x)) < 1e-7 and np.ptp(zoo.models.long_memory(model, 2000)(x)) > 1e-6


def test_widths_norms_and_skips(tiny):
    model, x = tiny(
        "stacked_lstm",
        True,
        units=[4, 4, 3],
        num_layers=None,
        mask_value=0.0,
        layer_norm=True,
        residual=True,
    )
    y = x
    for index in range(3):
        rnn = model.get_layer(f"rnn_{index}")
        stock = keras.layers.LSTM(rnn.units, return_sequences=True)
        stock.build(y.shape)
        stock.set_weights(rnn.get_weights())
        projections = model.get_layer(f"residual_{index}").get_weights()
        assert len(projections) == (index != 1)
        skipped = y @ projections[0] if projections else y
        scale, offset = model.get_layer(f"norm_{index}").get_weights()
        h = np.array(stock(y))
        h = (h - h.mean(2, keepdims=True)) / np.sqrt(h.var(2, keepdims=True) + 1e-3)
        y = h * scale + offset + skipped
    padded = np.pad(x, [(0, 0), (1, 2), (0, 0)])
    assert_allclose(model(padded), model.get_layer("head")(y[:, -1]), atol=1e-5)
    assert_allclose(zoo.Stream(model).run(padded)[0][:, -1], model(padded), atol=1e-5)
    assert len(zoo.layers.paths(zoo.models.stacked_lstm((5, 1), units=[3, 2]))) == 2


def test_a_block_can_go_without_its_norm_and_skip():
    model = zoo.models.min_gru((5, 4), None, units=4, layer_norm=False, residual=False)
    assert model.count_params() == 4 * 4 + (4 + 1) * 8 + (4 + 1) * 4


@pytest.mark.parametrize("options", [{}, {"mask_value": 0.0}, {"vocab_size": 5}], ids=str)
def test_ragged_input_is_told_to_pad(options):
    tokens = "vocab_size" in options
    model = zoo.models.gru((None,) if tokens else (None, 1), units=2, **options)
    rows = tf.ragged.constant([[1, 2], [3]])
    with pytest.raises(ValueError, match="to_tensor"):
        model(rows if tokens else tf.cast(rows, "float32")[..., None])


def test_the_stock_network():
    model = zoo.models.stacked_lstm((60, 1))
    assert model.count_params() == 71_051
    assert [layer.rate for layer in model.layers if "dropout" in layer.name] == [0.2] * 4
    assert zoo.models.gru((None, 2), None, units=7).output_shape == (None, 7)


def test_naive_repeats_the_last_value():
    x = np.arange(12.0).reshape(1, 4, 3)
    assert zoo.models.naive((4, 3), 2, column=1).predict_on_batch(x).tolist() == [[10, 10]]


@pytest.mark.parametrize(
    ("name", "shape", "options", "message"),
    [
        ("gru", (60,), {}, r"\(steps, features\)"),
        ("gru", (60, 1), {"vocab_size": 9}, r"\(steps,\) with vocab_size"),
        ("gru", (60, 1), {"num_layers": 0}, "num_layers"),
        ("gru", (60, 1), {"dropout": 1.5}, "dropout"),
        ("bidirectional", (60, 1), {"cell": "elman"}, "simple_rnn"),
        ("bidirectional", (60, 1), {"stateful_batch": 2}, "backward"),
        ("gru", (60, 1), {"units": [4, 3], "num_layers": 3}, "one width for each layer"),
        ("gru", (60, 1), {"units": []}, "at least one width"),
        ("slstm", (60, 1), {"units": 6, "heads": 4}, "divide"),
        ("lru", (60, 1), {"state_units": 0}, "state_units"),
        ("dense", (None, 1), {}, "fixed number"),
        ("lstm", (60, 1), {}, "stacked_lstm"),
    ],
)
def test_bad_arguments(name, shape, options, message):
    with pytest.raises(ValueError, match=message):
        zoo.models.build(name, shape, **options)

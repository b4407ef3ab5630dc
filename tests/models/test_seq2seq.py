"""The builders that write sequences, and their decoder, against teacher forcing."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax

import zoo
from zoo.models.seq2seq import END, START, teacher_forced

NAMES = [name for name in zoo.list_models() if zoo.models.entry(name).shape != "many_to_one"]
VARIANTS = [(name, {}) for name in NAMES]
VARIANTS += [("encoder_decoder", {"attention": kind}) for kind in ("additive", None)]
VARIANTS += [
    ("encoder_decoder", {"cell": cell}) for cell in zoo.models.builders.CELLS if cell != "gru"
]


def forced_scores(model, sources, tokens):
    previous, expected = teacher_forced(tokens)
    logs = log_softmax(np.array(model([sources, previous])), -1)
    return np.sum(np.take_along_axis(logs, expected[..., None], -1)[..., 0] * (expected > 0), 1)


def test_teacher_forced():
    previous, expected = teacher_forced([[5, 6], [7, 0]])
    assert (previous.tolist(), expected.tolist()) == (
        [[1, 5, 6], [1, 7, 0]],
        [[5, 6, 2], [7, 2, 0]],
    )
    for tokens in ([[5, 6], [7]], np.array([[5, 6], [0, 7]])):
        assert_array_equal(teacher_forced(tokens), (previous, expected))
    with pytest.raises(ValueError, match="from 3 up"):
        teacher_forced([[1, 4]])


@pytest.mark.parametrize(("name", "options"), VARIANTS, ids=str)
def test_steps_equal_teacher_forcing(name, options, tiny):
    model, (source, previous) = tiny(name, **options)
    decoder, whole = zoo.Decoder(model, 6), model([source, previous])
    memory, states = decoder.remember(source), [None, None]
    for time in range(6):
        logits, states = decoder.step(tf.constant(previous[:, time]), memory, states)
        assert_allclose(logits, whole[:, time], atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_width_one_is_greedy(name, tiny):
    model, (source, _) = tiny(name)
    model.get_layer("decoder").bias.assign(-1.0 * (np.arange(7) == END))
    made = np.full((4, 1), START, "int32")
    for _ in range(8):
        made = np.c_[made, END + np.argmax(model([source, made])[:, -1, END:], 1)].astype("int32")
    made = made[:, 1:] * (np.cumsum(made[:, 1:] == END, 1) == 0)
    result = zoo.Decoder(model, 8).decode(source)
    assert made.any()
    assert_array_equal(result["tokens"], made)
    assert_allclose(result["score"], forced_scores(model, source, made), atol=1e-5)


@pytest.mark.parametrize("penalty", [0, 4.0])
def test_a_wide_beam_finds_what_trying_everything_finds(penalty, tiny):
    model, (source, _) = tiny("encoder_decoder")
    every = [p for length in range(4) for p in itertools.product(range(3, 7), repeat=length)]
    every = keras.utils.pad_sequences(every, padding="post")
    found = zoo.Decoder(model, 3, width=len(every), length_penalty=penalty).decode(source)
    for row, tokens in zip(source, found["tokens"], strict=True):
        scores = forced_scores(model, np.repeat(row[None], len(every), 0), every)
        assert_array_equal(
            tokens, every[np.argmax(scores / (1 + (every > 0).sum(1) / 6) ** penalty)]
        )


@pytest.mark.parametrize("attention", ["dot", "additive", None])
@pytest.mark.parametrize("pad", [np.nan, 0])
def test_padding_changes_nothing(attention, pad, tiny):
    padding = {"mask_value": pad} if pad else {"vocab_size": 9}
    model, (source, previous) = tiny("encoder_decoder", True, attention=attention, **padding)
    padded = np.insert(source, [0, 3, 6], pad, axis=1)
    padded[3] = pad
    longer = model([padded, np.pad(previous, [(0, 0), (0, 2)])])
    assert_allclose(longer[:3, :6], model([source, previous])[:3], atol=1e-5)
    assert np.isfinite(longer).all() and not np.any(longer._keras_mask[:, 6:])
    if attention:
        shares = zoo.Decoder(model, 6).alignment(padded, previous)[:3]
        assert_allclose(shares.sum(2), 1, atol=1e-5)
        assert not shares[..., [0, 4, 8]].any()


def test_learns_to_continue_numbers_and_exports(tmp_path):
    keras.utils.set_random_seed(0)
    starts = np.random.default_rng(0).uniform(-1, 1, (512, 1)).astype("float32")
    y = starts[:, None] * np.float32([[1], [-0.5], [0.25]])
    model = zoo.models.one_to_many((1,), 1, units=16, tokens=False)
    model.compile(keras.optimizers.Adam(0.01), "mse")
    model.fit([starts, np.pad(y[:, :-1], [(0, 0), (1, 0), (0, 0)])], y, epochs=25, verbose=0)
    served = tf.saved_model.load(zoo.export(zoo.Decoder(model, 3), tmp_path / "m"))
    assert_allclose(served.serve(starts)["values"], y, atol=0.1)


def test_other_models_are_refused():
    with pytest.raises(ValueError, match=r"zoo\.Stream"):
        zoo.Decoder(zoo.models.gru((3, 1)), 5)
    with pytest.raises(ValueError, match="no many-to-one model"):
        zoo.Classifier("encoder_decoder").fit(["a", "b"], [0, 1])

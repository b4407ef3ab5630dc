"""Each preset is held to stored answers. Run this file as a script to store them anew."""

import functools
import json
import runpy
import shutil
import sys
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from PIL import Image, ImageDraw

import zoo
from zoo import presets
from zoo.cli import main
from zoo.cli.list import builders

ANSWERS = Path(__file__).with_name("answers.json")
MESSAGES = ["What a lovely day, thank you!", "This is awful and I hate it"]
STROKES = {
    1: [(14, 5), (14, 23)],
    7: [(7, 7), (20, 7), (12, 23)],
    2: [(8, 8), (14, 5), (19, 9), (8, 22), (21, 22)],
}
preset = functools.cache(presets.from_preset)


def drawn_digits():
    images = [Image.new("L", (28, 28)) for _ in STROKES]
    for image, points in zip(images, STROKES.values(), strict=True):
        ImageDraw.Draw(image).line(points, 255, width=3)
    return np.array(images, "float32") / 255


def whistle():
    return np.sin(np.arange(2400, dtype="float32")[None] ** 2 / 4000)


def forecaster_answers():
    table = pd.DataFrame({"sales": 50 + np.arange(30) / 2 + np.resize([3, -1, 0, 6, -8], 30)})
    forecaster = presets.from_preset("forecaster", horizon=3, season=5, verbose=False)
    return forecaster.fit(table, target="sales").predict()["forecast"]


ASK = {
    "forecaster": forecaster_answers,
    "language_model": lambda: preset("language_model")(np.array([list(b"ROME")]))[0, -1, 65:91],
    "mnist": lambda: preset("mnist")(drawn_digits()),
    "sentiment": lambda: preset("sentiment").predict_proba(MESSAGES),
    "spelling_to_phonemes": lambda: preset("spelling_to_phonemes").predict(["zoo", "Blorping"]),
    "spoken_digits": lambda: preset("spoken_digits")(whistle())[0, :3],
}


def test_every_preset_has_a_card_and_answers():
    assert presets.list_presets() == sorted(ASK)
    assert all(presets.card(name).baselines and presets.card(name).licence for name in ASK)
    assert sum(path.stat().st_size for path in presets.FOLDER.glob("*/*")) < 20_000_000


@pytest.mark.parametrize("name", ASK)
def test_stored_answers(name):
    stored, actual = np.array(json.loads(ANSWERS.read_text())[name]), np.array(ASK[name]())
    if stored.dtype.kind == "U":
        assert actual.tolist() == stored.tolist()
    else:
        np.testing.assert_allclose(actual, stored, rtol=1e-3, atol=2e-3)


def test_the_stored_answers_are_right():
    stored = json.loads(ANSWERS.read_text())
    assert np.argmax(stored["mnist"], axis=1).tolist() == list(STROKES)
    assert np.argmax(stored["sentiment"], axis=1).tolist() == [1, 0]
    assert chr(65 + np.argmax(stored["language_model"])) == "O"
    assert stored["spelling_to_phonemes"] == ["Z UW", "B L AO R P IH NG"]
    np.testing.assert_allclose(stored["forecaster"], [68, 64.5, 66], atol=0.5)


def test_spoken_digits_hears_recordings(real_data):
    clips = zoo.datasets.fsdd().query("test and speaker == 'theo'").groupby("digit")["wave"].first()
    wave = np.concatenate([np.pad(clips[digit], 600) for digit in (4, 0, 9)])
    best = np.argmax(preset("spoken_digits")(wave[None])[0], axis=1)
    assert best[(np.diff(best, prepend=10) != 0) & (best != 10)].tolist() == [4, 0, 9]


def test_log_mel_equals_tensorflows_signal_ops():
    waves = np.random.default_rng(0).normal(size=(2, 900)).astype("float32")
    power = tf.abs(tf.signal.stft(np.pad(waves, [(0, 0), (128, 128)]), 128, 50)) ** 2
    bands = (power @ tf.signal.linear_to_mel_weight_matrix(20, 65, 16_000, 60, 7600)).numpy()
    expected = np.log(bands / bands.max(axis=(1, 2), keepdims=True) + 1e-6) / 4 + 2.5
    layer = zoo.layers.LogMel.from_config(zoo.layers.LogMel(16_000, 128, 50, 20).get_config())
    np.testing.assert_allclose(layer(waves * 1000), expected, atol=1e-4)
    assert layer.compute_output_shape(waves.shape) == expected.shape
    assert not np.allclose(layer(waves, training=True), expected, atol=1e-4)


def test_fine_tuning_changes_only_that_copy():
    model, images, labels = presets.from_preset("mnist"), drawn_digits(), np.array([3, 3, 3])
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(images, labels, verbose=0)
    assert np.all(model(images)[:, 3] > preset("mnist")(images)[:, 3])


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("../tasks", {}, "Choose from: forecaster"),
        ("mnist", {"units": 3}, "no setting 'units'"),
        ("forecaster", {"model": "gru"}, "zoo.Forecaster"),
    ],
)
def test_refusals(name, settings, message):
    with pytest.raises(ValueError, match=message):
        presets.from_preset(name, **settings)


def test_list_needs_no_tensorflow(python):
    script = "import sys; sys.modules['tensorflow'] = None; from zoo.cli import main; main()"
    printed = python(script, "list", fresh=True)
    assert all(f"\n  {name} " in printed for name in (*ASK, "stacked_lstm"))


def test_list_shows_the_registry_and_cards(capsys):
    assert dict(builders()) == {name: zoo.models.entry(name).summary for name in zoo.list_models()}
    main(["list", "mnist"])
    assert "CC BY-SA" in capsys.readouterr().out


def test_packing_keeps_a_language_models_chances(tmp_path, monkeypatch):
    options = {"units": 4, "num_layers": 2, "return_sequences": True, "stateful_batch": 1}
    model = zoo.models.gru((None,), 3, vocab_size=3, **options)
    model.save(tmp_path / "model.keras")
    (tmp_path / "letters.txt").write_text("\nb")
    rows = [f"{name},loss,{loss}" for loss, name in enumerate(["best", "naive", "6-gram", "dense"])]
    (tmp_path / "scores.csv").write_text("\n".join(["model,metric,value", *rows]))
    script = Path(__file__).parents[2] / "recipes" / "pack_preset.py"
    monkeypatch.setattr(sys, "argv", ["", "language_model", str(tmp_path), "--into", str(tmp_path)])
    runpy.run_path(str(script), run_name="__main__")
    packed = zoo.load(tmp_path / "language_model" / "model.keras")
    logits = np.array(packed(np.array([list(b"b\nb")])))[:, :, [0, *b"\nb"]]
    np.testing.assert_allclose(logits, model(np.array([[2, 1, 2]])), atol=1e-6)
    card = json.loads((tmp_path / "language_model" / "card.json").read_text())
    assert card["baselines"] == {"naive": 1, "6-gram": 2, "dense": 3}


def test_the_sentiment_recipe_reads_vader(tmp_path, monkeypatch):
    folder = tmp_path / "hutto_ICWSM_2014"
    folder.mkdir()
    (folder / "tweets_GroundTruth.txt").write_bytes(b"1\t2.5\tyou &amp; me\r\n2\t0.1\tso\r\n")
    (folder / "vader_sentiment_lexicon.txt").write_bytes(b"bad\t-2\t0.5\t[-2, -2]\r\n")
    archive = shutil.make_archive(tmp_path / "vader", "gztar", tmp_path, folder.name)
    monkeypatch.setattr(zoo.datasets.texts, "fetch", lambda *_: archive)
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "recipes")
    columns = runpy.run_module("sentiment")["labelled_texts"]("vader")
    assert list(zip(*columns, strict=True)) == [("you & me", "pos", True), ("bad", "neg", False)]


def as_stored(answer):
    array = np.array(answer)
    return array.tolist() if array.dtype.kind == "U" else array.astype(float).round(4).tolist()


if __name__ == "__main__":
    lines = [f"  {json.dumps(name)}: {json.dumps(as_stored(ask()))}" for name, ask in ASK.items()]
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")

"""Each recipe's smoke run: its baselines have their known scores, and its export its answers."""

import functools
import io
import math
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import processes
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy.io import wavfile

import zoo
from zoo.cli import main

RECIPES = Path(__file__).parent.parent / "recipes"


class Results:
    """What a run printed and wrote. `results["best", "rmse"]` is a score."""

    def __init__(self, folder, printed, progress):
        self.folder = folder
        self.printed = printed
        self.scores = pd.read_csv(folder / "scores.csv").set_index(["model", "metric"])["value"]
        assert "tensorflow" not in progress.lower() and "WARNING" not in progress
        assert np.isfinite(self.scores).all()
        assert (folder / "loss.png").exists() and (folder / "saved_model/saved_model.pb").exists()
        models = set(self.scores.index.get_level_values("model"))
        assert {"naive", "best"} <= models and models & {"dense", "no_attention"}

    def __getitem__(self, key):
        return self.scores[key]

    @functools.cached_property
    def _export(self):
        import tensorflow as tf

        return tf.saved_model.load(self.folder / "saved_model")

    def serve(self, x):
        return np.asarray(self._export.serve(np.asarray(x, "float32")))


@pytest.fixture
def run(tmp_path, capfd):
    def run_quickly(name, *flags):
        main(["recipe", name, "--quick", "--out", str(tmp_path / "out"), *map(str, flags)])
        return Results(tmp_path / "out", *capfd.readouterr())

    return run_quickly


def rmse(guess, real):
    return np.sqrt(np.mean((np.ravel(guess) - np.ravel(real)) ** 2))


def test_stock_price_as_a_script(tmp_path):
    """The README's first command starts from nothing, so that start-up noise would show."""
    flags = ["--quick", "--out", tmp_path, "--horizon", 4, "--features", "Volume", "Close"]
    done = processes.fresh(RECIPES / "stock_price.py", *flags)
    assert done.returncode == 0, done.stderr[-2000:]
    results = Results(tmp_path, done.stdout, done.stderr)

    days = zoo.datasets.google_prices()[["Open", "Volume", "Close"]].to_numpy()
    prices = days[:, 0]
    assert results["naive", "rmse"] == pytest.approx(rmse(prices[-21:-1], prices[-20:]), 1e-4)
    assert results["naive", "rmse_4"] == pytest.approx(rmse(prices[-21:-4], prices[-17:]), 1e-4)
    assert results["best", "rmse"] == pytest.approx(results["naive", "rmse"], rel=0.1)
    assert re.search("does not (clearly )?beat yesterday's price", results.printed)
    served = results.serve(sliding_window_view(days, 60, axis=0).swapaxes(1, 2)[-21:])
    assert rmse(served[:-1], prices[-20:]) == pytest.approx(results["best", "rmse"], 1e-4)

    outlook = pd.read_csv(tmp_path / "next_days.csv", index_col="date")
    assert list(outlook.index) == ["2008-10-15", "2008-10-16", "2008-10-17", "2008-10-20"]
    assert outlook["forecast"].iloc[0] == pytest.approx(served[-1, 0], 1e-5)
    ends = outlook[["lower_95", "lower_80", "forecast", "upper_80", "upper_95"]].to_numpy()
    assert (np.diff(ends) > 0).all() and (np.diff(ends[:, -1] - ends[:, 0]) > 0).all()
    usual_change = np.abs(np.diff(prices[-60:])).mean()
    assert 1 < (ends[0, 3] - ends[0, 2]) / usual_change < 2.5  # 1.6 for normal changes
    table = "\n".join(re.findall(r"(?m)^2008-.*", results.printed))
    np.testing.assert_allclose(np.loadtxt(io.StringIO(table), usecols=range(1, 6)), outlook, 1e-5)


@pytest.mark.parametrize(
    ("days", "flags", "complaint"),
    [
        (50, [], "There are 30 prices to train on, and a window of 60"),
        (100, ["--test", "prices.csv"], "must all come after"),
        (100, ["--horizon", "13"], "--horizon from 1 to 12"),
        (100, ["--horizon", "0"], "--horizon from 1 to 12"),
        (100, ["--features", "Kurs"], "repeats a column"),
        (100, ["--features", "Umsatz"], "Umsatz"),
    ],
)
def test_stock_price_refuses(days, flags, complaint, run, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    dates = pd.bdate_range("2020-01-01", periods=days).strftime("%d/%m/%Y")
    prices = pd.DataFrame({"Datum": dates, "Kurs": np.arange(days) + 0.125})
    prices.to_csv("prices.csv", sep=";", decimal=",", index=False)
    reading = ["--train", "prices.csv", "--target", "Kurs", "--date-order", "dmy", "--decimal", ","]
    with pytest.raises(SystemExit) as stopped:
        run("stock_price", *reading, *flags)
    assert stopped.value.code == 2 and complaint in capfd.readouterr().err
    assert not (tmp_path / "out").exists()


def test_air_passengers(run):
    results = run("air_passengers")
    values = pd.read_csv(zoo.datasets.sample("air_passengers"))["passengers"].to_numpy()
    assert results["naive", "rmse_1"] == pytest.approx(rmse(values[99:-1], values[100:]))
    assert results["seasonal_naive", "rmse_free"] == pytest.approx(95.8, abs=0.05)
    assert results["best", "rmse_1"] < 0.7 * results["seasonal_naive", "rmse_1"]
    assert "One step ahead, the network beats" in results.printed
    served = results.serve(sliding_window_view(values[:-1], 24)[-44:, :, None])
    assert rmse(served, values[100:]) == pytest.approx(results["best", "rmse_1"], 1e-3)


def test_sine_series(run):
    results = run("sine_series")
    assert results["naive", "mse_1"] == pytest.approx(0.020211, abs=1e-6)  # as in the book
    assert results["naive", "mse_10"] == pytest.approx(0.256974, abs=1e-6)
    assert results["best", "mse_10"] < results["naive", "mse_10"] / 2
    past, future = np.split(zoo.datasets.sine_series(10_000, 60)[9000:], [50], axis=1)
    served_error = rmse(results.serve(past), future) ** 2
    assert served_error == pytest.approx(results["best", "last_mse_10"], 1e-3)


def test_sine_wave(run):
    results = run("sine_wave")
    assert results["naive", "mse"] == pytest.approx(0.5)  # the mean square of a sine
    assert results["naive", "amplitude_error"] == 1
    wave = np.sin(np.arange(200) * 2 * np.pi / 99)
    assert rmse(results.serve(wave[None, :-1, None]), wave[1:]) < 0.2  # zeros would score 0.71


def test_mnist(run):
    results = run("mnist", "--dataset", "digits")
    assert results["naive", "accuracy"] == pytest.approx(0.1, abs=0.01)
    assert min(results[name, "accuracy"] for name in ("classic", "dense", "best")) > 0.4
    images, labels = zoo.datasets.digits()[1]
    served_accuracy = np.mean(results.serve(images).argmax(axis=1) == labels)
    assert served_accuracy == pytest.approx(results["best", "accuracy"], abs=0.003)


def test_long_memory(run):
    results = run("long_memory")
    assert results["naive", "mse"] == pytest.approx(1 / 6, abs=0.01)  # two uniforms' variance
    assert results["best", "mse"] < results["naive", "mse"] / 10
    steps = np.full((1, 20, 2), (0.5, 0))
    steps[0, [3, 15]] = (0.9, 1), (0.7, 1)
    assert results.serve(steps).item() == pytest.approx(0.9 + 0.7, abs=0.2)


def test_language_model(run, tmp_path):
    text = "a wizard's job is to vex chumps quickly in fog. " * 620
    (tmp_path / "text.txt").write_text(text)
    results = run("language_model", "--text", tmp_path / "text.txt", "--cells", "GRU")
    shares = [count / len(text) for count in Counter(text).values()]
    entropy = -sum(share * math.log(share) for share in shares)
    assert results["naive", "loss"] == pytest.approx(entropy, abs=0.01)
    assert results["6-gram", "loss"] < 0.01
    assert results["best", "loss"] < entropy and results["dense", "loss"] < entropy / 2
    assert set((results.folder / "sample.txt").read_text()) <= set(text)


def test_translate(run, tmp_path):
    lines = [f"n° {number}\t{number} €\tcredit\r\n" for number in range(60)]
    (tmp_path / "pairs.tsv").write_text("".join(lines), "utf-8")
    results = run("translate", "--pairs", tmp_path / "pairs.tsv")
    # Another pair's target has the right sign and, if none is on both sides, the wrong number.
    assert results["naive", "token_error"] == 0.5 and results["naive", "not_exact"] == 1
    written = (results.folder / "translations.txt").read_text("utf-8")
    pairs = re.findall(r"n° (\d+)\n  wanted: (\d+) €\n", written)
    assert len(pairs) == 6 and all(source == wanted for source, wanted in pairs)


def test_caption(run, tmp_path):
    lines = ["image,caption"]
    for number, colour in enumerate(["red", "blue"] * 6):
        Image.new("RGB", (40 + number, 30), colour).save(tmp_path / f"{number}.jpg")
        lines += [f"{number}.jpg#0\tA {colour} wall .", f'{number}.jpg,"Flat, and {colour}"']
    (tmp_path / "captions.txt").write_text("\n".join(lines))
    results = run("caption", "--images", tmp_path, "--captions", tmp_path / "captions.txt")
    assert results["naive", "exact"] == 1  # the nearest picture has the same colour
    assert "Of 1 test pictures" in results.printed and "does not beat" in results.printed


def test_draw(run, real_data):
    results = run("draw")
    assert results["naive", "right"] < 0.05  # the mean scene shows no particular digit
    assert min(results["real scenes", "right"], results["dense", "right"]) > 0.4
    assert {"seven", "above"} <= set((results.folder / "words.txt").read_text().split())


def test_impute(run, real_data):
    results = run("impute")
    assert results["naive", "scaled_mae"] == pytest.approx(0.301, abs=0.001)
    assert results["linear", "scaled_mae"] == pytest.approx(0.209, abs=0.001)
    assert results["best", "scaled_mae"] < results["naive", "scaled_mae"]


def test_sentiment(run, real_data):
    results = run("sentiment")
    assert results["naive", "accuracy"] == 0.5  # the reviews are half for and half against
    assert results["logistic", "accuracy"] > 0.5
    assert f"{results['best', 'accuracy']:.1%}" in results.printed


def test_speech(run, real_data, tmp_path):
    wavfile.write(tmp_path / "silence.wav", 44_100, np.zeros((9000, 2), "int16"))
    results = run("speech", "--wav", tmp_path / "silence.wav")
    assert 0.8 < results["naive", "word_error"] < 1  # one fixed digit, for strings of several
    assert f"{tmp_path / 'silence.wav'}: " in results.printed

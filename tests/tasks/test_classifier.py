import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import zoo
from zoo.tasks.classifying.stacking import stack
from zoo.text import words

QUICK = {"budget": 0.1, "verbose": False}


def waves(count, seed):
    """Slow or fast waves of any length, with gaps, on a large offset; one in five is fast."""
    rng, fast = np.random.default_rng(seed), np.arange(count) % 5 == 0
    series = []
    for speed in np.where(fast, 1.0, 0.3):
        x = np.sin(speed * np.arange(rng.integers(20, 70))[:, None] + rng.uniform(0, 6, 2))
        series.append(1e9 + np.where(rng.random(x.shape) < 0.05, np.nan, x))
    return series, np.where(fast, "fast", "slow")


@pytest.fixture(scope="module")
def for_waves():
    return zoo.Classifier(**QUICK).fit(*waves(60, 0))


@pytest.fixture(scope="module")
def for_texts():
    """Only the order of two characters tells the labels apart, in a script without spaces."""
    rng = np.random.default_rng(0)
    texts = ["".join(rng.permutation(list("猫犬の山川は木"))) for _ in range(300)]
    return zoo.Classifier(verbose=False).fit(texts, [t.index("猫") < t.index("犬") for t in texts])


def test_series(for_waves):
    x, y = waves(50, 1)
    assert_array_equal(for_waves.predict(x), y)
    assert for_waves.predict_proba(x).max(1).mean() > 0.85


def test_a_prediction_depends_on_nothing_else_in_the_batch(for_waves):
    x = [*waves(6, 2)[0], np.full((1, 2), 1e9), np.full((3, 2), np.nan)]
    together = for_waves.predict_proba(x)
    assert_allclose(
        [for_waves.predict_proba([one])[0] for one in x], together, atol=1e-5, equal_nan=False
    )
    padded = [np.pad(one, [(3, 99 - len(one)), (0, 0)], constant_values=np.nan) for one in x]
    assert_allclose(for_waves.predict_proba(np.array(padded)), together, atol=1e-5)


@pytest.mark.filterwarnings("error:Layer")
def test_a_named_builder_gets_the_mask():
    x, y = waves(3, 0)
    classifier = zoo.Classifier("gru", **QUICK).fit(x, y)
    network, short = classifier.models_["network_0"], np.ones((1, 9, 9), "float32")
    padded = np.pad(short, [(0, 0), (0, 20), (0, 0)], constant_values=np.nan)
    assert_allclose(network(padded), network(short), atol=1e-5, equal_nan=False)


def test_frames_and_masked_arrays_mean_what_they_say():
    frames = [pd.DataFrame({"a": [row % 2] * 3, "b": 0.5}) for row in range(4)]
    np.random.seed(1)
    classifier = zoo.Classifier("dense", **QUICK).fit(frames, [0, 1, 0, 1])
    assert np.random.random() == np.random.RandomState(1).random()
    masked = np.ma.masked_equal([[[1, 0.5], [-9, -9], [1, 0.5]]], -9)
    for same in ([frames[1][["b", "a"]]], masked):
        assert_allclose(classifier._checked(same).values[[0, 2]], [[1, 0.5]] * 2)
    assert np.isnan(classifier._checked(masked).values[1]).all()
    with pytest.raises(ValueError, match="would forget"):
        classifier.fit(frames[::2], [0, 0], warm_start=True)


def test_texts(for_texts):
    texts = ["猫山川は木の犬", "犬山川は木の猫", "", None, "unknown 🙂 " * 500]
    assert for_texts.predict(texts)[:2].tolist() == [True, False]
    alone = [for_texts.predict_proba([text])[0] for text in texts]
    assert_allclose(for_texts.predict_proba(pd.Series(texts)), alone, atol=1e-5, equal_nan=False)
    shares = for_texts.attention(texts[0])
    assert list(shares.index) == list(texts[0]) and shares.sum() == pytest.approx(1)


def test_spellings_of_a_text_are_one():
    spellings = ["Café STRASSE n'a 12", "cafe\u0301\u00a0Straße  n\u2019a \uff11\uff12\u00ad\n"]
    first, second = words.split(spellings).to_list()
    assert first == second == [w.encode() for w in ("cafe\u0301", "strasse", "n", "'", "a", "12")]


def test_saving_and_export_on_raw_input(for_waves, for_texts, tmp_path, python):
    for name, task, x in (("waves", for_waves, waves(1, 3)[0]), ("texts", for_texts, ["猫の犬"])):
        for copy in (zoo.load(task.save(tmp_path / "saved")), pickle.loads(pickle.dumps(task))):
            assert_allclose(copy.predict_proba(x), task.predict_proba(x), atol=1e-6)
            assert_array_equal(copy.classes_, task.classes_, strict=True)
        zoo.export(task, tmp_path / name)
        np.savez(tmp_path / f"{name}.npz", x=x, y=task.predict_proba(x))
    script = """
        import sys, numpy as np
        sys.modules.update(zoo=None, numba=None)
        import tensorflow as tf
        for path in sys.argv[1:]:
            saved, loaded = np.load(f"{path}.npz"), tf.saved_model.load(path)
            found = loaded.signatures["serving_default"](x=tf.constant(saved["x"]))
            np.testing.assert_allclose(found["probabilities"], saved["y"], atol=1e-4)
            print(found["label"].numpy()[0])
    """
    assert python(script, tmp_path / "waves", tmp_path / "texts") == "b'fast'\nTrue\n"


def test_stacking_recovers_the_true_probabilities():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1.5, (3000, 3))
    truth = softmax(logits + np.log([0.8, 0.15, 0.05]), 1)
    y = rng.multinomial(1, truth)
    scores = {"overconfident": 5 * logits, "noise": rng.normal(size=y.shape)}
    weights, bias = stack(scores, y, y.sum(0))
    found = softmax(sum(weights[name] * scores[name] for name in scores) + bias, 1)
    assert np.abs(found - truth).mean() < 0.015


def test_regressor_with_two_outputs_fine_tunes_and_saves(tmp_path):
    x = np.random.default_rng(0).normal(size=(140, 12, 1))
    y = np.c_[1e9 + x.mean((1, 2)), 1e-6 * x.max((1, 2))]
    regressor = zoo.Regressor(**QUICK).fit(x[:100], y[:100])
    assert regressor.score(x[100:], y[100:]) > 0.9
    loaded = zoo.load(regressor.save(tmp_path / "saved"))
    assert_allclose(loaded.predict(x), regressor.predict(x))
    assert loaded.fit(x[:50], y[:50], warm_start=True).score(x[100:], y[100:]) > 0.8
    assert_array_equal(loaded.centre_, regressor.centre_)


def test_in_a_pipeline_and_a_search():
    x = np.random.default_rng(0).normal(size=(80, 8))
    y = np.array(["down", "up"] * 40, object)
    x[::2] += 3
    pipeline = make_pipeline(StandardScaler(), zoo.Classifier(**QUICK))
    split = [(np.arange(60), np.arange(60, 80))]
    search = GridSearchCV(pipeline, {"classifier__model": ["naive", "qrnn"]}, cv=split, refit=False)
    assert search.fit(x, y).cv_results_["mean_test_score"].tolist() == [0.5, 1]


@pytest.mark.parametrize("kind", [zoo.Classifier, zoo.Regressor])
def test_scikit_learns_checks(kind):
    """On the baseline, which shares all that they examine; a network would take many minutes."""
    accurate = ("check_classifiers_train", "check_regressors_train", "check_classifiers_classes")
    for estimator, check in estimator_checks_generator(kind("naive", **QUICK)):
        name = check.func.__name__
        shared = kind is zoo.Regressor and not re.search("regress|supervised|_y_", name)
        if not shared and name not in (*accurate, "check_array_api_input"):
            check(estimator)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([np.ones((3, 2)), np.ones((3, 1))], [0, 1], r"X\[1\] has 1 features"),
        (["a", 3], [0, 1], r"X\[1\] is of type int"),
        (["a", "b"], [0, 1, 1], "2 sample"),
        (["a", "b"], ["x", None], r"y\[1\] is missing"),
        (["a", "b"], [0.5, 1.7], "Regressor"),
        (["", " "], [0, 1], "empty"),
        (np.full((2, 3), np.nan), [0, 1], "missing"),
    ],
)
def test_bad_input(x, y, message):
    with pytest.raises(ValueError, match=message):
        zoo.Classifier().fit(x, y)

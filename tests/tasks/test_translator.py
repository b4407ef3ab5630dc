import numpy as np
import pytest
import tensorflow as tf

import zoo
from zoo.text.subwords import UNKNOWN, Subwords

FRENCH, CHINESE = ["zéro", "un", "deux", "trois", "quatre"], "零一二三四"


def pairs(count, seed):
    rng = np.random.default_rng(seed)
    rows = [rng.integers(5, size=rng.integers(1, 5)) for _ in range(count)]
    sources = [" ".join(FRENCH[digit] for digit in row) for row in rows]
    return sources, ["".join(CHINESE[digit] for digit in row[::-1]) for row in rows]


@pytest.fixture(scope="module")
def translator():
    return zoo.Translator(units=48, budget=0.5, verbose=False).fit(*pairs(1500, 0))


def test_it_learns_and_ignores_the_batch(translator):
    sources, targets = pairs(40, 1)
    assert translator.predict(sources) == targets
    assert translator.predict(["ZE\u0301RO\u00a0un"]) == ["一零"]
    assert translator.alignment("un deux").sum(axis=1).tolist() == pytest.approx([1] * 3, abs=1e-5)


def test_odd_input_gets_an_answer(translator):
    odd = ["", "  ", None, "🙂 ж", "un deux " * 200]
    made = translator.predict(odd)
    assert made[:3] == ["", "", ""] and set("".join(made)) <= {*CHINESE, " "}
    assert made == [translator.predict([text])[0] for text in odd] and translator.predict([]) == []
    with pytest.raises(ValueError, match="Split it"):
        translator.predict(["un " * 1000])
    with pytest.raises(ValueError, match="in a list"):
        translator.predict("un")


def test_an_export_needs_no_zoo(translator, tmp_path, python):
    script = """
        import sys
        sys.modules.update(zoo=None, numba=None, sentencepiece=None)
        import tensorflow as tf
        loaded = tf.saved_model.load(sys.argv[1])
        print(ascii([text.decode() for text in loaded.serve(["un deux", ""])["text"].numpy()]))
    """
    assert python(script, zoo.export(translator, tmp_path / "m")).strip() == ascii(["二一", ""])


@pytest.mark.parametrize("seed", range(3))
def test_subwords_give_the_text_back(seed):
    rng = np.random.default_rng(seed)
    pool = ["".join(rng.choice(list("abé猫-7"), rng.integers(1, 20))) for _ in range(30)]
    texts = [" ".join(rng.choice(pool, rng.integers(0, 9))) for _ in range(2000)]
    vocabulary = Subwords.learn(texts, rng)
    ids = vocabulary.encode(tf.constant(texts))
    assert [text.decode() for text in vocabulary.decode(ids.to_tensor()).numpy()] == texts
    assert len(ids.values) < 0.9 * len("".join(texts))
    assert vocabulary.encode(tf.constant(["z"]))[0, -1] == UNKNOWN


def test_pairs_must_pair():
    with pytest.raises(ValueError, match="2 sources but 1 targets"):
        zoo.Translator().fit(["a", "b"], ["c"])

import numpy as np
import pytest
from scipy import stats

from zoo.evaluation.verdicts import compare
from zoo.evaluation.weighing import weigh


@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_scipys_paired_test(seed):
    rng = np.random.default_rng(seed)
    theirs = rng.gamma(4, size=rng.integers(3, 40))
    ours = np.abs(0.85 * theirs + rng.normal(size=len(theirs)))
    found = compare(ours, theirs)
    assert found.clear == (stats.ttest_rel(ours, theirs).pvalue < 0.05)
    assert found.change == pytest.approx(ours.mean() / theirs.mean() - 1)


def test_words():
    theirs = np.linspace(1, 2, 30)
    assert compare(theirs / 2, theirs).verb == "beats"
    assert compare(theirs / 2, theirs, independent=1).verb == "does not clearly beat"
    assert compare(theirs * 0.999, theirs).verb == "does not beat"
    assert compare(theirs, 0 * theirs).verb == "does not beat"


def test_weights_follow_the_evidence_or_else_the_prior():
    first, second = np.random.default_rng(0).normal(size=(2, 5000, 2))
    truth = 0.25 * first + 0.75 * second + [1, -1]

    def weighed(rows):
        def loss(summed):
            return np.sum((summed - truth[:rows]) ** 2), 2 * (summed - truth[:rows])

        predictions = {"a": first[:rows], "b": second[:rows]}
        return weigh(predictions, loss, {"a": 1.0}, pull=50, total_pull=50, bias_pull=1)

    weights, bias = weighed(5000)
    assert weights == pytest.approx({"a": 0.25, "b": 0.75}, abs=0.01)
    assert bias == pytest.approx([1, -1], abs=0.01)
    assert weighed(1)[0]["a"] > 0.9

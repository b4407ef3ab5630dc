import math

import numpy as np
import pytest

import zoo
from zoo.evaluation import nab


def sigmoid(position):
    return 2 / (1 + math.exp(5 * position)) - 1


def test_a_score_by_hand():
    scores = np.zeros(100)
    scores[[5, 20, 45, 47, 54]] = 1  # in the probation; false; the first and a later hit; just late
    gain = 1 + sigmoid(-5 / 10) / sigmoid(-1) - 0.11 + 0.11 * sigmoid(5 / 9)
    outcome = nab.score([scores], [[(40, 49), (80, 89)]], threshold=1)
    assert outcome.score == pytest.approx(100 * gain / 4)
    assert (outcome.found, outcome.false_alarms) == (1, 2)


def test_the_best_threshold_is_found():
    scores, windows = np.random.default_rng(0).random(200).round(2), [[(60, 79), (150, 169)]]
    each = [nab.score([scores], windows, threshold).score for threshold in np.unique(scores)]
    assert nab.score([scores], windows).score == pytest.approx(max(each))
    assert nab.score([np.isin(np.arange(200), [60, 150]) * 1.0], windows).score == 100
    assert nab.score([scores], windows, threshold=2).score == 0


def test_the_published_baseline(real_data):
    series = zoo.datasets.nab().values()
    scores = [nab.windowed_gaussian(table["value"].to_numpy()) for table, _ in series]
    assert len(scores) == 58
    assert round(nab.score(scores, [windows for _, windows in series]).score, 1) == 39.6

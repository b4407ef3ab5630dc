import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import zoo
from zoo.tasks.classifying.intervals import Intervals

QUICK = {"budget": 0.1, "verbose": False}


def test_two_outputs_on_any_scale(tmp_path):
    x = np.random.default_rng(0).normal(size=(140, 12, 1))
    y = np.c_[1e9 + x.mean((1, 2)), 1e-6 * x.max((1, 2))]
    regressor = zoo.Regressor("dense", levels=[50], **QUICK).fit(x[:100], y[:100])
    assert regressor.score(x[100:], y[100:]) > 0.9
    found = regressor.predict_intervals(x[100:])
    assert list(found) == ["value", "lower_50", "upper_50"]
    assert_array_equal(found["value"], regressor.predict(x[100:]))
    assert (found["lower_50"] <= found["value"]).all() and found["upper_50"].shape == (40, 2)
    assert_array_equal(zoo.load(regressor.save(tmp_path)).centre_, regressor.centre_)


def test_with_groups_the_intervals_hold_on_new_machines():
    """A machine's windows look alike and share a target that cannot be learned, only recalled."""
    rng = np.random.default_rng(0)
    machines = np.repeat(np.arange(140), 6)
    x = rng.normal(size=(140, 10, 1))[machines] + rng.normal(0, 0.02, (len(machines), 10, 1))
    y, known = rng.normal(size=140)[machines], machines < 40
    regressor = zoo.Regressor("dense", **QUICK).fit(x[known], y[known], groups=machines[known])
    found = regressor.predict_intervals(x[~known])
    inside = (found["lower_80"] <= y[~known]) & (y[~known] <= found["upper_80"])
    assert 0.65 < inside.mean() < 0.95


def test_intervals_follow_the_size_of_the_errors():
    rng = np.random.default_rng(0)
    predicted = rng.uniform(1, 5, (8000, 1))
    intervals = Intervals.learn(predicted, rng.normal(predicted, predicted), [80])
    ends = intervals.around(np.float32([[2], [4]]))
    assert_allclose(ends["upper_80"], [[2 + 2 * 1.2816], [4 + 4 * 1.2816]], rtol=0.06)
    assert_allclose(ends["lower_80"], [[2 - 2 * 1.2816], [4 - 4 * 1.2816]], atol=0.4)


def test_intervals_from_few_rows_are_wide_enough():
    errors = np.random.default_rng(0).normal(size=(7, 4000))
    intervals = Intervals.learn(np.zeros((6, 4000)), errors[:6], [95])
    ends = intervals.around(np.zeros((1, 4000), "float32"))
    assert np.mean((ends["lower_95"] < errors[6]) & (errors[6] < ends["upper_95"])) > 0.94


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.ones((2, 3, 1)), {}, "at each step"),
        ([np.ones(3), np.ones(2)], {}, "at each step"),
        ([0, 1], {"groups": [1]}, "one group for each"),
        ([0, 1], {"groups": ["a", None]}, r"groups\[1\] is missing"),
        ([0, 1], {"groups": ["a", "a"]}, "none can be held out"),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(ValueError, match=message):
        zoo.Regressor().fit(np.ones((2, 3, 1)), y, **options)


def test_levels_are_in_percent():
    with pytest.raises(ValueError, match="in percent"):
        zoo.Regressor(levels=[0.8]).fit(np.eye(2), [0, 1])

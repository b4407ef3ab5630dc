import numpy as np
import pandas as pd
import pytest

from zoo.series.windows import windows


@pytest.mark.parametrize("wrap", [np.asarray, pd.Series, pd.DataFrame])
def test_one_series(wrap):
    X, y = windows(wrap(np.arange(5)), 2, 2)
    assert X.dtype == y.dtype == np.float32
    assert X.tolist() == [[[0], [1]], [[1], [2]]]
    assert y.tolist() == [[2, 3], [3, 4]]


def test_interleaved_series_are_never_crossed():
    frame = pd.DataFrame({"shop": [7, 3, 7, 3, 7, 3, 9], "v": [1, 10, 2, 20, 3, 30, 5]})
    X, y = windows(frame, 2, id="shop")
    assert X[..., 0].tolist() == [[1, 2], [10, 20]]
    assert y.tolist() == [[3], [30]]


def test_newest_first_is_sorted_and_a_list_keeps_the_target_axis():
    days = pd.date_range("2024-01-01", periods=3)[::-1]
    frame = pd.DataFrame({"day": days, "a": [3, 2, 1], "note": "x", "b": [30, 20, 10]})
    for table in (frame, frame.set_index("day")):
        X, y = windows(table, 2, target=["b", "a"])
        assert X.tolist() == [[[1, 10], [2, 20]]]
        assert y.tolist() == [[[30, 3]]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 0, "target": "a"}, "window must be"),
        ({"window": 1.5, "target": "a"}, "window must be"),
        ({"window": 3, "target": "a"}, "need 4 rows.*has 3"),
        ({"window": 1, "target": "z"}, "'z', which is not a column"),
        ({"window": 1, "target": "c"}, "numeric"),
        ({"window": 1}, "target="),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        windows(pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6], "c": "x"}), **options)

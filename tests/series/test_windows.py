import numpy as np
import pandas as pd
import polars as pl
import pytest

from zoo.series.windows import take_steps, windows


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


def test_series_are_found_without_id():
    days = pd.date_range("2024-01-01", periods=6)
    frame = pd.DataFrame({"day": days.repeat(2), "who": ["b", "a"] * 6, "v": range(12)})
    for table in (frame, pl.from_pandas(frame), frame.set_index(["who", "day"])):
        X, y = windows(table, 5)
        assert (X[..., 0].tolist(), y.tolist()) == (
            [[0, 2, 4, 6, 8], [1, 3, 5, 7, 9]],
            [[10], [11]],
        )
    with pytest.raises(ValueError, match="more than once"):
        windows(frame, 2, id=())


def test_no_window_spans_a_gap_but_weekends_and_holidays_are_none():
    days = pd.date_range("2024-01-01", periods=9).delete([4, 5])
    assert windows(pd.Series(range(7), days), 2)[1].tolist() == [[2], [3], [6]]
    trading = pd.bdate_range("2024-01-01", periods=40).delete([10, *range(20, 30)])
    assert len(windows(pd.Series(1.0, trading), 5)[0]) == (19 - 5) + (10 - 5)
    hours = pd.date_range("2024-03-30", "2024-10-28", freq="h", tz="Europe/Paris")
    assert len(windows(pd.Series(1.0, hours), 5)[0]) == len(hours) - 5


def test_features_time_and_a_horizon_of_zero():
    frame = pd.DataFrame({"cycle": [3, 1, 2], "a": [30, 10, 20], "b": 0, "left": [7, 9, 8]})
    X, y = windows(frame, 2, 0, target="left", features=["a"], time="cycle")
    assert (X.tolist(), y.tolist()) == ([[[10], [20]], [[20], [30]]], [[8], [7]])
    assert windows(frame, 2, 0, target="left", time="cycle")[0].shape == (2, 2, 2)
    assert [part.shape for part in windows(frame, 3, 0)] == [(1, 3, 4), (1, 0)]


def test_take_steps_has_nan_outside_a_series():
    values = np.arange(10.0).reshape(5, 2)
    where = np.array([0, 3]), np.array([3, 2]), np.array([[-1, 0], [1, 2]])
    taken = take_steps(values, *where, column=np.array([0, 1]))
    np.testing.assert_array_equal(taken[..., 0], [[np.nan, 0], [9, np.nan]])

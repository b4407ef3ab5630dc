import pandas as pd
import pytest

from zoo.series.columns import Columns, find_columns

DAYS = pd.date_range("2024-01-01", periods=30)


def test_names_match_but_for_case_and_spaces():
    frame = pd.DataFrame({"Date": DAYS, "Adj Close": 1.0, "Open": 2.0, "Volume": 3})
    assert find_columns(frame, target="adjclose", past="OPEN") == Columns(
        ("Adj Close",), "Date", past=("Open",)
    )


def test_index_becomes_time():
    assert find_columns(pd.Series(1.0, DAYS)) == Columns(("value",), "time")
    series = pd.Series([1.0, 2.0], pd.period_range("2024-01", periods=2, freq="M", name="m"))
    assert find_columns(series.rename("sales")) == Columns(("sales",), "m")


@pytest.mark.parametrize(
    ("table", "time"),
    [
        ({"from": DAYS, "to": DAYS.shift(1)}, "from"),
        ({"exported": DAYS[0], "when": DAYS}, "when"),
        ({"when": DAYS.strftime("%Y-%m-%d")}, "when"),
        ({"when": [*DAYS[1:].strftime("%Y-%m-%d"), "total"]}, "when"),
        ({"Year": range(1990, 2020)}, "Year"),
        ({"No": range(30)}, "No"),
        ({}, None),
    ],
)
def test_time(table, time):
    assert find_columns(pd.DataFrame(table | {"sales": range(30)})) == Columns(("sales",), time)


def test_id_of_text_and_code_columns():
    index = pd.MultiIndex.from_product([[1, 2], ["a", "b"], DAYS], names=["shop", "item", "day"])
    sales = pd.Series(range(120), index, name="sales")
    assert find_columns(sales) == Columns(("sales",), "day", ("shop", "item"))


def test_a_few_conflicts_do_not_make_a_panel():
    frame = pd.DataFrame({"day": DAYS.append(DAYS[:1]), "sales": range(31)})
    for labels in (["final"] * 30 + ["revised"], ["a", "b"] * 15 + ["b"]):
        assert find_columns(frame.assign(label=labels)).id == ()


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ({}, {}, r"target= \(--target\).*'a', 'b'"),
        ({"b": ["1,200"] * 29 + ["oops"]}, {}, r"--target.*'a', 'b'"),
        ({}, {"target": "c"}, "'c', which is not a column"),
        ({}, {"target": "a", "future": "a"}, "both target= and future="),
        ({"other": DAYS[:15].repeat(2)}, {"target": "a"}, r"--time.*'day', 'other'"),
    ],
)
def test_refusals(extra, options, message):
    with pytest.raises(ValueError, match=message):
        find_columns(pd.DataFrame({"day": DAYS, "a": 1.0, "b": 2.0} | extra), **options)

"""The shell, the charts' data, the classifier's page and the spreadsheet."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from zoo.reports.charts import MOST_POINTS, Chart, ChartData, Line
from zoo.reports.classifier_page import classifier_report
from zoo.reports.spreadsheet import to_csv
from zoo.reports.wording import number


def test_a_long_line_keeps_its_peaks_and_its_gaps():
    values = np.random.default_rng(0).random(300_001)
    values[[1234, 300_000]] = 9, -9
    values[100_000:101_000] = np.nan
    data = ChartData()
    data.add(Chart("", [Line("", np.arange(len(values)), values)]))
    (times,), chart = map(json.loads, data.text().split("\n"))
    kept = dict(zip(times, chart["arrays"][0], strict=True))
    assert len(kept) <= MOST_POINTS and times == sorted(times)
    assert kept[1234] == 9 and kept[300_000] == -9 and None in kept.values()


def test_charts_share_their_times():
    data, days = ChartData(), pd.date_range("2024-01-01", periods=3)
    for level in range(5):
        data.add(Chart("", [Line("", days, [level, np.inf, 2])]))
    assert data.text().count("2024-01-02") == 1 and "[4.0,null,2.0]" in data.text()
    with pytest.raises(ValueError, match="3 times and 2 values"):
        data.add(Chart("", [Line("short", days, [1, 2])]))


def test_the_classifier_page_is_small_and_escaped():
    labels = ["<b>", "spam"]
    trial = SimpleNamespace(
        table=pd.DataFrame({"accuracy": [0.91234]}, pd.Index(["model"], name="model")),
        confusion=pd.DataFrame([[1200, 1], [2, 30]], labels, labels),
        mistakes=pd.DataFrame(
            {"text": ["<script>"], "label": ["<b>"], "given": ["spam"], "probability": [0.874]}
        ),
    )
    report = classifier_report("<i>", "It is right.", trial, ["A note."])
    assert all(cell in report for cell in (">0.9123<", ">1,200<", ">87%<", ">&lt;script&gt;<"))
    assert not any(tag in report for tag in ("<script", "<b>", "<i>")) and len(report) < 20_000
    assert "Scores" not in classifier_report("", "Unchecked.", None, [])


def test_numbers():
    values = [np.nan, -0.0, 0.012345, 999.94, 999.99, 1234567.8, 1e20]
    assert [*map(number, values)] == ["-", "0", "0.01235", "999.9", "1,000", "1,234,568", "1e+20"]


def test_a_spreadsheet_runs_no_formula():
    table = pd.DataFrame({"=name": ["=1+1", "@a", "-5", "tea"], "value": [-1, 2, 3, 4]})
    assert to_csv(table) == "'=name,value\n'=1+1,-1\n'@a,2\n-5,3\ntea,4\n"

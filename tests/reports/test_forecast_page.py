"""What the forecast report says. test_browser.py checks what it does."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest

from zoo.reports.forecast_page import forecast_report
from zoo.series.panel import Panel

ROLES = {"id": "item", "time": "date", "target": "units"}


def words(report):
    body = report[report.index("<body>") : report.index("</main>")]
    return " ".join(html.unescape(re.sub(r"<script.*?</script>|<[^>]+>", " ", body)).split())


def charts(report):
    """Each chart by title, with its lines' values and times looked up."""
    text = re.search(r'id="chart-data">(.*?)</script>', report, re.DOTALL)[1]
    axes, *stored = map(json.loads, text.split("\n"))
    for chart in stored:
        chart["times"] = {name: axes[axis] for name, _, axis, *_ in chart["lines"]}
        chart["values"] = {name: chart["arrays"][first] for name, _, _, first, *_ in chart["lines"]}
    return {chart["title"]: chart for chart in stored}


def test_the_opening_has_the_totals_and_the_scores_come_last(example, shop):
    table = shop({"tea": 10, "jam": 30}, days=400)
    text = words(example(table, 7, growth=[1, 1.5], **ROLES).report(notes=["Prices are net."]))
    in_order = [
        "next 7 days (1 Apr 2024 to 7 Apr 2024)",
        "add up to 315 over 2 series, an average of 22.5 for each series and day",
        "Total for the next 7 days 315 80% range: 287 to 343",
        "Average for each series and day 22.5 80% range: 20.5 to 24.5",
        "Against the last 7 days +12% The average was 20",
        "Against a year before +12%",
        "tried on 2 past periods of 7 days",
        "Series to look at",
        "tea 15 10 It is forecast to rise by 50% from the last 7 days.",
        "Each series",
        "Scores",
        "Prices are net.",
    ]
    places = [text.index(phrase) for phrase in in_order]
    assert places == sorted(places)
    assert "median" not in text


def test_trust_is_worked_out_from_the_backtest(example, shop):
    """Tea steps from 10 to 20 for the last week, and so is missed by 10 on 7 days of 28."""
    table = shop({"tea": [10] * 53 + [20] * 7, "jam": 10})
    text = words(example(table, 7, levels=[90], **ROLES).report())
    assert "one day of one series was off by 2.5, or 20% of the actual values" in text
    assert "a series' total or average was off by 20%" in text
    assert "The forecasts ran 20% too low." in text
    assert "The 90% range held 75% of the actual values, so it is too narrow" in text
    assert "7 of its last 7 values were above the 90% range" in text
    assert "its forecasts ran 33% too low" in text


def test_errors_that_cancel_leave_the_sums_right(example, shop):
    table = shop({"tea": [10] * 53 + [20] * 7, "jam": [20] * 53 + [10] * 7})
    text = words(example(table, 7, **ROLES).report())
    assert "off by 33%. The sum of all series was off by 0.0%." in text
    assert "The forecasts ran" not in text


def test_a_change_that_came_last_year_too_is_not_singled_out(example, shop):
    easter = np.full(400, 10.0)
    easter[-364:-357] = 20
    table = shop({"eggs": easter, "tea": 10}, days=400)
    text = words(example(table, 7, growth=2, folds=0, **ROLES).report())
    assert "tea 20 10 It is forecast to rise by 100%" in text and "eggs" not in text
    assert "no backtest" in text and "Scores" not in text


def test_a_level_that_goes_below_zero_gets_no_percentages(example):
    months = pd.period_range("2020-01", periods=30, freq="M")
    table = pd.DataFrame({"month": months, "celsius": [-3.0] * 27 + [1, 2, 6]})
    text = words(example(table, 3, folds=0).report())
    assert "(Jul 2022 to Sep 2022)" in text
    assert "to average 6, with a likely range of 4 to 8." in text
    assert "Against the last 3 months +3 The average was 3" in text
    assert "Series to look at" not in text


def test_new_and_ended_series(example, shop):
    table = shop({"new": 4, "old": 7, "tea": 10}).assign(price=1.0)
    made = example(table, 7, folds=0, **ROLES)
    plan = made.forecast[["item", "date"]].query("item != 'old'").assign(price=1.0)
    table = table.query("item == 'tea' or (item == 'old' and date < '2024-03')")
    whole = pd.concat([table, plan], ignore_index=True)
    made.panel = Panel.from_table(whole, future="price", new_series=True, **ROLES)
    made.forecast = made.forecast.query("item != 'old'").eval("new = item == 'new'")
    report = made.report()
    assert "add up to 98 over 2 series" in words(report)
    assert "Against the last 7 days +0.0% The average was 10" in words(report)
    assert "new 4 - It has no history" in words(report)
    drawn = charts(report)
    assert "Actual" not in drawn["new"]["values"] and drawn["new"]["values"]["Forecast"] == [4] * 7
    assert drawn["old"]["times"] == {"Actual": drawn["old"]["times"]["Actual"]}
    assert (
        drawn["old"]["times"]["Actual"][-1] == "2024-02-29" and "ended" in drawn["old"]["caption"]
    )
    assert set(drawn["units: the sum of 2 series"]["values"]["Actual"]) == {10}


def test_a_gap_in_one_series_is_no_dip_in_the_sum(example, shop):
    table = shop({"tea": 10, "jam": 30, "rye": 2})
    table.loc[(table["item"] == "jam") & (table["date"] == "2024-03-20"), "units"] = np.nan
    table.loc[(table["item"] != "rye") & (table["date"] == "2024-03-30"), "units"] = np.nan
    chart = charts(example(table, 2, folds=0, **ROLES).report())["units: the sum of 3 series"]
    assert chart["values"]["Actual"] == [42] * 58 + [None, 42] and "missing" in chart["caption"]


def test_series_that_end_apart_have_no_total(example, shop):
    table = shop({"tea": 10, "jam": 30}).query("item == 'tea' or date < '2024-03'")
    report = example(table, 3, **ROLES).report(sums=False)
    assert "there is no total" in words(report) and "Total for" not in words(report)
    assert charts(report)["jam"]["times"]["Forecast"][0] == "2024-03-01"


def test_targets_are_never_added_together(example, shop):
    table = shop({"tea": 10, "jam": 30}).assign(euros=lambda rows: 100 * rows["units"])
    report = example(table, 2, id="item", time="date", target=["units", "euros"]).report()
    assert "units 20 18 to 22 80 72 to 88" in words(report)
    assert "euros 2,000 1,998 to 2,002 8,000 7,992 to 8,008" in words(report)
    assert charts(report)["tea: euros"]["values"]["Forecast"] == [1000, 1000]
    assert charts(report)["euros: the sum of 2 series"]["values"]["Actual"][-1] == 4000


@pytest.mark.parametrize(("value", "step"), [(0, 0), (1e-9, 1e-10), (1e9 + 0.25, 1), (-1e20, 1e19)])
def test_one_step_of_numbered_values_of_any_size(example, value, step):
    table = pd.DataFrame({"y": value + step * np.arange(-8.0, 1)})
    report = example(table, 1, levels=[]).report()
    assert "For the next step (step 9)" in words(report) and "nan" not in words(report)
    assert charts(report)["y"]["values"]["Forecast"] == [pytest.approx(value, rel=1e-12, abs=0)]


def test_quarters_are_named_and_a_total_of_means_is_explained(example):
    quarters = pd.date_range("2020-01-01", periods=12, freq="QS")
    made = example(pd.DataFrame({"date": quarters, "y": 10.0}), 2, folds=0)
    means = made.forecast.assign(forecast=[11, 22])
    sums = dict.fromkeys(("totals", "running_totals", "series_totals"), means)
    report = forecast_report("", made.panel, made.forecast, [], **sums, backtest=None, notes=[])
    assert "next 2 quarters (Q1 2023 to Q2 2023)" in words(report)
    assert "to average 11." in words(report) and "is a median" in words(report)


def test_hours_are_shown_on_the_local_clock(example):
    hours = pd.date_range("2024-06-01", periods=40, freq="h", tz="Asia/Tokyo")
    report = example(pd.DataFrame({"at": hours, "load": np.arange(40.0)}), 2).report()
    assert "(2 Jun 2024 16:00 to 2 Jun 2024 17:00)" in words(report)
    assert charts(report)["load"]["times"]["Backtest"][-1] == "2024-06-02 15:00"


def test_building_it_imports_no_plotting_code_and_no_tensorflow(python):
    script = """
        import sys, zoo.reports.forecast_page
        from zoo.reports.charts import Chart, Line
        from zoo.reports.page import Section, page
        page("", "", [Section("", [Chart("", [Line("", [1], [1])])])], [])
        print([m for m in ("matplotlib", "plotly.graph_objs._figure", "keras") if m in sys.modules])
    """
    assert python(script, fresh=True) == "[]\n"

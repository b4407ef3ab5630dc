"""The matplotlib figures. tests/test_tutorial.py shows them in a real notebook."""

import numpy as np

from zoo.reports import plots

ROLES = {"id": "item", "time": "date", "target": "units"}


def test_a_forecast_is_drawn_after_its_own_history(example, shop):
    made = example(shop({"$x^$": 10, "ended": 5, "tea": 30}), 5, growth=2, folds=0, **ROLES)
    figure = plots.forecasts(made.panel, made.forecast.query("item != 'ended'"), made.levels)
    assert [axes.get_title("left") for axes in figure.axes] == ["$x^$: units", "tea: units"]
    actual, forecast = figure.axes[1].lines
    assert set(actual.get_ydata()) == {30} and list(forecast.get_ydata()) == [60] * 5
    assert forecast.get_xdata()[0] - actual.get_xdata()[-1] == np.timedelta64(1, "D")
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_backtest_shows_the_worst_series_first(example, shop):
    made = example(shop({"jam": 10, "tea": np.arange(60)}), 1, folds=3, **ROLES)
    figures = plots.backtest_figures(made.backtest)
    assert list(figures) == ["Backtest", "Error by horizon", "The worst series"]
    worst = figures["The worst series"].axes[0]
    assert worst.get_title("left") == "tea: units"
    assert [line.get_ydata()[0] for line in worst.lines[1:]] == [56, 57, 58]
    assert [text.get_text() for text in worst.get_legend().texts] == [
        "actual",
        "80%",
        "95%",
        "forecast",
    ]
    assert figures._repr_html_().count('src="data:image/png;base64,') == 3

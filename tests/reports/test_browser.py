"""The reports in Chromium, opened from files."""

import numpy as np
import pandas as pd

from zoo.reports.charts import Band, Chart, Line
from zoo.reports.page import Fact, Finding, Pick, Picker, Section, page

HOSTILE = [
    "</script><script>window.ran = 1</script>",
    "<img src=x onerror='window.ran = 1'>",
    '<a href="javascript:window.ran = 1">a link</a>',
    "<!-- <script> \" ' \\ &amp; ${window.ran = 1} {{ 7 * 7 }} %{y} <b>",
    "__proto__",
    "Crème 東京 🙂 " + "long" * 100,
]


def hover(tab, figure, trace, point):
    """Move the mouse to a point of a named line, and give the text that appears."""
    plot = figure.locator(".plot")
    plot.scroll_into_view_if_needed()
    across = plot.evaluate(
        """(plot, [name, point]) => {
            const axis = plot._fullLayout.xaxis;
            return axis._offset + axis.d2p(plot.data.find((t) => t.name === name).x[point]);
        }""",
        [trace, point],
    )
    box = plot.bounding_box()
    tab.mouse.move(box["x"] + across, box["y"] + box["height"] / 2)
    return plot.locator(".hoverlayer .legend").text_content()


def test_a_thousand_series_can_be_searched_picked_and_read(example, shop, opened):
    levels = {f"item {number}": 100 + number for number in range(1000)}
    growth = [2 if name == "item 500" else 1 for name in sorted(levels)]
    table = shop(levels, days=200)
    report = example(table, 28, growth=growth, id="item", time="date", target="units").report()
    assert len(report) < 8e6
    tab = opened(report)
    picker = tab.locator("#series")
    title = picker.locator("h3")
    assert tab.locator(".plot .main-svg .scatterlayer").count() == 3
    assert title.inner_text() == "item 500"  # the largest comes first

    picker.locator("input").fill("ITEM 12")
    assert picker.locator(".count").inner_text() == "20 of 1,000"
    assert title.inner_text() == "item 12"  # an exact match comes first
    picker.locator("input").press("ArrowDown")
    assert title.inner_text() == "item 912"
    picker.locator("button[title='item 123']").click()
    assert "Total over 28 days: 6,244; 80% range 6,188 to 6,300" in picker.inner_text()
    rows = picker.locator("tbody tr")
    assert rows.count() == 28
    second = "2024-04-02 223.00 221.00 225.00 220.62 225.38 446.00"
    assert rows.nth(1).inner_text().split() == second.split()
    shown = hover(tab, picker, "Forecast", 9)
    assert "Wed 10 Apr 2024" in shown and "Forecast : 223" in shown and "221 to 225" in shown

    picker.locator("input").fill("nothing like it")
    assert picker.locator(".list button").count() == 0
    tab.get_by_role("link", name="item 500").click()
    assert title.inner_text() == "item 500"

    picker.locator("input").fill("")
    picker.locator(".list").evaluate("(list) => (list.scrollTop = list.scrollHeight)")
    picker.locator(".list button").nth(399).wait_for(state="attached")


def test_hostile_names_in_a_forecast_stay_text(example, shop, opened):
    table = shop(dict.fromkeys(HOSTILE, 5))
    table.columns = HOSTILE[:3]
    roles = dict(zip(("id", "time", "target"), HOSTILE, strict=False))
    tab = opened(example(table, 1, growth=2, **roles).report(HOSTILE[0], notes=HOSTILE))
    assert tab.title() == HOSTILE[0] and HOSTILE[2] in tab.inner_text(".verdict")
    assert tab.locator(".notes li").all_text_contents() == HOSTILE
    for name in HOSTILE:
        tab.fill("#series input", name)
        assert tab.text_content("#series h3") == name
    tab.fill("#series input", "creme")
    assert tab.inner_text("#series .count") == "1 of 6"
    assert tab.evaluate("window.ran") is None
    assert tab.locator("img, b, a:not([href^='#series-'])").count() == 0
    tab.set_viewport_size({"width": 380, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") == 380


def test_every_kind_of_part_shows_hostile_text_as_text(opened):
    steps, values = np.arange(5), [1, np.nan, 3, 4, 5]
    styles = ["actual", "model", "rival", "limit", "alarms"]
    lines = [Line(name, steps, values, style) for name, style in zip(HOSTILE, styles, strict=False)]
    name = HOSTILE[1]
    chart = Chart(
        name,
        [*lines, Band(name, steps, values, values)],
        caption=name,
        x_label=HOSTILE[2],
        y_label=HOSTILE[2],
        table={name: steps, HOSTILE[0]: values},
        detail=name,
    )
    table = pd.DataFrame({name: [name, Pick(name, 0)]})
    parts = [name, table, [Fact(name, name, name)], [Finding(name)], chart, Picker([chart])]
    tab = opened(page(name, name, [Section(name, parts, name)], [name]))
    figure = tab.locator("[data-chart]")
    assert figure.locator(".legendtext").all_text_contents() == [*HOSTILE[:5], name]
    assert figure.locator(".xtitle").text_content() == HOSTILE[2]
    assert figure.locator("tbody tr").nth(1).inner_text().split() == ["1", "-"]
    assert "__proto__ : 3" in hover(tab, figure, "__proto__", 2)
    assert tab.evaluate("window.ran") is None
    assert tab.locator("img, b, a:not([href='#series-0'])").count() == 0

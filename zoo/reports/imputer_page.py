"""The report of `zoo fill`."""

from collections.abc import Sequence

import pandas as pd

from zoo.series.columns import Columns
from zoo.series.times import read_times

from .charts import Band, Chart, Line
from .page import Picker, Section, page

_MOST_CHARTS = 40
_SCORES = (
    "Blocks of known values were hidden in the last steps, which the network never learned from. "
    "The errors are mean absolute ones, in standard deviations of the column. Where a straight "
    "line across the gap did better than the network, the line is used."
)


def imputer_report(
    title: str,
    verdict: str,
    filled: pd.DataFrame,
    scores: pd.DataFrame,
    columns: Columns,
    level: float,
    notes: Sequence[str],
) -> str:
    """`filled` is from `Imputer.predict`, and `scores` its `scores_`. Bands are at `level`."""
    table = pd.DataFrame(
        {
            "filled": [int(filled[f"{name}_filled"].sum()) for name in scores.index],
            "tested": scores["hidden"],
            "linear": scores["linear"],
            "network": scores["network"],
            "method": scores["used"].map({True: "network", False: "linear"}),
        }
    )
    sections = [Section("Errors on hidden blocks", [table], _SCORES)]

    if columns.time in filled:
        filled = filled.dropna(subset=columns.time)
        filled = filled.set_axis(read_times(filled[columns.time]).values).sort_index(kind="stable")
    ids = list(columns.id)
    gaps = [
        (int(rows[f"{name}_filled"].sum()), "/".join(map(str, key)), name, rows)
        for key, rows in (filled.groupby(ids) if ids else [((), filled)])
        for name in scores.index
    ]
    gaps.sort(key=lambda each: -each[0])
    charts = [_chart(*each, level) for each in gaps[:_MOST_CHARTS] if each[0]]
    if charts:
        note = f"Up to {_MOST_CHARTS}, those with the most filled values first."
        sections.append(Section("The filled values", [Picker(charts, "column", "filled")], note))
    return page(title, verdict, sections, notes)


def _chart(count: int, series: str, name: str, rows: pd.DataFrame, level: float) -> Chart:
    marked = rows[f"{name}_filled"].to_numpy()
    values = pd.to_numeric(rows[name], errors="coerce")
    lower, upper = (
        rows[f"{name}_{end}_{level:g}"].where(marked, values.to_numpy())
        for end in ("lower", "upper")
    )
    lines: list[Line | Band] = [
        Band(f"{level:g}% interval", rows.index, lower, upper),
        Line("known", rows.index, values.mask(marked)),
        Line("filled", rows.index[marked], values[marked], "filled"),
    ]
    return Chart(f"{series} {name}".strip(), lines, detail=f"{count:,}")

"""Find where an earlier forecast lies in a newer table."""

import numpy as np
import pandas as pd

from zoo._types import Array, Arrays
from zoo.series.panel import Panel
from zoo.text.folding import fold

from .layout import Layout
from .predictor import interval_names


def located(previous: pd.DataFrame, panel: Panel, layout: Layout) -> tuple[Array, Array, Arrays]:
    """The series that both have, their origins, and the forecast as (series * targets, horizon)."""
    if previous.attrs.get("summed"):
        raise ValueError("The previous forecast holds sums. Give one without by= or cumulative=.")
    columns = panel.schema.columns
    previous = previous.rename(columns=_as_written)
    time = columns.time or "step"
    needed = [*columns.id, time, "forecast", *(["target"] if layout.targets > 1 else [])]
    if absent := [name for name in needed if name not in previous]:
        raise ValueError(
            f"The previous forecast has no column {absent[0]!r}. Give what predict returned, or "
            "the forecast.csv that was written, with a row for each series and step."
        )
    series = np.zeros(len(previous), int)
    if columns.id:
        series = pd.Index(_keys(panel.keys)).get_indexer(_keys(previous[list(columns.id)]))
    previous, series = previous[series >= 0], series[series >= 0]
    steps = panel.schema.calendar.positions(previous[time]) - panel.starts[series]
    firsts = pd.Series(steps).groupby(series).min()
    firsts = firsts[(firsts > 0) & (firsts < panel.lengths[firsts.index])]
    if firsts.empty:
        raise ValueError(
            "The table has no value for any series and step of the previous forecast. Give a table "
            "that runs past the date on which that forecast begins."
        )
    place = firsts.index.get_indexer(series)
    ahead = steps - firsts.to_numpy()[place]
    target = np.zeros(len(previous), int)
    if layout.targets > 1:
        target = pd.Index(columns.target).get_indexer(previous["target"].map(_as_written))
    kept = (place >= 0) & (ahead < layout.horizon) & (target >= 0)
    values = {}
    for name in ["forecast", *interval_names(layout.levels)]:
        if name in previous:
            table = np.full((len(firsts), layout.targets, layout.horizon), np.nan)
            table[place[kept], target[kept], ahead[kept]] = previous[name].to_numpy(float)[kept]
            values[name] = table.reshape(-1, layout.horizon)
    return firsts.index.to_numpy(), firsts.to_numpy(), values


def _as_written(text: object) -> str:
    """Without the apostrophe that keeps a spreadsheet from running a cell."""
    return str(text).removeprefix("'")


def _keys(ids: pd.DataFrame) -> list[str]:
    return ["/".join(fold(_as_written(part)) for part in row) for row in ids.astype(str).to_numpy()]

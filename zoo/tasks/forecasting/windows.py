"""Raw windows, cut from a panel only when they are needed."""

import numpy as np

from zoo.series.panel import Panel

from .layout import Layout

Raw = dict[str, np.ndarray]


def _rows(
    values: np.ndarray,
    first: np.ndarray,
    ends: np.ndarray,
    steps: np.ndarray,
    target: np.ndarray | None,
) -> np.ndarray:
    """`values` at the `steps` of series that start at row `first`; NaN outside 0 to `ends`."""
    inside = (steps >= 0) & (steps < ends[:, None])
    rows = np.where(inside, first[:, None] + steps, 0)
    taken = values[rows] if target is None else values[rows, target[:, None]][..., None]
    taken[~inside] = np.nan
    return taken


class Windows:
    """An origin is a series and the number of its steps that are known."""

    def __init__(self, panel: Panel, layout: Layout) -> None:
        self.panel, self.layout = panel, layout
        self.never_negative = ~np.logical_or.reduceat(panel.y < 0, panel.offsets[:-1])

    def inputs(
        self, series: np.ndarray, origins: np.ndarray, target: np.ndarray | None = None
    ) -> Raw:
        """What a forecast may know, for every target or for one a row."""
        panel, layout = self.panel, self.layout
        first, sizes = panel.offsets[series], np.diff(panel.offsets)[series]
        steps = origins[:, None] + np.arange(-layout.window, layout.horizon)
        before, after = np.split(steps, [layout.window], axis=1)
        raw = {"history": _rows(panel.y, first, origins, before, target)}
        if layout.columns("past"):
            raw["past"] = _rows(panel.past, first, origins, before, None)
        if layout.columns("future"):
            raw["future"] = _rows(panel.future, first, sizes, steps, None)
        if layout.columns("static"):
            raw["static"] = panel.static[series]
        if layout.cycles:
            raw["time"] = panel.schema.calendar.wall_seconds(panel.starts[series, None] + after)
        return raw

    def for_forecast(self, series: np.ndarray, origins: np.ndarray) -> Raw:
        """`inputs`; where a whole window is missing, it starts with the last value seen."""
        raw = self.inputs(series, origins)
        for row, target in np.argwhere(np.isnan(raw["history"]).all(axis=1)):
            earlier = self.panel.y[self.panel.offsets[series[row]] :][: origins[row], target]
            for value in earlier[~np.isnan(earlier)][-1:]:
                raw["history"][row, 0, target] = value
        if self.layout.negatives:
            raw["never_negative"] = self.never_negative[series].astype(float)
        return raw

    def outcomes(
        self, series: np.ndarray, origins: np.ndarray, target: np.ndarray | None = None
    ) -> np.ndarray:
        """What followed: (origins, horizon, targets)."""
        panel, steps = self.panel, origins[:, None] + np.arange(self.layout.horizon)
        return _rows(panel.y, panel.offsets[series], panel.lengths[series], steps, target)

    def draw(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, ...]:
        """Random series, origins and targets. Series count alike, as in MASE, unless short."""
        lengths, layout = self.panel.lengths, self.layout
        spans = np.maximum(lengths - np.minimum(max(layout.season, 2), -(-lengths // 2)), 0)
        chances = np.minimum(spans, np.median(spans[spans > 0]))
        series = rng.choice(len(spans), count, p=chances / chances.sum())
        origins = lengths[series] - 1 - rng.integers(spans[series])
        return series, origins, rng.integers(layout.targets, size=count)

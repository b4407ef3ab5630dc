"""Which series of a table are forecast, and what the predictor makes of them."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from zoo._types import Array, Arrays
from zoo.series.calendar import stamp_text
from zoo.series.panel import Panel
from zoo.text.folding import fold_label

from . import newcomers, reconciling
from .predictor import Predictor, moved

_NAMES_OF_TOTALS = ("total", "totals", "subtotal", "grand total")


def share_their_dates(panel: Panel, horizon: int) -> bool:
    """Whether most series run to about the same date, as a business's do and a contest's do not."""
    ends = (panel.starts + panel.lengths)[panel.lengths > 0]
    return bool(panel.schema.calendar.duration and np.median(ends) > ends.max() - horizon)


def has_ended(panel: Panel, horizon: int) -> Array:
    """For each series, whether its whole forecast would lie in the others' past."""
    behind = panel.starts + panel.lengths + horizon <= latest_end(panel)
    return behind & share_their_dates(panel, horizon)


def latest_end(panel: Panel) -> int:
    return int((panel.starts + panel.lengths)[panel.lengths > 0].max())


@dataclasses.dataclass
class Outlook:
    """Series to forecast, each from an origin. One with no history is a new item."""

    panel: Panel
    origins: Array
    notes: list[str]

    @classmethod
    def of(cls, panel: Panel, horizon: int) -> "Outlook":
        """Every series that has not ended, from its own last step."""
        latest, is_new = latest_end(panel), panel.lengths == 0
        planned, ended = np.diff(panel.offsets) - panel.lengths, has_ended(panel, horizon)
        if panel.schema.columns.future and planned[~is_new].any():
            ended |= planned == 0
        ended[is_new] = (panel.starts + planned <= latest)[is_new]
        outlook = cls(panel, np.where(is_new, latest - panel.starts, panel.lengths), [])
        outlook = outlook._without(ended, "have ended, or have no plan, and are not forecast")
        check_plan(outlook.panel.select(np.flatnonzero(outlook.panel.lengths)), horizon)
        return outlook

    def on_common_dates(self, horizon: int) -> "Outlook":
        """For sums: every series from the latest step of any."""
        origins = latest_end(self.panel) - self.panel.starts
        behind = (origins - self.panel.lengths >= horizon) & (self.panel.lengths > 0)
        aligned = dataclasses.replace(self, origins=origins)
        return aligned._without(behind, "ended before the others, and are left out of the sums")

    def without_totals(self) -> "Outlook":
        """For sums over series, which would count a series named Total twice."""
        ids = self.panel.keys.astype(str).map(fold_label)
        totals = ids.isin(_NAMES_OF_TOTALS).any(axis=1).to_numpy()
        return self._without(totals & ~totals.all(), "are totals, and are left out of the sums")

    def _without(self, dropped: Array, reason: str) -> "Outlook":
        if not dropped.any():
            return self
        example = self.panel.names[dropped.argmax()]
        note = f"{dropped.sum():,} of {len(dropped):,} series {reason}, such as {example}."
        kept = np.flatnonzero(~dropped)
        return Outlook(self.panel.select(kept), self.origins[kept], [*self.notes, note])

    @property
    def series(self) -> Array:
        return np.arange(len(self.origins))

    @property
    def is_new(self) -> Array:
        return self.panel.lengths == 0

    def estimate(self, predictor: Predictor, reconciled: bool = False) -> Arrays:
        """`Predictor.estimate`, with new items filled in. A row is a target of a series."""
        found = estimate_at(predictor, self.panel, self.series, self.origins, reconciled)
        if self.is_new.any():
            return newcomers.filled(found, self.panel, self.origins, predictor.layout.quantiles)
        return found

    def table(self, values: Arrays, horizon: int) -> pd.DataFrame:
        """A row for each series, target and step, from arrays of (series * targets, horizon)."""
        table = forecast_table(self.panel, self.origins, values, horizon)
        if self.is_new.any():
            table["new"] = np.repeat(self.is_new, len(table) // len(self.origins))
        return table


def estimate_at(
    predictor: Predictor,
    panel: Panel,
    series: Array,
    origins: Array,
    reconciled: bool = False,
    alone: Sequence[str] = (),
) -> Arrays:
    """Means are reconciled on request, and always where the point is "mean"."""
    found = predictor.run(lambda rows: predictor.estimate(rows, alone), panel, series, origins)
    if reconciled or predictor.layout.point == "mean":
        return moved(found, reconciling.corrections(predictor, found, panel, series, origins))
    return found


def forecast_table(panel: Panel, origins: Array, values: Arrays, horizon: int) -> pd.DataFrame:
    """Each series' real next steps: on the night that the clocks change, not every slot is one."""
    targets = panel.schema.columns.target
    index, steps = dataclasses.replace(panel, lengths=origins).ahead(horizon)
    rows = np.repeat(np.arange(len(index)).reshape(-1, horizon), len(targets), axis=0)
    table = index.iloc[rows.ravel()].reset_index(drop=True)
    if len(targets) > 1:
        table["target"] = np.tile(np.repeat(targets, horizon), len(origins))
    steps = np.repeat(steps, len(targets), axis=0)
    for name, array in values.items():
        table[name] = np.take_along_axis(np.asarray(array), steps, 1).ravel()
    return table


def check_plan(panel: Panel, horizon: int) -> None:
    """Every series needs a row for each step ahead, and some value in each known-future column."""
    columns = panel.schema.columns.future
    if not columns:
        return
    planned = np.diff(panel.offsets) - panel.lengths
    lacking = planned == 0
    if not lacking.any():
        panel.check_plan(horizon)
        ahead = (panel.offsets[:-1] + panel.lengths)[:, None] + np.arange(horizon)
        lacking = np.isnan(panel.future[ahead]).all(axis=1).any(axis=1)
    if lacking.any():
        series = lacking.argmax()
        which = f" for series {panel.names[series]}" if panel.schema.columns.id else ""
        following = panel.starts[series] + panel.lengths[series] + np.array([0, horizon - 1])
        first, last = map(stamp_text, panel.schema.calendar.times(following))
        raise ValueError(
            f"The known-future columns {', '.join(map(repr, columns))} are needed from {first} to "
            f"{last}{which}. Give each of those steps a row with them filled in and an empty "
            "target (in Python, future_frame() lists the rows), or shorten the horizon."
        )

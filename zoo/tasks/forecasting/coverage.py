"""What a forecaster was fitted on: enough to refuse a leaking backtest or too short a history."""

import dataclasses
import warnings

import numpy as np

from zoo._types import Array
from zoo.series.panel import Panel

from .layout import Layout

_FEWEST_STEPS = 16


@dataclasses.dataclass
class Coverage:
    """By the name of each series."""

    trained_until: dict[str, int]  # the calendar position after what was learned from
    lengths: dict[str, int]  # steps of history

    @classmethod
    def of(cls, panel: Panel, learned: bool) -> "Coverage":
        names, ends = panel.names, (panel.starts + panel.lengths).tolist()
        until = dict(zip(names, ends, strict=True)) if learned else {}
        return cls(until, dict(zip(names, panel.lengths.tolist(), strict=True)))

    def joined(self, later: "Coverage") -> "Coverage":
        until = dict(self.trained_until)
        for name, end in later.trained_until.items():
            until[name] = max(end, until.get(name, end))
        return Coverage(until, self.lengths | later.lengths)

    def has_seen(self, panel: Panel, lengths: Array) -> bool:
        """Whether anything was learned from a step of `panel` after the first `lengths`."""
        never = np.iinfo(np.int64).min
        until = np.array([self.trained_until.get(name, never) for name in panel.names])
        return bool(((panel.starts + lengths < until) & (lengths < panel.lengths)).any())

    def check_history(self, panel: Panel, layout: Layout, reads: int) -> list[str]:
        """Refuse a known series that comes with far too little history; warn of one with less.

        A new series is forecast from whatever it has. `reads` is the most steps that are read.
        """
        full = np.array([min(self.lengths.get(name, 0), reads) for name in panel.names])
        needed = np.minimum(full, max(2 * layout.season, layout.horizon, _FEWEST_STEPS))
        short = panel.lengths < full
        if not short.any():
            return []
        refused = panel.lengths < needed
        series = refused.argmax() if refused.any() else short.argmax()
        which = f"Series {panel.names[series]}" if panel.schema.columns.id else "The series"
        facts = (
            f"{which} comes with {panel.lengths[series]:,} steps of history, and the model reads "
            f"its last {full[series]:,}"
        )
        if refused.any():
            raise ValueError(f"{facts}. Give that many, or at the very least {needed[series]:,}.")
        note = f"{facts} ({short.sum():,} such series). Give that many for the full forecast."
        if (2 * panel.lengths < full).any():
            warnings.warn(note, stacklevel=4)
        return [note]

"""Hiding known values, to learn from and to test on."""

import dataclasses
from typing import Self

import numpy as np

from zoo._types import Array

_USUAL_GAP = 24  # steps: the network always learns gaps up to this long, if the series allow
_LONGEST_GAP = 200
_GAP_QUANTILE = 0.95
_OUTAGE_SHARES = (0.1, 0.8)  # both kinds of gap are always learned
_SCATTERED_SHARE = 0.1  # of the training windows lose single values too
_MOST_SCATTER = 0.4
_DEAD_SHARE = 0.01  # of the columns in training windows are missing from end to end
WINDOW_GAPS = 4  # a window is this many times as long as the longest gap


@dataclasses.dataclass(frozen=True)
class Gaps:
    """The kinds of gap to make."""

    longest: int
    outages: float  # the share that take all columns at once

    @classmethod
    def like(cls, series: list[Array], longest: int | None) -> Self:
        """Like those in the series."""
        missing = np.isnan(np.concatenate(series))
        if longest is None:
            lengths = gap_lengths(missing)
            usual = np.quantile(lengths, _GAP_QUANTILE) if len(lengths) else 0
            room = max(map(len, series)) // (2 * WINDOW_GAPS)
            longest = max(min(int(np.clip(usual, _USUAL_GAP, _LONGEST_GAP)), room), 2)
        outages = missing.all(axis=1).sum() / max(missing.any(axis=1).sum(), 1)
        return cls(longest, float(np.clip(outages, *_OUTAGE_SHARES)))

    @property
    def window(self) -> int:
        return WINDOW_GAPS * self.longest

    def blocks(self, rng: np.random.Generator, windows: int, columns: int) -> Array:
        """(windows, steps, columns): one block in each column of each window."""
        lengths = rng.integers(1, self.longest + 1, (windows, 1, columns))
        firsts = rng.integers(0, self.window - lengths + 1)
        steps = np.arange(self.window)[:, None] - firsts
        hidden = (steps >= 0) & (steps < lengths)
        return np.where(rng.random((windows, 1, 1)) < self.outages, hidden[..., :1], hidden)

    def lessons(self, rng: np.random.Generator, windows: int, columns: int) -> Array:
        """Blocks, and now and then scattered values or a whole column."""
        scatter = rng.uniform(0, _MOST_SCATTER, (windows, 1, 1))
        scatter *= rng.random(scatter.shape) < _SCATTERED_SHARE
        hidden = self.blocks(rng, windows, columns)
        hidden |= rng.random(hidden.shape) < scatter
        if columns > 1:
            hidden |= rng.random((windows, 1, columns)) < _DEAD_SHARE
        return hidden

    def over(self, rng: np.random.Generator, steps: int, columns: int) -> Array:
        """(steps, columns): blocks along a whole series."""
        skipped = int(rng.integers(self.window))
        windows = (steps + skipped) // self.window + 1
        return self.blocks(rng, windows, columns).reshape(-1, columns)[skipped:][:steps]


def gap_lengths(missing: Array) -> Array:
    """Of every run of missing steps, in all the columns of (steps, columns)."""
    edges = np.flatnonzero(np.diff(missing.T, prepend=False, append=False))
    return edges[1::2] - edges[::2]

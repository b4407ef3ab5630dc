"""Sensor readings: real ones, and generated ones with faults of known kinds."""

import io
import json

import numpy as np
import pandas as pd

from .fetching import fetch
from .manifest import nab_files

FAULTS = ("spike", "stuck", "shift", "relation")
_FAULT_STEPS = 40


def etth1() -> pd.DataFrame:
    """Two years of hourly loads and oil temperature of a transformer, indexed by time."""
    return pd.read_csv(fetch("ett", "ETTh1.csv"), index_col="date", parse_dates=True)


def nab() -> dict[str, tuple[pd.DataFrame, list[tuple[int, int]]]]:
    """The Numenta Anomaly Benchmark, in order of name: for each of its 58 series a table of
    timestamp and value, and the first and last row of each labelled window."""
    files = nab_files(fetch("nab", "nab.zip"))
    series = {}
    for name, windows in sorted(json.loads(files["labels/combined_windows.json"]).items()):
        table = pd.read_csv(io.BytesIO(files[f"data/{name}"]), parse_dates=["timestamp"])
        rows = [[int((table["timestamp"] == end).argmax()) for end in ends] for ends in windows]
        series[name] = table, [(first, last) for first, last in rows]
    return series


def machine(
    steps: int, channels: int = 3, *, season: int = 48, noise: float = 0.05, seed: int = 0
) -> pd.DataFrame:
    """A healthy machine's readings, a minute apart. Every sensor follows one load, which has a
    season and wanders; `noise` is each sensor's own, as a share of the season's amplitude."""
    from scipy.signal import lfilter

    rng = np.random.default_rng(seed)
    phase = 2 * np.pi * np.arange(steps) / season
    wander = lfilter([1], [1, -0.97], rng.normal(0, noise, steps))
    load = np.sin(phase) + 0.3 * np.sin(2 * phase + rng.uniform(0, 6)) + wander
    gains = rng.uniform(1, 10, channels) * rng.choice([-1, 1], channels)
    values = (load[:, None] + rng.normal(0, noise, (steps, channels))) * gains
    table = pd.DataFrame(values + rng.uniform(20, 100, channels)).add_prefix("sensor_")
    table.insert(0, "time", pd.date_range("2025-01-01", periods=steps, freq="min"))
    return table


def with_fault(table: pd.DataFrame, kind: str, channel: str, row: int) -> pd.DataFrame:
    """A copy in which `channel` has one of `FAULTS` from `row` on, for one row or for 40.

    A spike and a shift are half of the channel's standard deviation or more, and point towards
    its middle, so they stay inside its usual range. In a broken relation the channel runs
    smoothly back the way it came.
    """
    if kind not in FAULTS:
        raise ValueError(f"Expected a fault among {', '.join(FAULTS)}; received {kind!r}.")
    values = table[channel].to_numpy(copy=True)
    stretch = slice(row, row + _FAULT_STEPS)
    inward = np.copysign(np.nanstd(values), np.nanmedian(values) - values[row])
    if kind == "spike":
        values[row] += inward
    elif kind == "shift":
        values[stretch] += 0.7 * inward
    elif kind == "stuck":
        values[stretch] = values[row - 1]
    else:
        values[stretch] = values[row - 2 :: -1][: len(values[stretch])]
    return table.assign(**{channel: values})

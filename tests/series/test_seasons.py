import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from zoo.series.seasons import infer_season

real = pytest.mark.skipif("ZOO_DATA" not in os.environ, reason="ZOO_DATA is not set")


@pytest.mark.parametrize("period", [2, 7, 12, 24, 50])
def test_wave_under_trend_noise_and_gaps(period):
    rng = np.random.default_rng(period)
    t = np.arange(800)
    values = 1e9 + 0.05 * t + np.cos(2 * np.pi * t / period) + rng.normal(0, 0.4, 800)
    values[rng.random(800) < 0.05] = np.nan
    assert infer_season([values]) == period


@pytest.mark.parametrize("shape", [(1, 60), (1, 500), (20, 100)])
def test_noise_and_random_walks_have_none(shape):
    for seed in range(5):
        noise = np.random.default_rng(seed).normal(size=shape)
        assert infer_season(list(noise)) == infer_season(list(noise.cumsum(axis=1))) == 1


def test_degenerate_series_have_none():
    t = np.arange(200.0)
    assert infer_season([]) == 1
    for values in (t, t**2, 1.03**t, t * 0, t * np.nan, t[:2]):
        assert infer_season([values]) == 1


@real
@pytest.mark.parametrize("name", ["m3_monthly", "tourism_monthly"])
def test_monthly_panels(name):
    frame = pd.read_csv(Path(os.environ["ZOO_DATA"], name, "train.csv.gz"))
    assert infer_season([group.to_numpy() for _, group in frame.groupby("id")["value"]]) == 12


@real
def test_hourly_panel():
    frame = pd.read_csv(Path(os.environ["ZOO_DATA"], "m4_hourly/Hourly-train.csv"), index_col=0)
    assert infer_season(list(frame.to_numpy())) == 24

"""Tables whose future is known, for the Forecaster's tests."""

import numpy as np
import pandas as pd

import zoo


def forecaster(horizon, **options):
    return zoo.Forecaster(horizon, verbose=False, **options)


def daily(values, **columns):
    days = pd.date_range("2020-01-01", periods=len(values))
    return pd.DataFrame({"day": days, "y": values, **columns})


def weekly_wave(days):
    return np.sin(np.arange(days) * 2 * np.pi / 7)


def shops(names, days=150, seed=0):
    """Weekly sales that a promotion, known in advance, lifts by about half."""
    rng, parts = np.random.default_rng(seed), []
    for name in names:
        promo, size = rng.random(days) < 0.2, rng.uniform(10, 100)
        sales = size * (2 + weekly_wave(days) + promo + rng.normal(0, 0.05, days))
        extra = {"promo": np.where(promo, "on", "off"), "visits": rng.random(days), "size": size}
        parts.append(daily(sales, returns=0.1 * sales - 5, shop=name, **extra))
    return pd.concat(parts, ignore_index=True)


def hidden(table, steps):
    """The table with its last steps' targets emptied, and those rows in full."""
    late = table["day"] > table["day"].max() - pd.Timedelta(days=steps)
    targets = [name for name in ("y", "returns") if name in table]
    return table.assign(**{name: table[name].mask(late) for name in targets}), table[late]

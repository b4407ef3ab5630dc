"""Generated inputs for the timings. No setting was tuned on them."""

from typing import Any

import numpy as np
import pandas as pd


def series(count: int, steps: int, features: int) -> tuple[np.ndarray, np.ndarray]:
    """Noisy waves, labelled by their speed."""
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=count)
    x = rng.normal(size=(count, steps, features))
    speeds = (4 + labels[:, None]) / 20
    x[..., 0] += np.sin(speeds * np.arange(steps) + rng.uniform(0, 7, (count, 1)))
    return x.astype("float32"), labels


def panel(count: int, days: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    shops, steps = np.indices((count, days)).reshape(2, -1)
    sales = 100 + rng.normal(size=(count, days)).cumsum(1).ravel() + 9 * (steps % 7 > 4)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(steps, "D")
    return pd.DataFrame(
        {"shop": np.char.add("shop ", shops.astype(str)), "day": day, "sales": sales.round(8)}
    )


def texts(count: int) -> tuple[list[str], np.ndarray]:
    """Words of Zipf's frequencies, labelled by whether most of them are even."""
    rng = np.random.default_rng(0)
    rows = [rng.zipf(1.2, rng.integers(5, 40)) % 50_000 for _ in range(count)]
    labels = np.array(["odd" if np.mean(row % 2) > 0.5 else "even" for row in rows])
    return [" ".join(f"w{word:x}" for word in row) for row in rows], labels


def pairs(count: int) -> tuple[list[str], list[str]]:
    days = pd.to_datetime(np.random.default_rng(0).integers(30_000, size=count), unit="D")
    return list(days.strftime("%A %d %B %Y")), list(days.strftime("%Y-%m-%d"))


def minirocket() -> Any:
    from aeon.classification.convolution_based import MiniRocketClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    channels_first = FunctionTransformer(lambda x: np.ascontiguousarray(x.swapaxes(1, 2)))
    return make_pipeline(channels_first, MiniRocketClassifier(n_jobs=-1))

"""Small loaders and generators."""

import gzip

import numpy as np
import pandas as pd

from .fetching import fetch

Split = tuple[np.ndarray, np.ndarray]


def mnist() -> tuple[Split, Split]:
    """Training and test (images, labels), with pixels from 0 to 1."""

    def read(name: str, header: int) -> np.ndarray:
        data = gzip.decompress(fetch("mnist", f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(data, np.uint8, offset=header)

    def split(part: str) -> Split:
        images = read(f"{part}-images-idx3", 16).reshape(-1, 28, 28)
        return images / np.float32(255), read(f"{part}-labels-idx1", 8).astype("int32")

    return split("train"), split("t10k")


def digits() -> tuple[Split, Split]:
    """scikit-learn's 8 x 8 digits, like `mnist`; the last fifth is the test set."""
    from sklearn.datasets import load_digits

    data = load_digits()
    images, labels = (data.images / 16).astype("float32"), data.target.astype("int32")
    cut = len(images) * 4 // 5
    return (images[:cut], labels[:cut]), (images[cut:], labels[cut:])


def google_prices() -> pd.DataFrame:
    """Google's daily share prices from 2004 to 2008, as matplotlib ships them."""
    from matplotlib import cbook

    path = cbook.get_sample_data("goog.npz", asfileobj=False)
    with np.load(str(path)) as file:
        return pd.DataFrame(file["price_data"]).rename(columns=str.title)


def sine_series(count: int, steps: int, seed: int = 42) -> np.ndarray:
    """Two sine waves and noise, as in Géron's Hands-On Machine Learning: (count, steps, 1)."""
    rng, t = np.random.RandomState(seed), np.linspace(0, 1, steps)
    f1, f2, o1, o2 = rng.rand(4, count, 1)
    waves = 0.5 * np.sin((t - o1) * (10 * f1 + 10)) + 0.2 * np.sin((t - o2) * (20 * f2 + 20))
    return (waves + 0.1 * (rng.rand(count, steps) - 0.5))[..., None].astype("float32")

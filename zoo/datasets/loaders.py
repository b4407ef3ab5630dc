"""Loaders and generators of images and series."""

import io

import numpy as np
import pandas as pd

from .fetching import fetch
from .manifest import recordings, unpacked

Split = tuple[np.ndarray, np.ndarray]


def mnist() -> tuple[Split, Split]:
    """Training and test (images, labels), with pixels from 0 to 1."""

    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(unpacked(fetch("mnist", f"{name}-ubyte.gz")), np.uint8, offset=header)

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
    rng = np.random.RandomState(seed)
    t = np.linspace(0, 1, steps)
    f1, f2, o1, o2 = rng.rand(4, count, 1)
    waves = 0.5 * np.sin((t - o1) * (10 * f1 + 10)) + 0.2 * np.sin((t - o2) * (20 * f2 + 20))
    return (waves + 0.1 * (rng.rand(count, steps) - 0.5))[..., None].astype("float32")


def ucr_uea(name: str) -> list[tuple[list[np.ndarray], np.ndarray]]:
    """Training and test (series, labels) of a UCR/UEA set; a series is (steps, channels)."""

    def split(part: str) -> tuple[list[np.ndarray], np.ndarray]:
        lines = fetch("ucr_uea", f"{name}_{part}.ts").read_text("utf-8").split("@data")[1].split()
        cases = [line.split(":") for line in lines]
        series = [np.array([c.split(",") for c in case[:-1]], float).T for case in cases]
        return series, np.array([case[-1] for case in cases])

    return [split("TRAIN"), split("TEST")]


def beijing_pm25() -> pd.DataFrame:
    """Hourly pollution and weather from 2010 to 2014, indexed by time. Some `pm2.5` is missing."""
    table = pd.read_csv(fetch("beijing_pm25", "pollution.csv"))
    parts = ["year", "month", "day", "hour"]
    return table.set_index(pd.to_datetime(table[parts])).drop(columns=["No", *parts])


def cmapss() -> tuple[pd.DataFrame, pd.DataFrame]:
    """NASA's simulated turbofans (FD001): 100 training engines run to failure, and 100 test
    engines cut short. A row is an `engine` and `cycle`, 3 settings, 21 sensors, and the cycles
    `remaining`."""
    names = ["engine", "cycle"]
    names += [f"setting_{number}" for number in range(1, 4)]
    names += [f"sensor_{number}" for number in range(1, 22)]

    def split(part: str, left_at_end: np.ndarray) -> pd.DataFrame:
        table = pd.read_csv(fetch("cmapss", f"PM_{part}.txt.gz"), sep=r"\s+", names=names)
        last = table.groupby("engine")["cycle"].transform("max")
        return table.assign(remaining=last - table["cycle"] + left_at_end[table["engine"] - 1])

    truth = np.loadtxt(fetch("cmapss", "PM_truth.txt.gz"), int)
    return split("train", np.zeros_like(truth)), split("test", truth)


def fsdd() -> pd.DataFrame:
    """Spoken digits at 8 kHz: digit, speaker, test (in the official test set) and wave."""
    from scipy.io import wavfile

    rows = []
    for name, data in recordings(fetch("fsdd", "recordings.zip")).items():
        digit, speaker, index = name.removesuffix(".wav").split("_")
        wave = wavfile.read(io.BytesIO(data))[1] / np.float32(2**15)
        rows.append((int(digit), speaker, int(index) < 5, wave))
    return pd.DataFrame(rows, columns=["digit", "speaker", "test", "wave"])

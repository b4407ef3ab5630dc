"""Time `zoo.read_table` beside `pandas.read_csv` on a clean file. Run it on an idle machine."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import zoo

SERIES = 10


def sales(rows: int) -> pd.DataFrame:
    """Hourly rows with an id, a label, two counts and three measurements."""
    rng = np.random.default_rng(0)
    hours = pd.date_range("2000-01-01", periods=rows // SERIES, freq="h")
    rows = len(hours) * SERIES
    return pd.DataFrame(
        {
            "time": np.tile(hours, SERIES),
            "shop": np.repeat([f"shop_{number}" for number in range(SERIES)], len(hours)),
            "sky": rng.choice(["sun", "rain", "snow"], rows),
            "units": rng.poisson(40, rows),
            "visits": rng.poisson(900, rows),
            "price": rng.uniform(1, 99, rows).round(2),
            "revenue": rng.gamma(2, 500, rows).round(3),
            "temperature": np.where(rng.random(rows) < 0.01, np.nan, rng.normal(12, 8, rows)),
        }
    )


def best_times(read: Callable[[], pd.DataFrame], repeats: int) -> tuple[float, float]:
    """The least wall-clock time and the least processor time, in seconds."""
    walls, processors = [], []
    for _ in range(repeats):
        wall, processor = time.perf_counter(), time.process_time()
        read()
        walls.append(time.perf_counter() - wall)
        processors.append(time.process_time() - processor)
    return min(walls), min(processors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    bytes_a_row = len(sales(1000).to_csv(index=False)) / 1000
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sales.csv")
        sales(int(args.megabytes * 1e6 / bytes_a_row)).to_csv(path, index=False)
        readers = {
            "zoo.read_table": lambda: zoo.read_table(path),
            "pandas.read_csv, told the date column": lambda: pd.read_csv(path, parse_dates=[0]),
            "pandas.read_csv, dates left as text": lambda: pd.read_csv(path),
        }
        ours, theirs = zoo.read_table(path), pd.read_csv(path, parse_dates=[0])
        pd.testing.assert_frame_equal(ours, theirs)
        times = {name: best_times(read, args.repeats) for name, read in readers.items()}
        print(f"{path.stat().st_size / 1e6:.0f} MB, {len(ours):,} rows")
    table = pd.DataFrame(times, ["seconds", "processor seconds"]).T
    table["read_table / this"] = table["seconds"].iloc[0] / table["seconds"]
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()

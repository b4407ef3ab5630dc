"""The pretrained forecaster on the GIFT-Eval tasks in $ZOO_DATA/public_panels, beside Chronos.

By default it times each model on the same sample of every task's test windows, which needs the
package chronos-forecasting. `--scores` scores zoo's network on all the windows instead.
"""

import argparse
import functools
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from zoo.tasks.forecasting import pretrained

PANELS = Path(os.environ.get("ZOO_DATA", "data"), "public_panels")
PEERS = ["amazon/chronos-bolt-small", "amazon/chronos-2"]
DECILES = [decile / 10 for decile in range(1, 10)]
MOST_STEPS = 2048  # of history, for every model
SEASONS = {"MS": 12, "W": 52, "D": 7}  # a finer frequency's is a day
Model = Callable[["Task"], np.ndarray]  # gives (windows, horizon, DECILES)


class Task(NamedTuple):
    about: pd.Series  # its row of index.csv
    history: np.ndarray  # (windows, steps), padded on the left with NaN
    future: np.ndarray
    scale: np.ndarray  # of MASE


def tasks(most_windows: int | None) -> Iterator[Task]:
    arrays = np.load(PANELS / "panels.npz")
    index = pd.read_csv(PANELS / "index.csv", index_col="name")
    for name, about in index[index["suite"] == "gift"].iterrows():
        lengths = arrays[f"{name}:lengths"]
        steps = min(MOST_STEPS, lengths.max() - about["horizon"])
        windows = []
        for series in np.split(arrays[f"{name}:values"].astype(float), lengths.cumsum()[:-1]):
            padded = np.append(np.full(steps, np.nan), series)
            for later in reversed(range(about["windows"])):
                end = len(padded) - later * about["horizon"]
                windows.append(padded[end - about["horizon"] - steps : end])
        chosen = np.random.default_rng(0).permutation(len(windows))[:most_windows]
        history, future = np.split(np.array(windows)[chosen], [steps], axis=1)
        yield Task(about, history, future, arrays[f"{name}:scale"].ravel()[chosen])


def zoo_model(network: pretrained.PatchNetwork, thorough: bool, task: Task) -> np.ndarray:
    frequency = task.about["frequency"]
    if frequency in SEASONS:
        season, step = SEASONS[frequency], 0
    else:
        duration = pd.Timedelta(pd.tseries.frequencies.to_offset(frequency))
        season, step = pd.Timedelta(days=1) // duration, duration // pd.Timedelta(microseconds=1)
    seasons, steps = pretrained.reading_for(season, step, task.history.shape[1])
    history, horizon = task.history[:, -steps:], task.about["horizon"]
    quantiles = pretrained.forecast(network, history, seasons, horizon, thorough)
    return quantiles[:, :, [pretrained.QUANTILES.index(decile) for decile in DECILES]]


def peer_model(name: str) -> Model:
    import torch
    from chronos import BaseChronosPipeline

    pipeline = BaseChronosPipeline.from_pretrained(name, device_map="cpu")

    def model(task: Task) -> np.ndarray:
        begun = np.logical_or.accumulate(np.isfinite(task.history), axis=1)
        series = [torch.tensor(row[real]) for row, real in zip(task.history, begun, strict=True)]
        quantiles, _ = pipeline.predict_quantiles(
            [row.float() for row in series], int(task.about["horizon"]), DECILES
        )
        return np.stack(list(quantiles)).reshape(*task.future.shape, len(DECILES))

    return model


def scores(task: Task, deciles: np.ndarray) -> dict[str, float]:
    """MASE and CRPS over seasonal naive's, and the share of outcomes in the 80% interval."""
    known = np.isfinite(task.future)
    errors = task.future[:, :, None] - deciles
    scaled = (
        np.abs(errors[:, :, DECILES.index(0.5)])[task.scale > 0] / task.scale[task.scale > 0, None]
    )
    pinball = np.maximum(np.multiply(DECILES, errors), np.subtract(DECILES, 1) * errors)
    crps = 2 * pinball[known].mean(axis=1).sum() / np.abs(task.future[known]).sum()
    return {
        "mase": np.nanmean(scaled) / task.about["naive_mase"],
        "crps": crps / task.about["naive_crps"],
        "coverage_80": np.mean((errors[known][:, 0] >= 0) & (errors[known][:, -1] <= 0)),
    }


def print_scores(model: Model) -> None:
    table = pd.DataFrame({task.about.name: scores(task, model(task)) for task in tasks(None)}).T
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    print(table.round(4).to_string())


def print_speeds(models: dict[str, Model], most_windows: int) -> None:
    sample = list(tasks(most_windows))
    count = sum(len(task.history) for task in sample)
    speeds = {}
    for name, model in models.items():
        for task in sample:  # warm up
            model(task._replace(history=task.history[:1, -32:], future=task.future[:1]))
        started, started_cpu = time.perf_counter(), time.process_time()
        for task in sample:
            model(task)
        speeds[name] = {
            "series a second": count / (time.perf_counter() - started),
            "series a core-second": count / (time.process_time() - started_cpu),
        }
    table = pd.DataFrame(speeds).T
    table["zoo is faster by"] = table["series a second"].iloc[0] / table["series a second"]
    print(f"{count} series, up to {most_windows} from each of {len(sample)} tasks")
    print(table.round(1).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scores", action="store_true")
    parser.add_argument("--thorough", action="store_true", help='as model="auto" forecasts')
    parser.add_argument("--windows", type=int, default=24, help="of each task, to time")
    parser.add_argument("--peers", nargs="*", default=PEERS, metavar="NAME")
    args = parser.parse_args()
    ours = functools.partial(zoo_model, pretrained.load_network(), args.thorough)
    if args.scores:
        print_scores(ours)
    else:
        print_speeds({"zoo": ours} | {name: peer_model(name) for name in args.peers}, args.windows)


if __name__ == "__main__":
    main()

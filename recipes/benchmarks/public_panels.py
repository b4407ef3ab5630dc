"""The tasks of GIFT-Eval and of the Chronos benchmark in $ZOO_DATA/public_panels, as they score."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import zoo

FOLDER = Path(os.environ.get("ZOO_DATA", "data")) / "public_panels"
LEVELS = (20, 40, 60, 80)  # with the median, their ends are the nine deciles


def index() -> pd.DataFrame:
    return pd.read_csv(FOLDER / "index.csv", index_col="name")


def _table(name: str, task: pd.Series, validation: bool) -> pd.DataFrame:
    """The files have no dates, so every series is given the same last one."""
    with np.load(FOLDER / "panels.npz") as file:
        values, lengths = file[f"{name}:values"], file[f"{name}:lengths"]
    table = pd.DataFrame({"id": np.repeat(np.arange(len(lengths)), lengths), "value": values})
    from_the_end = table.groupby("id").cumcount(ascending=False).to_numpy()
    dates = pd.date_range(end="2020-01-01", periods=lengths.max(), freq=task["frequency"])
    table["time"] = dates[::-1][from_the_end]
    return table[from_the_end >= validation * task["windows"] * task["horizon"]]


def measure(name: str, model: str, seed: int, validation: bool) -> dict[str, float]:
    """MASE and CRPS, each also over the published seasonal naive's, and the 80% coverage.

    The networks of a blend also get their own MASE.
    """
    task = index().loc[name]
    forecaster = zoo.Forecaster(
        int(task["horizon"]), model=model, levels=LEVELS, point="median", seed=seed, verbose=False
    )
    table, folds = _table(name, task, validation), int(task["windows"])
    roles = {"target": "value", "time": "time", "id": "id", "missing": "none"}
    rows = zoo.backtest(forecaster, table, folds, refit=False, **roles).forecasts
    with np.load(FOLDER / "panels.npz") as file:
        scale = file[f"{name}:scale"].reshape(-1, folds)[rows["id"], rows["fold"]]
    actual, scored = rows["actual"], scale > 0

    deciles = {0.5: rows["forecast"]}
    for level in LEVELS:
        deciles[0.5 - level / 200] = rows[f"lower_{level}"]
        deciles[0.5 + level / 200] = rows[f"upper_{level}"]
    pinball = [
        np.maximum(q * (actual - x), (q - 1) * (actual - x)).sum() for q, x in deciles.items()
    ]
    errors = rows.filter(["forecast", "pretrained", "network"]).sub(actual, axis=0).abs()
    by_column = errors[scored].div(scale[scored], axis=0).mean()
    mase = by_column.pop("forecast")
    crps = 2 * np.mean(pinball) / actual.abs().sum()
    return {
        "mase": mase,
        "crps": crps,
        "relative_mase": mase / task["naive_mase"],
        "relative_crps": crps / task["naive_crps"],
        "coverage_80": actual.between(rows["lower_80"], rows["upper_80"]).mean(),
    } | by_column.add_suffix("_mase").to_dict()

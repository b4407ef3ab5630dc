"""What a planner needs, on public data in $ZOO_DATA: totals, their intervals, holidays, reasons.

`--validation` scores the periods before the test periods, which are the ones to tune on.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd

import zoo

DATA = Path(os.environ.get("ZOO_DATA", "data"))
TOURISM_LEVELS: tuple[list[str], ...] = (
    [],
    ["State"],
    ["Purpose"],
    ["State", "Purpose"],
    ["Region"],
)


def covered(table: pd.DataFrame, column: str) -> float:
    return table[column].between(table["lower_80"], table["upper_80"]).mean()


def sparse_demand(validation: bool, seed: int) -> None:
    """Thirteen folds of 28 days, fitted once before the first."""
    table = zoo.read_table(DATA / "m5_sample/sales.csv.gz")
    plan = ["sell_price", *table.filter(like="event")]
    days, folds, horizon = np.sort(table["ds"].unique()), 13, 28
    cuts = days[::-horizon] + pd.Timedelta(days=1)
    cuts = cuts[folds * validation :][: folds + 1][::-1]

    def known_at(fold: int) -> pd.DataFrame:
        rows = table[table["ds"] < cuts[fold + 1]]
        return rows.assign(y=rows["y"].where(rows["ds"] < cuts[fold]))

    forecaster = zoo.Forecaster(horizon, seed=seed, verbose=False)
    forecaster.fit(known_at(0), target="y", id="unique_id", time="ds", future=plan)
    result = zoo.backtest(forecaster, table[table["ds"] < cuts[-1]], folds, refit=False)
    print(result, forecaster.notes_[-1], sep="\n")
    print(f"Bias: {result.table['bias'].iloc[0] / result.forecasts['actual'].mean():.1%}")

    views = {"each item's 28 days": (["unique_id"], True), "all items' day": ([], False)}
    views["all items' 28 days"] = ([], True)
    for label, (by, cumulative) in views.items():
        rows = []
        for fold in range(folds):
            sums = forecaster.predict(known_at(fold), by=by, cumulative=cumulative)
            actual = table[table["ds"].between(cuts[fold], cuts[fold + 1], inclusive="left")]
            actual = actual.groupby([*by, "ds"])["y"].sum().to_numpy().reshape(-1, horizon)
            sums["y"] = (actual.cumsum(axis=1) if cumulative else actual).ravel()
            rows.append(sums[horizon - 1 :: horizon] if cumulative else sums)
        print(f"80% intervals of {label} cover {covered(pd.concat(rows), 'y'):.1%}")

    now = known_at(folds - 1)
    dearer = now.assign(sell_price=now["sell_price"] * np.where(now["y"].isna(), 1.2, 1))
    totals = [forecaster.predict(x).groupby("unique_id")["forecast"].sum() for x in (now, dearer)]
    print("After a 20% price rise:", (totals[1] / totals[0] - 1).round(3).tolist())


def hierarchy(validation: bool, seed: int) -> None:
    """Three folds of four quarters: sums of one forecast, beside forecasting each level itself."""
    table = zoo.read_table(DATA / "tourism_trips/trips.csv.gz").assign(All="all")
    quarters, rows = np.sort(table["Quarter"].unique())[: -12 if validation else None], []

    def fitted(frame: pd.DataFrame, ids: list[str]) -> "zoo.Forecaster":
        forecaster = zoo.Forecaster(4, seed=seed, verbose=False)
        return forecaster.fit(frame, target="Trips", time="Quarter", id=ids)

    for cut in quarters[-12::4]:
        whole = fitted(table[table["Quarter"] < cut], ["Region", "State", "Purpose"])
        for by in TOURISM_LEVELS:
            ids = by or ["All"]
            level = table.groupby([*ids, "Quarter"], as_index=False)["Trips"].sum()
            direct = fitted(level[level["Quarter"] < cut], ids).predict()
            both = whole.predict(by=by).merge(level)
            both = both.merge(
                direct[[*ids, "Quarter", "forecast"]],
                on=[*ids, "Quarter"],
                suffixes=("", "_direct"),
            )
            rows.append(
                {
                    "level": " and ".join(ids),
                    "summed": (both["forecast"] - both["Trips"]).abs().mean(),
                    "direct": (both["forecast_direct"] - both["Trips"]).abs().mean(),
                    "coverage_80": covered(both, "Trips"),
                }
            )
    scores = pd.DataFrame(rows).groupby("level", sort=False).mean()
    print(scores.assign(ratio=scores["summed"] / scores["direct"]).round(3))


def holidays(validation: bool, seed: int) -> None:
    """GIFT-Eval's us_births_D, whose last day is the last of 1988."""
    with np.load(DATA / "public_panels/panels.npz") as file:
        values, scale = file["us_births_D:values"], file["us_births_D:scale"]
    table = pd.DataFrame({"day": pd.date_range(end="1988-12-31", periods=len(values)), "y": values})
    table = table[: -600 if validation else None]
    forecaster = zoo.Forecaster(30, holidays="US", seed=seed, verbose=False)
    rows = zoo.backtest(forecaster, table, folds=20, refit=False).forecasts
    mase = ((rows["forecast"] - rows["actual"]).abs() / scale.ravel()[rows["fold"]]).mean()
    print(f"Births: MASE {mase:.3f}; 80% intervals cover {covered(rows, 'actual'):.1%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sparse_demand, hierarchy, holidays)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--validation", action="store_true")
    args = parser.parse_args()
    for name in args.names:
        parts[name](args.validation, args.seed)

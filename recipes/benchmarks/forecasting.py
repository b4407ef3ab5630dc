"""The Forecaster's accuracy and time on public data in $ZOO_DATA, with one set of defaults.

The suites are gift (28 tasks of GIFT-Eval), chronos (8 more), public_panels (both) and singles; ett
is ETTh1 at 96 steps. `--validation` scores the period before each test period, which is the one to
tune on. `--peer` runs a neuralforecast model on the M3, tourism or M4 panel in zoo's place.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import public_panels

import zoo

DATA = Path(os.environ.get("ZOO_DATA", "data"))
PANELS = {"m3_monthly": (18, 12), "tourism_monthly": (24, 12), "m4_hourly": (48, 24)}
SINGLES = {  # file, target, horizon, folds
    "air": ("air_passengers/AirPassengers.csv", None, 12, 3),
    "sunspots": ("sunspots/monthly-sunspots.csv", None, 12, 24),
    "temperatures": ("daily_min_temperatures/daily-min-temperatures.csv", None, 14, 24),
    "bikes": ("bike_sharing/hour.csv", "cnt", 24, 24),
    "pm25": ("beijing_pm25/pollution.csv", "pm2.5", 24, 24),
    "ridership": ("exports/cta_ridership_daily.csv", "total_rides", 14, 24),
    "electricity": (
        "exports/smard_load_daily.csv",
        "Gesamt (Netzlast) [MWh] Berechnete Auflösungen",
        14,
        24,
    ),
    "dax": ("exports/yahoo_gdaxi.csv", "Close", 10, 24),
    "apple": ("exports/nasdaq_aapl.csv", "Close/Last", 10, 24),
    "bitcoin": ("exports/investing_bitcoin.csv", "Price", 14, 24),
    "oil": ("exports/fred_dcoilwtico.csv", None, 10, 24),
}


def panel(name: str, validation: bool) -> pd.DataFrame:
    """Columns id, step and value; the last horizon of each series is the one to score."""
    if name == "m4_hourly":
        files = [DATA / name / f"Hourly-{part}.csv" for part in ("train", "test")]
        parts = [
            pd.read_csv(file).melt("V1").dropna().rename(columns={"V1": "id"}) for file in files
        ]
    else:
        parts = [pd.read_csv(DATA / name / f"{part}.csv.gz") for part in ("train", "test")]
    table = pd.concat(parts[: 2 - validation], ignore_index=True)[["id", "value"]]
    return table.assign(step=table.groupby("id").cumcount())


def peer(kind: str, table: pd.DataFrame, horizon: int, season: int, seed: int) -> dict[str, float]:
    from neuralforecast import NeuralForecast, models

    table = table.set_axis(["unique_id", "y", "ds"], axis=1)
    train = table[table.groupby("unique_id").cumcount(ascending=False) >= horizon]
    options = {"enable_progress_bar": False, "logger": False, "random_seed": seed}
    model = getattr(models, kind)(horizon, 2 * horizon, start_padding_enabled=True, **options)
    forecaster = NeuralForecast([model], freq=1)
    forecaster.fit(train)
    both = forecaster.predict().merge(table)
    scale = train.groupby("unique_id")["y"].diff(season).abs().groupby(train["unique_id"]).mean()
    return {kind: ((both[kind] - both["y"]).abs() / both["unique_id"].map(scale)).mean()}


def ett(forecaster: "zoo.Forecaster", validation: bool, step: int) -> dict[str, float]:
    """The papers' split of 12, 4 and 4 months; MSE standardised by the first."""
    table = zoo.read_table(DATA / "ett/ETTh1.csv")[: 11_520 if validation else 14_400]
    names = list(table.columns[1:])
    table[names] = (table[names] - table[names][:8640].mean()) / table[names][:8640].std(ddof=0)
    forecaster.fit(table[:-2880], target=names)
    result = zoo.backtest(forecaster, table, folds=(2880 - 96) // step + 1, step=step, refit=False)
    return (result.table["rmse"] ** 2).to_dict()


def measure(name: str, args: argparse.Namespace) -> dict[str, float]:
    options = {"model": args.model, "point": "median", "seed": args.seed, "verbose": False}
    if name == "ett":
        return ett(zoo.Forecaster(96, **options), args.validation, args.ett_step)
    if name in PANELS:
        table = panel(name, args.validation)
        if args.peer:
            return peer(args.peer, table, *PANELS[name], args.seed)
        result = zoo.backtest(zoo.Forecaster(PANELS[name][0], **options), table, folds=1)
    else:
        file, target, horizon, folds = SINGLES[name]
        table = zoo.read_table(DATA / file)
        if args.validation:
            table = table.sort_values(table.select_dtypes("datetime").columns[0])[
                : -horizon * folds
            ]
        forecaster = zoo.Forecaster(horizon, **options)
        result = zoo.backtest(forecaster, table, folds, refit=False, target=target)
    return result.table["mase"].to_dict() | result.table.iloc[0].filter(like="coverage").to_dict()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["gift"], help="suites, or their tasks")
    parser.add_argument("--model", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("--peer", choices=["NHITS", "LSTM"])
    parser.add_argument("--ett-step", type=int, default=7, help="between origins; 1 takes them all")
    args = parser.parse_args()
    tasks = public_panels.index()
    suites = {str(suite): list(part.index) for suite, part in tasks.groupby("suite")}
    suites |= {"public_panels": list(tasks.index), "singles": list(SINGLES)}
    for suite in args.names:
        rows = []
        for name in suites.get(suite, [suite]):
            started = time.process_time()
            if name in tasks.index and not args.peer:
                rows.append(public_panels.measure(name, args.model, args.seed, args.validation))
            else:
                rows.append(measure(name, args))
            scores = " ".join(f"{key}={value:.4g}" for key, value in rows[-1].items())
            print(f"{name}: {scores} cpu_seconds={time.process_time() - started:.0f}", flush=True)
        relative = pd.DataFrame(rows).filter(like="relative")
        if len(rows) > 1 and relative.size:
            print(f"{suite}, geometric mean:", np.exp(np.log(relative).mean()).round(4).to_dict())


if __name__ == "__main__":
    main()

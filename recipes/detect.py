"""Raise alarms on the Numenta Anomaly Benchmark, and on a generated machine with known faults."""

import common
import numpy as np
import pandas as pd

import zoo
from zoo.evaluation import nab

ARTIME = 74.9  # the best score on the benchmark's scoreboard
UNITS = {"linear": 0, "best": zoo.Detector().units}  # "linear" is the detector without its network
QUICK_SERIES = ("realTraffic/speed_7578.csv", "realAdExchange/exchange-3_cpc_results.csv")
TRAINING_ROWS = 3000
FAULT_EVERY = 250
FAULT_ROWS = 40


def on_benchmark(run: common.Run) -> dict[str, float]:
    """The benchmark's protocol: learn from the start of a series, and score each later row from
    its past. One threshold serves all series."""
    series = zoo.datasets.nab()
    if run.args.quick:
        series = {name: series[name] for name in QUICK_SERIES}
    tables = [table for table, _ in series.values()]
    windows = [spans for _, spans in series.values()]
    scores = {"gaussian": [nab.windowed_gaussian(table["value"].to_numpy()) for table in tables]}
    for model, units in UNITS.items():
        scores[model] = []
        for table in tables:
            start = table.head(nab.probation(len(table)))
            detector = zoo.Detector(units=units, verbose=False)
            run.fit_task("benchmark", detector, start, target="value", time="timestamp")
            scores[model].append(detector.predict(table)["score"].to_numpy())

    totals = {}
    for model, found in scores.items():
        whole = nab.score(found, windows)
        totals[model] = whole.score
        # The detector's constants were chosen on the 1st, 3rd, 5th... series by name.
        tuned, unseen = (nab.score(found[i::2], windows[i::2], whole.threshold) for i in (0, 1))
        run.score(model, nab=whole.score, tuned_half=tuned.score, other_half=unseen.score)
        run.score(model, threshold=whole.threshold, found=whole.found, false=whole.false_alarms)
        if model in UNITS:
            alarms_only = nab.score(found, windows, np.nextafter(1, 2))
            run.score(model, nab_of_alarms=alarms_only.score)

    axes = run.plot("benchmark", 2, size=(9, 6))
    axes[0].plot(tables[-1]["value"], "k", linewidth=0.5)
    axes[0].set(title=list(series)[-1])
    axes[1].plot(scores["best"][-1], linewidth=0.5)
    axes[1].set(ylabel="score", xlabel="row", ylim=(0, 2))
    for first, last in windows[-1]:
        for each in axes:
            each.axvspan(first, last, color="tab:red", alpha=0.15)
    return totals


def on_machine(run: common.Run) -> zoo.Detector:
    """The share of faults that get an alarm while they last, and the false alarms without them."""
    rows = 2000 if run.args.quick else 50_000
    table = zoo.datasets.machine(TRAINING_ROWS + rows, 4, season=60, seed=100 + run.args.seed)
    past, healthy = table[:TRAINING_ROWS], table[TRAINING_ROWS:].reset_index(drop=True)
    starts = np.arange(FAULT_EVERY, rows, FAULT_EVERY)
    starts += np.random.default_rng(run.args.seed).integers(60, size=len(starts))
    kinds = np.resize(zoo.datasets.FAULTS, len(starts))
    faulty = healthy
    for kind, start in zip(kinds, starts, strict=True):
        faulty = zoo.datasets.with_fault(faulty, kind, "sensor_1", start)

    for model, units in UNITS.items():
        detector = run.fit_task("machine", zoo.Detector(units=units), past)
        alarms = detector.predict(faulty)["alarm"].to_numpy()
        found = pd.Series([alarms[start : start + FAULT_ROWS].any() for start in starts])
        run.score(model, **found.groupby(kinds, sort=False).mean())
        run.score(model, clean_alarm_rate=detector.predict(healthy)["alarm"].mean())
    return detector


def main(run: common.Run) -> None:
    totals = on_benchmark(run)
    run.finish(
        on_machine(run),
        f"On the benchmark the detector scores {totals['best']:.1f}, and {totals['linear']:.1f} "
        f"without its network. A windowed Gaussian scores {totals['gaussian']:.1f}; ARTime's "
        f"published score is {ARTIME}.",
    )


if __name__ == "__main__":
    common.launch(main, __doc__)

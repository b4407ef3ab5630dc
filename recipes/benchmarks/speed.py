"""Training and prediction speed on a CPU: zoo against stock Keras, PyTorch and ONNX Runtime.

Needs the `benchmark` extra and an otherwise idle machine. Writes speed.csv and speed.png.
"""

import argparse
import itertools
import sys
from pathlib import Path

import contestants
import joblib
import keras
import numpy as np
import pandas as pd
import torch
from contestants import CELLS, Case, Job
from matplotlib.figure import Figure
from timing import race

import zoo

SHAPES: list[tuple] = [
    (32, 60, 1, 50, 4),
    (128, 28, 28, 128, 1),
    (32, 50, 1, 20, 2),
    (64, 336, 8, 128, 2),
    (4, 10, 1, 64, 1),
    (37, 75, 13, 99, 2),
    (512, 20, 16, 32, 1),
    (32, 35, 256, 512, 1),
    (64, 80, 64, 64, 2, True),
]
QUICK_SHAPES = [SHAPES[index] for index in (0, 1, 2, 5, 8)]
LARGE_BATCH = 512


def training(case: Case, rounds: int, peers: list[str]) -> dict[str, np.ndarray]:
    """Milliseconds a step. Keras is timed inside its epoch, which leaves out its set-up."""
    steps = int(np.clip(4e9 / case.flops, 2, 48))
    jobs = {"zoo": contestants.keras_fit(contestants.zoo_model(case), case, steps)}
    for name, model in contestants.torch_models(case).items() if "torch" in peers else ():
        jobs[name] = contestants.torch_fit(model, case, steps)
    clocks = {}
    settings: dict[str, dict] = {
        "keras": {},
        "keras best/graph": {"steps_per_execution": steps},
        "keras best/xla": {"steps_per_execution": steps, "jit_compile": True},
    }
    for name, options in settings.items() if "keras" in peers else ():
        clocks[name] = contestants.EpochClock()
        stock = contestants.keras_model(case)
        jobs[name] = contestants.keras_fit(stock, case, steps, [clocks[name]], **options)
    times = race(jobs, rounds) | {name: np.array(clock.times[1:]) for name, clock in clocks.items()}
    return {name: values / steps for name, values in times.items()}


def prediction(case: Case, rounds: int, peers: list[str]) -> dict[str, np.ndarray]:
    x, model = case.data(LARGE_BATCH)[0], contestants.zoo_model(case)
    jobs: dict[str, Job] = {
        "zoo": lambda: model.predict_on_batch(x),
        "zoo predict": lambda: model.predict(x, verbose=0),
    }
    for name, peer in contestants.torch_models(case).items() if "torch" in peers else ():
        jobs[name] = contestants.torch_predict(peer, x)
        jobs[name.replace("torch", "onnxruntime")] = contestants.onnx_predict(peer, x)
    return race(
        jobs, rounds, repeat=int(np.clip(3e9 * case.batch / LARGE_BATCH / case.flops, 1, 20))
    )


def small_jobs(rounds: int) -> None:
    case = Case("LSTM", *SHAPES[0])
    x = case.data(4)[0]
    jobs: dict[str, Job] = {}
    for name, model in (
        ("zoo", contestants.zoo_model(case)),
        ("keras", contestants.keras_model(case)),
    ):
        jobs[f"{name}: predict_on_batch, one window"] = lambda m=model: m.predict_on_batch(x[:1])  # type: ignore[misc]
        jobs[f"{name}: predict, four rows"] = lambda m=model: m.predict(x, verbose=0)  # type: ignore[misc]
    times = race(jobs, rounds, repeat=5)
    stream = zoo.Stream(zoo.models.stacked_lstm((None, 1)))
    state = stream.initial_state(1)
    peer = contestants.TorchModel(case).eval()
    row = torch.zeros(1, 1, 1)
    hidden = (torch.zeros(4, 1, 50),) * 2
    jobs = {
        "zoo: stream step": lambda: stream.step(x[0, :1], state),
        "torch: stream step": lambda: peer.head(peer.rnn(row, hidden)[0]),
    }
    with torch.inference_mode():
        times |= race(jobs, rounds, repeat=1000)
    jobs = {
        f"{cell}: two steps at 336": contestants.keras_fit(contestants.zoo_model(long), long, 2)
        for cell in ("qrnn", "LSTM")
        for long in [Case(cell, *SHAPES[3])]
    }
    square = np.ones((2048, 2048), "float32")
    for name, values in (times | race(jobs, rounds)).items():
        print(f"{name}: {np.median(values):.3f} ms")
    best = race({"peak": lambda: square @ square}, rounds)["peak"].min()
    print(f"NumPy matrix product: {2 * 2048**3 / best / 1e6:.0f} GFLOP/s")


def report(table: pd.DataFrame, out: Path) -> None:
    table["who"] = table["who"].str.split("/").str[0]  # each peer at its own best
    keys = ["job", "cell", "shape"]
    medians = table.pivot_table("median", keys, "who", aggfunc="min", sort=False)
    peers = medians.drop(columns=["zoo", "zoo predict"], errors="ignore")
    ratios = peers.assign(fastest=peers.min(axis=1)).div(medians["zoo"], axis=0)
    print(medians.assign(ratio=ratios["fastest"]).round(2).to_string())
    groups = np.log(ratios).groupby(["job", "cell"], sort=False)
    print("Geometric mean of peer / zoo:", np.exp(groups.mean()).round(2).to_string(), sep="\n")
    print(f"Spread (range / median), typical: {table['spread'].median():.0%}")
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    jobs = ratios["fastest"].groupby("job", sort=False)
    for axes, (job, values) in zip(
        figure.subplots(1, len(jobs), sharey=True, squeeze=False)[0], jobs, strict=True
    ):
        values.droplevel("job").unstack("cell", sort=False).plot.barh(ax=axes, width=0.8)
        axes.axvline(1, color="black", linewidth=1)
        axes.set(
            title=f"{job}: fastest peer's time / zoo's", ylabel="batch,steps,features,units,layers"
        )
    figure.savefig(out / "speed.png", dpi=90)


def report_change(table: pd.DataFrame, earlier: pd.DataFrame) -> None:
    keys = ["job", "cell", "shape"]
    now, before = (one[one["who"] == "zoo"].set_index(keys)["median"] for one in (table, earlier))
    both = pd.DataFrame({"earlier": before, "now": now}).dropna()
    print(both.assign(gain=both["earlier"] / both["now"]).round(2).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/speed"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cells", nargs="+", choices=CELLS, default=list(CELLS))
    parser.add_argument("--jobs", nargs="+", default=["fit", "predict", "small"])
    parser.add_argument("--no-keras", action="store_true", help="leave out the slowest peer")
    parser.add_argument("--no-torch", action="store_true", help="and PyTorch and ONNX Runtime")
    parser.add_argument("--quick", action="store_true", help="fit on five shapes, without Keras")
    parser.add_argument("--against", type=Path, help="an earlier run's speed.csv, to compare with")
    args = parser.parse_args()
    if args.quick:
        args.jobs = ["fit"]
    left_out = {"keras": args.no_keras or args.quick, "torch": args.no_torch}
    peers = [name for name, absent in left_out.items() if not absent]
    shapes = QUICK_SHAPES if args.quick else SHAPES
    args.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(joblib.cpu_count())
    torch.set_flush_denormal(True)  # as TensorFlow does
    rows = []
    grid = [job for job in args.jobs if job != "small"]
    for job, cell, shape in itertools.product(grid, args.cells, shapes):
        case = Case(cell, *shape)
        times = (training if job == "fit" else prediction)(case, args.rounds, peers)
        for who, values in times.items():
            median = np.median(values)
            rows.append((job, cell, case.shape, who, median, np.ptp(values) / median))
        print(job, cell, case.shape, file=sys.stderr)
        keras.backend.clear_session()
    if rows:
        table = pd.DataFrame(rows, columns=["job", "cell", "shape", "who", "median", "spread"])
        table.round(3).to_csv(args.out / "speed.csv", index=False)
        if args.against:
            report_change(table, pd.read_csv(args.against))
        if table["who"].str.match("keras|torch").any():
            report(table, args.out)
    if "small" in args.jobs:
        small_jobs(args.rounds)


if __name__ == "__main__":
    main()

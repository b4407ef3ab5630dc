"""Time every interface on a small input and on one ten times larger, beside its nearest peer.

Each job has a process of its own. zoo goes first, so that the peak memory is its own. Name jobs to
run only those. MiniRocket is the Classifier's peer if aeon is installed.
"""

import functools
import importlib.util
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import workloads as work

import zoo

Cases = dict[str, tuple[Callable[[int], Any], Callable[[int], Any] | None]]  # zoo's and the peer's
SIZES = (1, 10)
JOBS: dict[str, Callable[[], Cases]] = {}
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)


def job(function: Callable[[], Cases]) -> None:
    JOBS[function.__name__] = function


def warmed(*calls: Callable[[int], Any]) -> Any:
    """Tracing is paid once in a program's life, so it is left out of calls that are repeated."""
    for call in calls:
        call(1)
    return calls


@job
def builder() -> Cases:
    ours = zoo.models.bidirectional((45, 7), 3, cell="gru", units=40, num_layers=2)
    stock, x = zoo.convert(ours, to="keras"), work.series(10_000, 45, 7)[0]

    def fit(how: Any, size: int, **options: Any) -> None:
        how(x[: 1000 * size], x[: 1000 * size, 0, :3], batch_size=50, verbose=0, **options)

    def checkpointed(size: int) -> None:
        fit(functools.partial(zoo.fit, ours), size, checkpoint=tempfile.mkdtemp(dir=folder))

    for model in (ours, stock):
        model.compile("adam", "mse")
    fits = warmed(*(functools.partial(fit, model.fit) for model in (ours, stock)))
    return {
        "fit, 1,000 rows": fits,
        "zoo.fit with a checkpoint": (checkpointed, fits[1]),
        "predict": warmed(
            *(lambda n, m=m: m.predict(x[: 1000 * n], verbose=0) for m in (ours, stock))
        ),
    }


@job
def seq2seq() -> Cases:
    import keras
    import tensorflow as tf

    zoo.models.builders.CELLS["stock"] = keras.layers.GRU
    build = functools.partial(zoo.models.encoder_decoder, (None,), 300, vocab_size=300, units=80)
    ours, stock, x = (
        build(),
        build(cell="stock"),
        np.random.default_rng(0).integers(3, 300, (5000, 17)),
    )
    for model in (ours, stock):
        model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    endless = build()
    endless.get_layer("decoder").bias.assign(-1e3 * (np.arange(300) == 2))
    decoders = {size: zoo.Decoder(endless, 15 * size) for size in SIZES}
    whole = tf.function(stock, input_signature=[[tf.TensorSpec((8, None), tf.int32)] * 2])

    def reread(size: int) -> None:
        """As the usual Keras examples do, run the model on everything written so far."""
        made = np.ones((8, 1), "int32")
        for _ in range(15 * size):
            made = np.c_[made, np.argmax(whole([x[:8].astype("int32"), made])[:, -1], 1)].astype(
                "int32"
            )

    decoders[10].decode(x[:8])
    fits = (
        lambda n, m=m: m.fit([x[: 500 * n]] * 2, x[: 500 * n], 50, verbose=0) for m in (ours, stock)
    )
    return {
        "fit, 500 pairs": warmed(*fits),
        "Decoder, 15 tokens": warmed(lambda size: decoders[size].decode(x[:8]), reread),
    }


@job
def serving() -> Cases:
    import tensorflow as tf

    model, x = zoo.models.gru((45, 7), units=72), work.series(1000, 45, 7)[0]
    stream = zoo.Stream(model, carry=True)
    stateful = zoo.convert(zoo.models.gru((1, 7), units=72, stateful_batch=1), to="keras")
    step, stock = tf.function(stateful), zoo.convert(model, to="keras")

    def steps(size: int) -> None:
        state = stream.initial_state()
        for _ in range(500 * size):
            state = stream.step(x[:1, 0], state)[1]

    stock.export(folder / "stock", verbose=False)
    served = tf.saved_model.load(folder / "stock")
    cases = {
        "Stream, 500 steps": warmed(steps, lambda n: [step(x[:1, :1]) for _ in range(500 * n)])
    }
    for format in ("saved_model", "onnx", "litert"):
        path = zoo.export(model, folder / format, format, batch_size=100)
        run = importlib.import_module(f"zoo.serving.{format}").load(path)
        cases[f"{format}, 100 rows"] = warmed(
            functools.partial(lambda run, size: [run({"x": x[:100]}) for _ in range(size)], run),
            lambda size: [served.serve(x[:100]) for _ in range(size)],
        )
    return cases


@job
def tables() -> Cases:
    paths = {size: folder / f"{size}.csv" for size in SIZES}
    for size, path in paths.items():
        work.panel(40 * size, 800).to_csv(path, index=False)
    return {
        "read_table, 1 MB": warmed(
            lambda size: zoo.read_table(paths[size]),
            lambda size: pd.read_csv(paths[size], parse_dates=["day"]),
        )
    }


def fit_and_predict(name: str, data: Any, *makers: Any) -> Cases:
    """For zoo's task and for its peer, if there is one. `data(size)` gives fit's arguments."""
    fitted, inputs = {}, {size: data(size) for size in SIZES}

    def fit(make: Any, size: int) -> None:
        fitted[make] = make().fit(*inputs[size])
        fitted[make].predict(inputs[1][0])

    def predict(make: Any, size: int) -> None:
        fitted[make].predict(inputs[size][0])

    return {
        label: (*(functools.partial(step, make) for make in makers), None)[:2]  # type: ignore[misc]
        for label, step in ((f"fit, {name}", fit), ("predict", predict))
    }


@job
def forecaster() -> Cases:
    ours = functools.partial(zoo.Forecaster, 9, verbose=False)
    return fit_and_predict("30 series", lambda size: [work.panel(30 * size, 170)], ours)


@job
def series_classifier() -> Cases:
    makers: list = [functools.partial(zoo.Classifier, verbose=False)]
    if importlib.util.find_spec("aeon"):
        makers.append(work.minirocket)
        work.minirocket().fit(*work.series(20, 130, 3))  # compiles it
    return fit_and_predict("300 series", lambda size: work.series(300 * size, 130, 3), *makers)


@job
def text_classifier() -> Cases:
    from zoo.tasks.classifying.evaluation import baselines

    makers = functools.partial(zoo.Classifier, verbose=False), lambda: baselines()["logistic"]
    return fit_and_predict("3,000 texts", lambda size: work.texts(3000 * size), *makers)


@job
def translator() -> Cases:
    ours = functools.partial(zoo.Translator, budget=0.2, verbose=False)
    return fit_and_predict("300 pairs", lambda size: work.pairs(300 * size), ours)


def timed(call: Callable[[int], Any], size: int) -> float:
    began = time.perf_counter()
    call(size)
    return time.perf_counter() - began


def measure(name: str) -> None:
    cases = JOBS[name]()
    ours = {label: [timed(call, size) for size in SIZES] for label, (call, _) in cases.items()}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    for label, (_, peer) in cases.items():
        theirs = [timed(peer, size) for size in SIZES] if peer else []
        seconds = " | ".join(
            ", ".join(f"{t:.3g}" for t in times) for times in (ours[label], theirs)
        )
        print(f"{name}: {label} | {seconds} | {peak} MB", flush=True)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        zoo.quiet.import_tensorflow()
        measure(sys.argv[1])
    else:
        print("job | zoo's seconds: small, ten times | the peer's | peak")
        for name in sys.argv[1:] or JOBS:
            subprocess.run([sys.executable, __file__, name], check=True)

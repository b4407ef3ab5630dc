"""Training speed beyond the standard grid: options, a user's cell, inputs, scans and threads.

Needs the `benchmark` extra and an otherwise idle machine. Times are milliseconds a training step.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import contestants
import joblib
import keras
import tensorflow as tf
import torch
from contestants import Case, Job
from keras import ops
from timing import race, report

import zoo
from zoo._types import Tensor

TUTORIAL = Case("LSTM", 40, 70, 5, 56, 2)
OPTIONS: dict[str, Callable[..., keras.Layer]] = {
    "LSTM": keras.layers.LSTM,
    "LSTM, relu": functools.partial(keras.layers.LSTM, activation="relu"),
    "LSTM, recurrent_dropout": functools.partial(keras.layers.LSTM, recurrent_dropout=0.2),
    "LSTM, hard_sigmoid": functools.partial(keras.layers.LSTM, recurrent_activation="hard_sigmoid"),
    "GRU, reset_after=False": functools.partial(keras.layers.GRU, reset_after=False),
}
LONG_SHAPES = [(32, 784, 1, 64, 2), (32, 784, 1, 128, 1), (32, 784, 16, 128, 3)]
THREAD_SHAPES = [(1, 200, 8, 64, 1), (3, 200, 8, 256, 1), (8, 50, 8, 32, 1), (64, 100, 8, 128, 2)]
COLD_START = """
import time, numpy as np, tensorflow as tf, zoo.layers
for layer in (zoo.layers.LSTM(8), zoo.layers.GRU(8), zoo.layers.SLSTMBlock(32)):
    started = time.perf_counter()
    with tf.GradientTape() as tape:
        y = layer(np.ones((2, 3, 32), "float32"))
    tape.gradient(y, layer.trainable_weights)
    print(f"  first pass of {type(layer).__name__}: {time.perf_counter() - started:.2f} s")
"""


@keras.saving.register_keras_serializable("benchmarks")
class MGUCell(keras.Layer):
    """The manual's cell: a minimal gated unit, whose second product waits for its first."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = self.state_size = self.output_size = units

    def build(self, input_shape: tuple) -> None:
        shape = (2, input_shape[-1] + self.units, self.units)
        self.kernel = self.add_weight(shape=shape, name="kernel")
        self.bias = self.add_weight(shape=(2, self.units), initializer="zeros", name="bias")

    def call(self, x: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        def drive(index: int, h: Tensor) -> Tensor:
            return ops.matmul(ops.concatenate([x, h], -1), self.kernel[index]) + self.bias[index]

        gate = ops.sigmoid(drive(0, states[0]))
        h = (1 - gate) * states[0] + gate * ops.tanh(drive(1, gate * states[0]))
        return h, [h]


class TorchMGUStep(torch.nn.Module):
    def __init__(self, units: int) -> None:
        super().__init__()
        self.gate = torch.nn.Linear(units, units, bias=False)
        self.candidate = torch.nn.Linear(units, units, bias=False)

    def forward(self, drive: torch.Tensor, h: torch.Tensor) -> torch.Tensor:
        to_gate, to_candidate = drive.chunk(2, 1)
        gate = torch.sigmoid(to_gate + self.gate(h))
        return torch.lerp(h, torch.tanh(to_candidate + self.candidate(gate * h)), gate)


class TorchMGU(torch.nn.Module):
    """The same cell at its best: the input's products are taken out of the loop."""

    def __init__(self, features: int, units: int) -> None:
        super().__init__()
        self.units = units
        self.drive = torch.nn.Linear(features, 2 * units)
        self.step = TorchMGUStep(units)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        h = x.new_zeros((x.shape[0], self.units))
        outputs = []
        for drive in self.drive(x).unbind(1):
            h = self.step(drive, h)
            outputs.append(h)
        return torch.stack(outputs, 1)


def scan(decay: torch.Tensor, drive: torch.Tensor) -> torch.Tensor:
    """h = decay h' + drive for every step, by pairing steps: linear work and logarithmic depth."""
    steps = drive.shape[1]
    if steps == 1:
        return drive
    if steps % 2:
        h = scan(decay[:, :-1], drive[:, :-1])
        return torch.cat([h, decay[:, -1:] * h[:, -1:] + drive[:, -1:]], 1)
    even_decay, odd_decay = decay.unflatten(1, (-1, 2)).unbind(2)
    even_drive, odd_drive = drive.unflatten(1, (-1, 2)).unbind(2)
    odd = scan(odd_decay * even_decay, odd_decay * even_drive + odd_drive)
    before = torch.nn.functional.pad(odd[:, :-1], (0, 0, 1, 0))
    return torch.stack([even_decay * before + even_drive, odd], 2).flatten(1, 2)


class TorchBlock(torch.nn.Module):
    """zoo's MinGRUBlock or LRUBlock on a parallel scan. The top one reads out one step only."""

    def __init__(self, cell: str, features: int, units: int, top: bool) -> None:
        super().__init__()
        self.cell = cell
        self.top = top
        same = features == units
        self.norm = torch.nn.LayerNorm(units) if same else torch.nn.Identity()
        self.shortcut = torch.nn.Identity() if same else torch.nn.Linear(features, units)
        self.drive = torch.nn.Linear(features, 2 * units if cell == "min_gru" else units)
        self.readout = torch.nn.Linear(units, units)
        if cell == "lru":
            self.logs = torch.nn.Parameter(-3 * torch.rand(2, units // 2))
            self.direct = torch.nn.Identity() if same else torch.nn.Linear(features, units)
            self.gated = torch.nn.Linear(units, 2 * units)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        normed = self.norm(x)
        drive = self.drive(normed)
        shown = slice(-1 if self.top else 0, None)
        if self.cell == "min_gru":
            update, candidate = drive.chunk(2, -1)
            update = torch.sigmoid(update)
            y = self.readout(scan(1 - update, update * candidate)[:, shown])
        else:
            decay = torch.exp(torch.complex(-self.logs[0].exp(), self.logs[1].exp()))
            drive = torch.view_as_complex(drive.unflatten(-1, (-1, 2)))
            h = torch.view_as_real(scan(decay.expand(1, x.shape[1], -1), drive)[:, shown])
            y = self.readout(h.flatten(2)) + self.direct(normed[:, shown])
            y = torch.nn.functional.glu(self.gated(torch.nn.functional.gelu(y)))
        return y + self.shortcut(x[:, shown])


class TorchStack(torch.nn.Module):
    def __init__(self, layers: list[torch.nn.Module], units: int) -> None:
        super().__init__()
        self.layers = torch.nn.Sequential(*layers)
        self.head = torch.nn.Linear(units, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.layers(x)[:, -1])


def input_widths(case: Case) -> list[int]:
    return [case.features] + [case.units] * (case.layers - 1)


def sequential(make_layer: Callable[..., keras.Layer], case: Case) -> keras.Sequential:
    last = case.layers - 1
    layers = [make_layer(case.units, return_sequences=i < last) for i in range(case.layers)]
    inputs = keras.Input((case.steps, case.features))
    return keras.Sequential([inputs, *layers, keras.layers.Dense(1)])


class Benchmarks:
    def __init__(self, args: argparse.Namespace) -> None:
        self.quick = args.quick
        self.rounds = args.rounds
        self.clock = time.process_time if args.cpu_time else time.perf_counter

    def compare(self, title: str, jobs: dict[str, Job], steps: int) -> None:
        """Ratios are to the first job."""
        times = race(jobs, self.rounds, clock=self.clock)
        report(title, {name: values / steps for name, values in times.items()}, next(iter(jobs)))

    def options(self) -> None:
        steps = 40
        for title, make_layer in OPTIONS.items():
            stock = sequential(make_layer, TUTORIAL)
            models = {"zoo": zoo.convert(stock), "keras": stock}
            if not self.quick:
                models["zoo, Functional"] = zoo.convert(
                    keras.Model(stock.inputs[0], stock.outputs[0])
                )
            jobs = {n: contestants.keras_fit(model, TUTORIAL, steps) for n, model in models.items()}
            self.compare(title, jobs, steps)

    def own(self) -> None:
        def around(kind: type) -> keras.Sequential:
            return sequential(lambda units, **options: kind(MGUCell(units), **options), TUTORIAL)

        def in_torch() -> TorchStack:
            layers: list = [TorchMGU(width, TUTORIAL.units) for width in input_widths(TUTORIAL)]
            return TorchStack(layers, TUTORIAL.units)

        steps = 40
        models = {"zoo": zoo.convert(around(zoo.layers.RNN)), "keras": around(keras.layers.RNN)}
        jobs = {n: contestants.keras_fit(model, TUTORIAL, steps) for n, model in models.items()}
        peers: dict = {"torch": in_torch(), "TorchScript": torch.jit.script(in_torch())}
        if not self.quick:  # unrolling all the steps takes minutes to compile
            peers["torch.compile"] = torch.compile(in_torch())
        jobs |= {n: contestants.torch_fit(peer, TUTORIAL, steps) for n, peer in peers.items()}
        self.compare("The manual's cell", jobs, steps)

    def inputs(self) -> None:
        steps = 100
        x, y = TUTORIAL.data(TUTORIAL.batch * steps)
        model = contestants.zoo_model(TUTORIAL)
        model.compile("adam", "mse")
        fit = functools.partial(model.fit, verbose=0)
        dataset = tf.data.Dataset.from_tensor_slices((x, y)).batch(TUTORIAL.batch)
        watcher = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: None)
        jobs: dict[str, Job] = {
            "arrays": lambda: fit(x, y, batch_size=TUTORIAL.batch),
            "tf.data": lambda: fit(dataset),
            "batch callback": lambda: fit(x, y, batch_size=TUTORIAL.batch, callbacks=[watcher]),
        }
        self.compare("Inputs", jobs, steps)

    def scans(self) -> None:
        steps = 3
        for shape in LONG_SHAPES[:2] if self.quick else LONG_SHAPES:
            lstm = Case("LSTM", *shape)
            lstm_job = contestants.keras_fit(contestants.zoo_model(lstm), lstm, steps)
            for cell in ("min_gru", "lru"):
                case = Case(cell, *shape)
                blocks: list = [
                    TorchBlock(cell, width, case.units, top=index == case.layers - 1)
                    for index, width in enumerate(input_widths(case))
                ]
                jobs = {
                    "zoo": contestants.keras_fit(contestants.zoo_model(case), case, steps),
                    "zoo's LSTM": lstm_job,
                    "torch scan": contestants.torch_fit(
                        TorchStack(blocks, case.units), case, steps
                    ),
                }
                self.compare(f"{cell} at {case.shape}", jobs, steps)

    def threads(self) -> None:
        """A layer reads the variable when it is traced; TensorFlow's own pool stays as it is."""
        steps = 20
        counts = [count for count in (1, 2, 4, 8, 16, 32) if count <= joblib.cpu_count()]
        for shape in THREAD_SHAPES[:3] if self.quick else THREAD_SHAPES:
            case = Case("LSTM", *shape)
            jobs = {}
            for count in counts:
                os.environ["TF_NUM_INTRAOP_THREADS"] = str(count)
                job = contestants.keras_fit(contestants.zoo_model(case), case, steps)
                job()
                jobs[f"{count} threads"] = job
            del os.environ["TF_NUM_INTRAOP_THREADS"]
            self.compare(case.shape, jobs, steps)

    def compiling(self) -> None:
        """The first layer of a cold cache also pays for the runtime, which all cells share."""
        with tempfile.TemporaryDirectory() as cache:
            for state in ("cold", "warm"):
                print(f"From a {state} cache:", flush=True)
                environment = os.environ | {"NUMBA_CACHE_DIR": cache}
                subprocess.run([sys.executable, "-c", COLD_START], env=environment, check=True)


def main() -> None:
    jobs = ["options", "own", "inputs", "scans", "threads", "compiling"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="fewer shapes, and no torch.compile")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    args = parser.parse_args()
    torch.set_num_threads(1 if args.cpu_time else joblib.cpu_count())
    torch.set_flush_denormal(True)  # as TensorFlow does
    for job in args.jobs:
        getattr(Benchmarks(args), job)()


if __name__ == "__main__":
    main()

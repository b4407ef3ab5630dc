"""The same network in zoo, stock Keras, PyTorch and ONNX Runtime, each set up to do its best."""

import dataclasses
import io
import time
import warnings
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import onnxruntime
import torch

import zoo

Job = Callable[[], object]
CELLS = {"SimpleRNN": "simple_rnn", "LSTM": "stacked_lstm", "GRU": "gru", "BiLSTM": "bidirectional"}


@dataclasses.dataclass(frozen=True)
class Case:
    cell: str
    batch: int
    steps: int
    features: int
    units: int
    layers: int
    padded: bool = False

    @property
    def shape(self) -> str:
        sizes = (self.batch, self.steps, self.features, self.units, self.layers)
        return ",".join(map(str, sizes)) + (" padded" if self.padded else "")

    @property
    def flops(self) -> float:
        """Of the matrix products in one forward pass over the real steps of a batch."""
        ways = 2 if self.cell == "BiLSTM" else 1
        gates = {"SimpleRNN": 1, "GRU": 3}.get(self.cell, 4)
        depth = self.features + self.units + (self.layers - 1) * (ways + 1) * self.units
        return 2.0 * self.lengths(self.batch).sum() * ways * gates * self.units * depth

    def lengths(self, rows: int) -> np.ndarray:
        shortest = self.steps // 10 if self.padded else self.steps
        batch = np.linspace(shortest, self.steps, self.batch).round().astype(int)
        return np.resize(np.random.default_rng(0).permutation(batch), rows)

    def data(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(0)
        x = rng.standard_normal((rows, self.steps, self.features), dtype="float32")
        x[np.arange(self.steps) >= self.lengths(rows)[:, None]] = 0
        return x, rng.standard_normal((rows, 1), dtype="float32")


def zoo_model(case: Case) -> keras.Model:
    return zoo.models.build(
        CELLS.get(case.cell, case.cell),
        (case.steps, case.features),
        units=case.units,
        num_layers=case.layers,
        dropout=0.0,
        mask_value=0.0 if case.padded else None,
    )


def keras_model(case: Case) -> keras.Model:
    """Stock layers. They are handed the mask explicitly, or they would drop it."""
    x = inputs = keras.Input((case.steps, case.features))
    mask = keras.ops.any(keras.ops.not_equal(x, 0), axis=-1) if case.padded else None
    for index in range(case.layers):
        kind = getattr(keras.layers, case.cell.removeprefix("Bi"))
        layer = kind(case.units, return_sequences=index < case.layers - 1)
        x = (keras.layers.Bidirectional(layer) if case.cell == "BiLSTM" else layer)(x, mask=mask)
    return keras.Model(inputs, keras.layers.Dense(1)(x))


class TorchModel(torch.nn.Module):
    def __init__(self, case: Case, packed: bool = False) -> None:
        super().__init__()
        kind = {"SimpleRNN": torch.nn.RNN, "GRU": torch.nn.GRU}.get(case.cell, torch.nn.LSTM)
        self.ways = 2 if case.cell == "BiLSTM" else 1
        self.packed = packed
        self.padded = case.padded
        self.rnn = kind(
            case.features, case.units, case.layers, batch_first=True, bidirectional=self.ways == 2
        )
        self.head = torch.nn.Linear(self.ways * case.units, 1)

    def forward(self, x: Any) -> torch.Tensor:
        lengths: Any = x.ne(0).any(-1).sum(-1) if self.padded else None
        if self.packed:
            x = torch.nn.utils.rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False)
        outputs, state = self.rnn(x)
        if lengths is not None and not self.packed:
            return self.head(outputs[torch.arange(x.shape[0]), lengths - 1])
        h = state[0] if isinstance(state, tuple) else state
        return self.head(torch.cat([h[-way - 1] for way in range(self.ways)], -1))


def torch_models(case: Case) -> dict[str, TorchModel]:
    """With padding: packed, and also run in full where that gives the same answer."""
    models = {"torch/packed": TorchModel(case, packed=True)} if case.padded else {}
    if not (case.padded and case.cell == "BiLSTM"):
        models["torch"] = TorchModel(case)
    return models


class EpochClock(keras.callbacks.Callback):
    """Milliseconds inside each epoch."""

    def __init__(self) -> None:
        super().__init__()
        self.times: list[float] = []

    def on_epoch_begin(self, epoch: int, logs: dict | None = None) -> None:
        self.started = time.perf_counter()

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        self.times.append((time.perf_counter() - self.started) * 1e3)


def keras_fit(
    model: keras.Model, case: Case, steps: int, callbacks: list | None = None, **options: Any
) -> Job:
    x, y = case.data(case.batch * steps)
    model.compile("adam", "mse", **options)
    return lambda: model.fit(x, y, batch_size=case.batch, verbose=0, callbacks=callbacks)


def torch_fit(model: torch.nn.Module, case: Case, steps: int) -> Job:
    x, y = (torch.from_numpy(array) for array in case.data(case.batch * steps))
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def epoch() -> None:
        for inputs, targets in zip(x.split(case.batch), y.split(case.batch), strict=True):
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(model(inputs), targets).backward()
            optimizer.step()

    return epoch


def torch_predict(model: TorchModel, x: np.ndarray) -> Job:
    return torch.inference_mode()(lambda: model.eval()(torch.from_numpy(x)).numpy())


def onnx_predict(model: TorchModel, x: np.ndarray) -> Job:
    """PyTorch's export, which uses ONNX's fused LSTM, GRU and RNN operators."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (torch.from_numpy(x),), file, input_names=["x"], dynamo=False)  # type: ignore[arg-type]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(file.getvalue(), options)
    return lambda: session.run(None, {"x": x})

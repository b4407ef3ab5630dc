"""Builders of recurrent networks and their baselines."""

import importlib
from typing import Any

from .builders import (
    attention_rnn,
    bidirectional,
    dense,
    gru,
    jordan,
    lru,
    min_gru,
    naive,
    qrnn,
    register_cell,
    simple_rnn,
    slstm,
    stacked_lstm,
)
from .memory import long_memory
from .network import Network
from .registry import build, entry, list_models, register
from .seq2seq import encoder_decoder, one_to_many, teacher_forced
from .stack import stack

__all__ = [
    "Network",
    "attention_rnn",
    "bidirectional",
    "build",
    "dense",
    "encoder_decoder",
    "entry",
    "gru",
    "jordan",
    "list_models",
    "long_memory",
    "lru",
    "min_gru",
    "naive",
    "one_to_many",
    "qrnn",
    "register",
    "register_cell",
    "simple_rnn",
    "slstm",
    "stack",
    "stacked_lstm",
    "teacher_forced",
]
importlib.import_module(f"{__name__}.contrib")  # last, as its files use the names above


def __getattr__(name: str) -> Any:
    if name in list_models():
        return entry(name).builder
    raise AttributeError(f"module 'zoo.models' has no attribute {name!r}")

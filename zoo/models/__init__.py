"""Builders of recurrent networks and their baselines."""

from .builders import (
    attention_rnn,
    bidirectional,
    dense,
    gru,
    jordan,
    naive,
    qrnn,
    simple_rnn,
    stacked_lstm,
)
from .network import Network
from .registry import build, entry, list_models, register
from .stack import stack

__all__ = [
    "Network",
    "attention_rnn",
    "bidirectional",
    "build",
    "dense",
    "entry",
    "gru",
    "jordan",
    "list_models",
    "naive",
    "qrnn",
    "register",
    "simple_rnn",
    "stack",
    "stacked_lstm",
]

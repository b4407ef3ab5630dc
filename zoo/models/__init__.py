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
    "naive",
    "one_to_many",
    "qrnn",
    "register",
    "simple_rnn",
    "stack",
    "stacked_lstm",
    "teacher_forced",
]

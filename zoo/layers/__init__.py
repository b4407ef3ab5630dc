"""Recurrent layers. Importing this registers them with Keras as `zoo>LSTM` and so on."""

from typing import Any

from .attention import AttentionPooling
from .baseline import LastValue
from .bidirectional import Bidirectional
from .convolution import Convolution, Pooling
from .custom import CellLayer
from .decoder import AttentionDecoder
from .interpolation import Interpolation
from .jordan import Jordan
from .log_mel import LogMel
from .masks import Masking, TimeDistributed
from .qrnn import QRNN
from .recurrent import GRU, LSTM, Path, Recurrent, SimpleRNN, paths

__all__ = [
    "GRU",
    "LSTM",
    "QRNN",
    "AttentionDecoder",
    "AttentionPooling",
    "Bidirectional",
    "CellLayer",
    "Convolution",
    "Interpolation",
    "Jordan",
    "LastValue",
    "LogMel",
    "Masking",
    "Path",
    "Pooling",
    "Recurrent",
    "SimpleRNN",
    "TimeDistributed",
    "paths",
]


def __getattr__(name: str) -> Any:
    if name == "step_function":  # needs TensorFlow, which the other backends do without
        from .probes import step_function

        return step_function
    raise AttributeError(f"module 'zoo.layers' has no attribute {name!r}")

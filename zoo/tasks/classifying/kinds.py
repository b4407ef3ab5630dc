"""What differs between series and texts, gathered for the code that serves both."""

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol

import keras
import numpy as np

from zoo._types import Array, Arrays

from .ensemble import Member, Reader, Rows
from .folds import Folds
from .series.ends import SeriesEnds
from .series.parsing import as_series
from .series.reader import SeriesReader
from .series.ridges import Ridges, fit_ridges
from .targets import Targets
from .texts.ends import TextEnds
from .texts.reader import TextReader, as_texts
from .texts.terms import TermModels, fit_term_models


class Ends(Protocol):
    """The layers before and after a network's recurrent ones, and the training that suits them."""

    units: int  # of the GRU, in each direction
    passes: int  # over the data, when time allows
    fewest_steps: int
    rate: float

    def front(self, step_shape: tuple[int, ...]) -> tuple[keras.KerasTensor, keras.KerasTensor]:
        """An input, and the masked sequence for the recurrent layers."""

    def pool(self, front: keras.KerasTensor, states: keras.KerasTensor | None) -> keras.KerasTensor:
        """One vector from that sequence and from the recurrent states, if there are any."""

    def cost(self, mean_length: float) -> float:
        """About the microseconds of one core that a row takes to train on. Never measured, so
        that a seed gives the same model on every machine."""


@dataclasses.dataclass(frozen=True)
class Kind:
    name: str
    parse: Callable[[Any], Rows]  # checks a user's input
    learn_reader: Callable[[Any, np.random.Generator], Reader]
    fit_linear: Callable[[Any, Any, Targets, Folds, np.random.Generator], tuple[Member, Arrays]]
    restore_reader: Callable[[Arrays], Reader]
    restore_linear: Callable[[Arrays], Member]
    ends: Callable[[Any], Ends]  # for a reader
    most_held: int  # rows in a fold


SERIES = Kind(
    name="series",
    parse=as_series,
    learn_reader=SeriesReader.learn,
    fit_linear=fit_ridges,
    restore_reader=SeriesReader,
    restore_linear=Ridges,
    ends=SeriesEnds,
    most_held=300,  # the ridges are fitted to the five folds' rows, at a cost that is their cube
)
TEXTS = Kind(
    name="texts",
    parse=as_texts,
    learn_reader=TextReader.learn,
    fit_linear=fit_term_models,
    restore_reader=TextReader,
    restore_linear=TermModels,
    ends=TextEnds,
    most_held=1000,
)
KINDS = {kind.name: kind for kind in (SERIES, TEXTS)}


def kind_of(X: Any) -> Kind:
    """Texts, if any row is one."""
    is_one_column = getattr(X, "shape", ())[1:] == (1,)
    rows: Array = np.asarray(X)[:, 0] if is_one_column else X
    is_flat = np.iterable(rows) and len(getattr(rows, "shape", ())) < 2
    return TEXTS if is_flat and any(isinstance(row, str) for row in rows) else SERIES

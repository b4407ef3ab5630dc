"""`zoo.Translator`."""

import dataclasses
import unicodedata
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import pandas as pd
import tensorflow as tf

from zoo._arguments import check_count
from zoo._types import Array, PathLike, Tensor
from zoo.layers import probes
from zoo.serving.decoder import Decoder
from zoo.serving.servable import Servable
from zoo.text import words
from zoo.text.subwords import SPACE
from zoo.training import buckets
from zoo.training.driver import Callbacks, Strategy

from ..base import Task
from ..saving import Saved
from .learning import learn_network
from .vocabularies import MAX_CHARACTERS, Vocabularies

_TEXTS = tf.TensorSpec([None], tf.string, "x")
_CHARACTERS_A_BATCH = 8000  # over all its beams
_LEAST_CHARACTERS = 16  # that a text counts for in a batch
_SPARE_TOKENS = 5  # that an output may have, beyond the ratio to its source seen in training


class Translator(Task):
    """Learns to turn one text into another from pairs: a GRU encoder-decoder on subwords.

    Args:
        attention: "dot", "additive" or None.
        units: the network's width; by default it follows from the amount of text.
        beam_width: 1 is greedy. It may be changed after fitting.

    `Task` describes the rest. Fitting sets `models_`.
    """

    reads_text = True
    _vocabularies: Vocabularies
    _traced: dict[int, Callable[[Tensor], Tensor]]  # by beam width

    def __init__(
        self,
        seed: int = 0,
        *,
        attention: str | None = "dot",
        units: int | None = None,
        beam_width: int = 4,
        budget: float = 1.0,
        callbacks: Callbacks | None = None,
        strategy: Strategy = None,
        checkpoint: PathLike | None = None,
        verbose: bool = True,
    ) -> None:
        self.seed = seed
        self.attention = attention
        self.units = units
        self.beam_width = beam_width
        self.budget = budget
        self.callbacks = callbacks
        self.strategy = strategy
        self.checkpoint = checkpoint
        self.verbose = verbose

    def fit(
        self, sources: Sequence[str], targets: Sequence[str], *, warm_start: bool = False
    ) -> Self:
        """`warm_start` fine-tunes a fitted model, with the vocabularies that it has."""
        sources, targets = _pairs(sources, targets)
        check_count("Translator", "beam_width", self.beam_width)
        driver = self._driver()
        rng = driver.rng()
        if warm_start and self.__sklearn_is_fitted__():
            vocabularies, earlier = self._vocabularies, self.models_["network"]
        else:
            vocabularies, earlier = Vocabularies.learn(sources, targets, rng), None
        x, y = vocabularies.encode(sources, targets)
        network = learn_network(
            driver,
            vocabularies,
            x,
            y,
            rng,
            earlier,
            units=self.units,
            attention=self.attention,
            budget=self.budget,
        )

        growth = max(float(np.max(y.lengths / x.lengths)), vocabularies.growth)
        self._vocabularies = dataclasses.replace(vocabularies, growth=growth)
        self._traced = {}
        self.models_ = {"network": network}
        return self

    def predict(self, sources: Sequence[str]) -> list[str]:
        """A text for each source. An empty source gives an empty text."""
        self._require_fitted()
        texts = words.as_texts(sources, "sources", MAX_CHARACTERS)
        width = check_count("Translator", "beam_width", self.beam_width)
        if width not in self._traced:
            function = probes.step_function(self._translate)
            self._traced[width] = function.get_concrete_function(_TEXTS)
        results = np.empty(len(texts), object)
        lengths = np.maximum(words.sizes(texts), _LEAST_CHARACTERS)
        for part in buckets.by_length(lengths, np.arange(len(texts)), _CHARACTERS_A_BATCH // width):
            results[part] = self._traced[width](tf.constant(texts[part])).numpy()
        return [text.decode() for text in results]

    def alignment(self, source: str) -> pd.DataFrame:
        """For each piece of the translation, a row of its attention over the source's pieces."""
        self._require_fitted()
        ids, tokens = self._tokens(tf.constant(words.as_texts([source], "source", MAX_CHARACTERS)))
        shares = self._decoder().alignment(ids, tokens)[0, :-1] if tokens.shape[1] else None
        rows = _readable(self._vocabularies.target.spell(tokens[0]))
        columns = _readable(self._vocabularies.source.spell(ids[0]))
        return pd.DataFrame(shares, rows, columns)

    def servable(self, format: str) -> Servable:
        self._require_fitted()
        self._saved_model_only(format)
        pool = [piece.replace(SPACE, " ") for piece in self._vocabularies.source.pieces]

        def example(rng: np.random.Generator, batch: int, steps: int) -> list[Array]:
            lengths = np.minimum(np.arange(batch) + batch % 2, steps)  # an even batch has an empty
            return [np.array(["".join(rng.choice(pool, length)) for length in lengths], object)]

        return Servable(
            lambda texts: {"text": self._translate(texts)},
            [_TEXTS],
            example,
            lambda texts: {"text": np.array([t.encode() for t in self.predict(texts)], object)},
            list(self.models_.values()),
            {"kind": "translator", "beam_width": self.beam_width, "notes": "Raw texts, in UTF-8."},
        )

    def _decoder(self) -> Decoder:
        return Decoder(self.models_["network"], MAX_CHARACTERS, width=self.beam_width)

    def _tokens(self, texts: Tensor) -> tuple[Tensor, Tensor]:
        """The sources' ids, and the best output ids."""
        ids = self._vocabularies.source_ids(texts)
        lengths = tf.cast(ids.row_lengths(), tf.float32)
        is_empty = lengths == 1  # but for END
        limits = tf.where(is_empty, 0.0, self._vocabularies.growth * lengths + _SPARE_TOKENS)
        padded = ids.to_tensor()
        return padded, self._decoder().search(padded, tf.cast(limits, tf.int32))[0]

    def _translate(self, texts: Tensor) -> Tensor:
        return self._vocabularies.target.decode(self._tokens(texts)[1])

    def _to_saved(self) -> Saved:
        return Saved(self._vocabularies.to_dict(), models=self.models_)

    def _from_saved(self, saved: Saved) -> None:
        self._vocabularies = Vocabularies.from_dict(saved.state)
        self._traced = {}
        self.models_ = saved.models

    def _facts(self) -> dict[str, object]:
        source, target = self._vocabularies.source, self._vocabularies.target
        return {"subwords": f"{len(source.pieces):,} read, {len(target.pieces):,} written"}


def _pairs(sources: Sequence[str], targets: Sequence[str]) -> tuple[list[str], list[str]]:
    """The pairs that have two sides, with one spelling of accents and spaces in the targets."""
    lefts = words.as_texts(sources, "sources", MAX_CHARACTERS)
    rights = words.as_texts(targets, "targets", MAX_CHARACTERS)
    if len(lefts) != len(rights):
        raise ValueError(f"There are {len(lefts)} sources but {len(rights)} targets. Pair them.")
    pairs = [pair for pair in zip(lefts, rights, strict=True) if all(map(str.strip, pair))]
    if not pairs:
        raise ValueError("No pair has both a source and a target. Pass some that have.")
    tidy = [" ".join(unicodedata.normalize("NFC", target).split()) for _, target in pairs]
    return [source for source, _ in pairs], tidy


def _readable(pieces: Tensor) -> list[str]:
    return [piece.decode().replace(SPACE, " ") for piece in pieces.numpy()]

"""`zoo.Translator`."""

import os
import unicodedata
from collections.abc import Iterator
from typing import Any, Self

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from zoo import models
from zoo._arguments import check_count
from zoo.layers import probes
from zoo.models.seq2seq import END, teacher_forced
from zoo.serving.decoder import Decoder
from zoo.serving.servable import Servable
from zoo.text import words
from zoo.text.subwords import SPACE, Subwords
from zoo.training import buckets
from zoo.training.buckets import Ragged
from zoo.training.schedules import Cycles, adam
from zoo.training.stopping import KeepBest

from ..base import Task, copy_of, own_randomness

MAX_CHARACTERS = 2000
EPOCHS = 10  # equal parts of the training, after each of which the network is judged
_TEXTS = tf.TensorSpec([None], tf.string, "x")
_RATE, _MOST_HELD, _FEWEST_STEPS = 4e-3, 1000, 300


class Translator(Task):
    """Learns to turn one text into another from pairs: a GRU encoder-decoder on subwords.

    Args:
        attention: "dot", "additive" or None.
        units: the network's width; by default it follows from the amount of text.
        beam_width: 1 is greedy. It may be changed after fitting.

    `Task` describes the rest. Fitting sets `models_`.
    """

    reads_text = True
    _source: Subwords
    _target: Subwords
    _lower: bool  # the training sources had no capitals, so none are shown to the network
    _growth: float  # the most target tokens that a source token was seen to need

    def __init__(
        self,
        seed: int = 0,
        *,
        attention: str | None = "dot",
        units: int | None = None,
        beam_width: int = 4,
        budget: float = 1.0,
        callbacks: Any = None,
        strategy: Any = None,
        checkpoint: str | os.PathLike | None = None,
        verbose: bool = True,
    ) -> None:
        self.seed, self.attention, self.units, self.beam_width = seed, attention, units, beam_width
        self.budget, self.callbacks, self.strategy = budget, callbacks, strategy
        self.checkpoint, self.verbose = checkpoint, verbose

    @own_randomness
    def fit(self, sources: Any, targets: Any, *, warm_start: bool = False) -> Self:
        """`warm_start` fine-tunes a fitted model, with the vocabularies that it has."""
        sources, targets = _pairs(sources, targets)
        check_count("Translator", "beam_width", self.beam_width)
        warm, strategy = warm_start and hasattr(self, "models_"), self._begin()
        rng = np.random.default_rng(self.seed)
        lower = self._lower if warm else all(text == text.lower() for text in sources)
        folded = [text.decode() for text in words.fold(tf.constant(sources), lower).numpy()]
        source = self._source if warm else Subwords.learn(folded, rng)
        target = self._target if warm else Subwords.learn(targets, rng)
        x = _ragged(_closed(source.encode(tf.constant(folded))))
        y = _ragged(target.encode(tf.constant(targets)))
        if new := set("".join(targets)) - {" ", *target.pieces}:
            raise ValueError(
                f"The targets hold {min(new)!r}, which is new. Fit without warm_start."
            )

        # Less text gets a narrower network, smaller batches, more passes and more dropout.
        lengths = x.lengths + y.lengths + 1
        tokens, order = int(lengths.sum()), rng.permutation(len(x))
        held, rows = np.split(order, [min(len(x) // 50, _MOST_HELD) if len(x) >= 1000 else 0])
        size = int(max(np.clip(0.8 * tokens**0.5, 200, 4000) / lengths.mean(), 4))
        passes = np.clip(7000 / (tokens * (1 + len(target) / 2500)) ** 0.5, 2, 30)
        steps = max(round(self.budget * max(passes * len(rows) / size, _FEWEST_STEPS) / EPOCHS), 1)
        with strategy.scope():
            model = (
                copy_of(self.models_["network"])
                if warm
                else models.encoder_decoder(
                    (None,),
                    len(target),
                    vocab_size=len(source),
                    units=self.units or 64 * int(np.clip(np.log10(tokens) - 3, 2, 4)),
                    dropout=float(np.clip(passes / 100, 0.05, 0.2)),
                    attention=self.attention,
                )
            )
            optimizer = adam(Cycles([_RATE / (4 if warm else 1)], [EPOCHS * steps]), 0.05)
            model.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True))

        def batch(part: np.ndarray) -> tuple:
            previous, expected = teacher_forced(y.padded(part))
            return (x.padded(part), previous), expected

        key = y.lengths + x.lengths / MAX_CHARACTERS  # padding costs more in the target

        def drawn() -> Iterator[tuple]:
            return map(batch, buckets.shuffled(key, rows, size, np.random.default_rng(self.seed)))

        options: dict[str, Any] = {"epochs": EPOCHS, "steps_per_epoch": steps, "callbacks": []}
        if len(held):
            parts = buckets.by_length(lengths, held, 2000)
            options["validation_data"] = buckets.dataset(lambda: map(batch, parts), 3).cache()
            options["callbacks"] = [KeepBest({"network": model}, noise=0.1)]
        source_arrays = [x.values, x.lengths, y.values, y.lengths]
        self._train("training", model, buckets.dataset(drawn, 3), source_arrays, **options)
        growth = max(float(np.max(y.lengths / x.lengths)), self._growth if warm else 1)
        state = {"source": source.pieces, "target": target.pieces, "lower": lower, "growth": growth}
        self._restore({"network": copy_of(model)}, state, {})
        return self

    def predict(self, sources: Any) -> list[str]:
        """A text for each source. An empty source gives an empty text."""
        self._require_fitted()
        sources = words.as_texts(sources, "sources", MAX_CHARACTERS)
        check_count("Translator", "beam_width", self.beam_width)
        if self.beam_width not in self._traced:
            function = probes.step_function(self._translate)
            self._traced[self.beam_width] = function.get_concrete_function(_TEXTS)
        results, lengths = np.empty(len(sources), object), np.maximum(words.sizes(sources), 16)
        for part in buckets.by_length(lengths, np.arange(len(sources)), 8000 // self.beam_width):
            results[part] = self._traced[self.beam_width](tf.constant(sources[part])).numpy()
        return [text.decode() for text in results]

    def alignment(self, source: str) -> pd.DataFrame:
        """For each piece of the translation, a row of its attention over the source's pieces."""
        self._require_fitted()
        ids, tokens = self._tokens(tf.constant(words.as_texts([source], "source", MAX_CHARACTERS)))
        shares = self._decoder().alignment(ids, tokens)[0, :-1] if tokens.shape[1] else None
        rows, columns = (
            [piece.decode().replace(SPACE, " ") for piece in side.spell(part[0]).numpy()]
            for side, part in ((self._target, tokens), (self._source, ids))
        )
        return pd.DataFrame(shares, rows, columns)

    def servable(self, format: str) -> Servable:
        self._require_fitted()
        self._saved_model_only(format)

        def example(rng: np.random.Generator, batch: int, steps: int) -> list[np.ndarray]:
            pool = [piece.replace(SPACE, " ") for piece in self._source.pieces]
            texts = ["".join(rng.choice(pool, min(row + batch % 2, steps))) for row in range(batch)]
            return [np.array(texts, object)]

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

    def _tokens(self, texts: Any) -> tuple[Any, Any]:
        """The sources' ids, and the best output ids."""
        pieces = self._source.encode(words.fold(texts, self._lower))
        lengths = tf.cast(pieces.row_lengths(), tf.float32)
        limits = tf.cast(tf.sign(lengths) * (self._growth * (lengths + 1) + 5), tf.int32)
        ids = _closed(pieces).to_tensor()
        return ids, self._decoder().search(ids, limits)[0]

    def _translate(self, texts: Any) -> Any:
        return self._target.decode(self._tokens(texts)[1])

    def _fitted_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        pieces = {"source": self._source.pieces, "target": self._target.pieces}
        return pieces | {"lower": self._lower, "growth": self._growth}, {}

    def _restore(self, networks: dict, state: dict[str, Any], arrays: dict[str, Any]) -> None:
        self._source, self._target = Subwords(state["source"]), Subwords(state["target"])
        self.models_, self._lower, self._growth = networks, state["lower"], state["growth"]
        self._traced = {}


def _pairs(sources: Any, targets: Any) -> tuple[list[str], list[str]]:
    """The pairs that have two sides, with one spelling of accents and spaces in the targets."""
    sources = words.as_texts(sources, "sources", MAX_CHARACTERS)
    targets = words.as_texts(targets, "targets", MAX_CHARACTERS)
    if len(sources) != len(targets):
        raise ValueError(f"There are {len(sources)} sources but {len(targets)} targets. Pair them.")
    pairs = [pair for pair in zip(sources, targets, strict=True) if all(map(str.strip, pair))]
    if not pairs:
        raise ValueError("No pair has both a source and a target. Pass some that have.")
    tidy = [" ".join(unicodedata.normalize("NFC", target).split()) for _, target in pairs]
    return [source for source, _ in pairs], tidy


def _ragged(ids: tf.RaggedTensor) -> Ragged:
    return Ragged(ids.values.numpy(), ids.row_lengths().numpy())


def _closed(ids: tf.RaggedTensor) -> tf.RaggedTensor:
    """With END after each row, attention has a place that means "no more"."""
    return tf.concat([ids, tf.fill((ids.nrows(), 1), END)], 1)

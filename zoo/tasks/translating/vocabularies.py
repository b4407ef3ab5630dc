"""How a Translator turns its two sides' texts into ids."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from zoo._types import Config, Tensor
from zoo.text import words
from zoo.text.subwords import Subwords
from zoo.text.tokens import END
from zoo.training.buckets import Ragged

MAX_CHARACTERS = 2000


@dataclasses.dataclass(frozen=True)
class Vocabularies:
    source: Subwords
    target: Subwords
    lower: bool  # the training sources had no capitals, so none are shown to the network
    growth: float = 1.0  # the most target tokens that a source token was seen to need

    @classmethod
    def learn(
        cls, sources: Sequence[str], targets: Sequence[str], rng: np.random.Generator
    ) -> "Vocabularies":
        lower = all(text == text.lower() for text in sources)
        folded = [text.decode() for text in words.fold(tf.constant(sources), lower).numpy()]
        return cls(Subwords.learn(folded, rng), Subwords.learn(targets, rng), lower)

    def source_ids(self, texts: Tensor) -> tf.RaggedTensor:
        """With END after each row, attention has a place that means "no more"."""
        ids = self.source.encode(words.fold(texts, self.lower))
        return tf.concat([ids, tf.fill((ids.nrows(), 1), END)], 1)

    def encode(self, sources: Sequence[str], targets: Sequence[str]) -> tuple[Ragged, Ragged]:
        if new := set("".join(targets)) - {" ", *self.target.pieces}:
            raise ValueError(
                f"The targets hold {min(new)!r}, which is new. Fit without warm_start."
            )
        source_ids = self.source_ids(tf.constant(sources))
        return _in_numpy(source_ids), _in_numpy(self.target.encode(tf.constant(targets)))

    def to_dict(self) -> Config:
        return vars(self) | {"source": self.source.pieces, "target": self.target.pieces}

    @classmethod
    def from_dict(cls, state: Config) -> "Vocabularies":
        source, target = Subwords(state["source"]), Subwords(state["target"])
        return cls(source, target, state["lower"], state["growth"])


def _in_numpy(ids: tf.RaggedTensor) -> Ragged:
    return Ragged(ids.values.numpy(), ids.row_lengths().numpy())

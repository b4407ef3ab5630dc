"""Size and train a Translator's network.

Less text gets a narrower network, smaller batches, more passes and more dropout.
"""

import math
from collections.abc import Iterator

import keras
import numpy as np

from zoo import models
from zoo._types import Array, Nested
from zoo.training import buckets
from zoo.training.buckets import Ragged
from zoo.training.driver import Driver, copy_of

from .vocabularies import MAX_CHARACTERS, Vocabularies

_RATE = 4e-3
_WARM_RATE = 1e-3
_FEWEST_STEPS = 300
_FEWEST_TO_HOLD_OUT = 1000  # pairs: with fewer, each is worth more in training
_HELD_ONE_IN = 50
_MOST_HELD = 1000
_HELD_TOKENS_A_BATCH = 2000
_NOISE = 0.1  # in the held-out loss, which rises a little while translations still improve


def learn_network(
    driver: Driver,
    vocabularies: Vocabularies,
    x: Ragged,
    y: Ragged,
    rng: np.random.Generator,
    earlier: keras.Model | None,
    *,
    units: int | None,
    attention: str | None,
    budget: float,
) -> keras.Model:
    """A new network for these pairs of ids, or a fine-tuned copy of an `earlier` one."""
    lengths = x.lengths + y.lengths + 1
    tokens = int(lengths.sum())
    passes = _passes(tokens, len(vocabularies.target))
    size = _pairs_a_batch(tokens, lengths.mean())
    held, rows = np.split(rng.permutation(len(x)), [_pairs_held(len(x))])

    with driver.building():
        if earlier is None:
            model = models.encoder_decoder(
                (None,),
                len(vocabularies.target),
                vocab_size=len(vocabularies.source),
                units=units or _width(tokens),
                dropout=float(np.clip(passes / 100, 0.05, 0.2)),
                attention=attention,
            )
        else:
            model = copy_of(earlier)

    def batch(part: Array) -> Nested:
        previous, expected = models.teacher_forced(y.padded(part))
        return (x.padded(part), previous), expected

    def drawn() -> Iterator[Nested]:
        key = y.lengths + x.lengths / MAX_CHARACTERS  # padding costs more in the target
        return map(batch, buckets.shuffled(key, rows, size, driver.rng()))

    held_out = None
    if len(held):
        parts = buckets.by_length(lengths, held, _HELD_TOKENS_A_BATCH)
        held_out = buckets.dataset(lambda: map(batch, parts), free_length=3).cache()
    driver.train(
        "training",
        model,
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        buckets.dataset(drawn, free_length=3),
        held_out,
        steps=budget * max(passes * len(rows) / size, _FEWEST_STEPS),
        rate=_RATE if earlier is None else _WARM_RATE,
        source=[x.values, x.lengths, y.values, y.lengths],
        noise=_NOISE,
    )
    return copy_of(model)  # without the optimizer's state


def _passes(tokens: int, target_pieces: int) -> float:
    """From 30 down to 2, as a pass costs more. At 2,500 pieces the head doubles a token's cost."""
    cost = tokens * (1 + target_pieces / 2500)
    return float(np.clip(7000 / math.sqrt(cost), 2, 30))


def _pairs_a_batch(tokens: int, tokens_a_pair: float) -> int:
    tokens_a_batch = np.clip(0.8 * math.sqrt(tokens), 200, 4000)
    return int(max(tokens_a_batch / tokens_a_pair, 4))


def _pairs_held(pairs: int) -> int:
    return min(pairs // _HELD_ONE_IN, _MOST_HELD) if pairs >= _FEWEST_TO_HOLD_OUT else 0


def _width(tokens: int) -> int:
    """128 units, 192 from a million tokens, and 256 from ten million."""
    return 64 * int(np.clip(math.log10(tokens) - 3, 2, 4))

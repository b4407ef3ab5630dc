"""A vocabulary of subwords: learned by SentencePiece, and applied in plain TensorFlow ops."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from zoo.text.tokens import END

from . import words

SPACE = "\u2581"  # begins a word
UNKNOWN = END + 1
_LONGEST = 12  # characters in a piece
_WORDS_A_PIECE, _MOST_PIECES, _SAMPLE = 350, 8000, 50_000


class Subwords:
    """Takes the longest known piece at each point. Ids follow those of padding, START, END and
    UNKNOWN, which stands for one character that training did not have."""

    def __init__(self, pieces: Sequence[str]) -> None:
        keys = words.keys(list(pieces)).numpy()
        self.pieces, self._keys = np.array(pieces, object)[np.argsort(keys)].tolist(), np.sort(keys)

    def __len__(self) -> int:
        return UNKNOWN + 1 + len(self.pieces)

    @classmethod
    def learn(cls, texts: Sequence[str], rng: np.random.Generator) -> "Subwords":
        """More text supports more pieces. Texts of one word each are spelled by the character."""
        try:
            import sentencepiece
        except ModuleNotFoundError:
            raise ValueError(
                "Training a Translator needs the package sentencepiece. Install zoo's text extra: "
                'pip install ".[text]" in its folder.'
            ) from None
        pieces = {SPACE, *"".join(texts).replace(" ", "")}
        count = sum(len(text.split()) for text in texts)
        extra = min(count // _WORDS_A_PIECE, _MOST_PIECES)
        if extra and count > 1.2 * len(texts):
            model = io.BytesIO()
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=(texts[row] for row in rng.permutation(len(texts))[:_SAMPLE]),
                model_writer=model,
                model_type="bpe",
                vocab_size=len(pieces) + extra + 3,
                hard_vocab_limit=False,
                max_sentencepiece_length=_LONGEST,
                max_sentence_length=1 << 16,
                split_digits=True,
                normalization_rule_name="identity",
                minloglevel=2,
            )
            learned = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
            pieces.update(map(learned.id_to_piece, range(3, len(learned))))
        return cls(sorted(pieces))

    def encode(self, texts: Any) -> tf.RaggedTensor:
        spaced = tf.strings.split(texts)
        distinct, places = tf.unique(SPACE + spaced.values)
        sizes = tf.range(1, _LONGEST + 1)

        def bite(rests: Any, owners: Any, found: Any) -> tuple:
            grid = tf.zeros((tf.size(rests), _LONGEST), tf.int32)
            starts = tf.strings.substr(
                tf.repeat(rests[:, None], _LONGEST, 1), grid, grid + sizes, unit="UTF8_CHAR"
            )
            ids = words.lookup(words.keys(starts), self._keys)
            taken = tf.maximum(tf.reduce_max(tf.sign(ids) * sizes, 1), 1)
            ids = tf.gather(ids, taken - 1, batch_dims=1) + UNKNOWN
            found = found.write(found.size(), tf.stack([owners, ids], 1))
            left = tf.strings.length(rests, "UTF8_CHAR") - taken
            rests, taken, owners, left = (x[left > 0] for x in (rests, taken, owners, left))
            return tf.strings.substr(rests, taken, left, unit="UTF8_CHAR"), owners, found

        found = tf.TensorArray(tf.int32, 0, True, element_shape=(None, 2), infer_shape=False)
        pairs = tf.while_loop(
            lambda rests, _, found: (tf.size(rests) > 0) | (found.size() == 0),
            bite,
            (distinct, tf.range(tf.size(distinct)), found),
            (tf.TensorShape([None]), tf.TensorShape([None]), None),
        )[2].concat()
        pairs = tf.gather(pairs, tf.argsort(pairs[:, 0], stable=True))
        owners, count = tf.cast(pairs[:, 0], tf.int64), tf.size(distinct, tf.int64)
        each = tf.gather(
            tf.RaggedTensor.from_value_rowids(pairs[:, 1], owners, count, validate=False), places
        )
        splits = tf.gather(each.row_splits, spaced.row_splits)
        return tf.RaggedTensor.from_row_splits(each.values, splits, validate=False)

    def spell(self, ids: Any) -> Any:
        """The piece of each id; nothing for the ids that are not pieces."""
        return tf.gather([""] * (UNKNOWN + 1) + self.pieces, ids)

    def decode(self, ids: Any) -> Any:
        joined = tf.strings.reduce_join(self.spell(ids), axis=1)
        return tf.strings.strip(tf.strings.regex_replace(joined, f"(?:{SPACE})+", " "))

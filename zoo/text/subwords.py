"""A vocabulary of subwords: learned by SentencePiece, and applied in plain TensorFlow ops."""

import io
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from zoo._types import Tensor

from . import words
from .tokens import END

SPACE = "\u2581"  # begins a word
UNKNOWN = END + 1
_LONGEST = 12  # characters in a piece
_WORDS_A_PIECE = 350  # of training text: with fewer, a piece is too rare to learn
_MOST_PIECES = 8000
_SAMPLE = 50_000  # texts that the pieces are learned from
_WORDS_IN_A_PHRASE = 1.2  # on average: shorter texts count as single words
_RESERVED = 3  # pieces that SentencePiece keeps for itself


class Subwords:
    """Takes the longest known piece at each point. Ids follow those of padding, START, END and
    UNKNOWN, which stands for one character that training did not have."""

    def __init__(self, pieces: Sequence[str]) -> None:
        keys = words.keys(list(pieces)).numpy()
        self.pieces: list[str] = [pieces[index] for index in np.argsort(keys)]
        self._keys = np.sort(keys)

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
        if extra and count > _WORDS_IN_A_PHRASE * len(texts):
            model = io.BytesIO()
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=(texts[row] for row in rng.permutation(len(texts))[:_SAMPLE]),
                model_writer=model,
                model_type="bpe",
                vocab_size=len(pieces) + extra + _RESERVED,
                hard_vocab_limit=False,
                max_sentencepiece_length=_LONGEST,
                max_sentence_length=1 << 16,
                split_digits=True,
                normalization_rule_name="identity",
                minloglevel=2,
            )
            learned = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
            pieces.update(map(learned.id_to_piece, range(_RESERVED, len(learned))))
        return cls(sorted(pieces))

    def encode(self, texts: Tensor) -> tf.RaggedTensor:
        """A row of ids for each text. Each distinct word is cut up once."""
        spaced = tf.strings.split(texts)
        distinct, places = tf.unique(SPACE + spaced.values)
        each = tf.gather(self._encode_words(distinct), places)
        splits = tf.gather(each.row_splits, spaced.row_splits)
        return tf.RaggedTensor.from_row_splits(each.values, splits, validate=False)

    def _encode_words(self, distinct: Tensor) -> tf.RaggedTensor:
        """Take a piece from the front of every word at once, until nothing is left of any."""

        def unfinished(rests: Tensor, _: Tensor, found: tf.TensorArray) -> Tensor:
            return (tf.size(rests) > 0) | (found.size() == 0)  # an empty array cannot be joined

        def take_pieces(rests: Tensor, owners: Tensor, found: tf.TensorArray) -> tuple:
            ids, taken = self._first_pieces(rests)
            found = found.write(found.size(), tf.stack([owners, ids], 1))
            left = tf.strings.length(rests, "UTF8_CHAR") - taken
            more = left > 0
            rests = tf.strings.substr(rests[more], taken[more], left[more], unit="UTF8_CHAR")
            return rests, owners[more], found

        found = tf.TensorArray(tf.int32, 0, True, element_shape=(None, 2), infer_shape=False)
        shapes = (tf.TensorShape([None]), tf.TensorShape([None]), None)
        start = (distinct, tf.range(tf.size(distinct)), found)
        _, _, found = tf.while_loop(unfinished, take_pieces, start, shapes)
        pairs = found.concat()
        owners, ids = tf.unstack(tf.gather(pairs, tf.argsort(pairs[:, 0], stable=True)), 2, axis=1)
        count = tf.size(distinct, tf.int64)
        owners = tf.cast(owners, tf.int64)
        return tf.RaggedTensor.from_value_rowids(ids, owners, count, validate=False)

    def _first_pieces(self, rests: Tensor) -> tuple[Tensor, Tensor]:
        """The id and the length of the longest piece that each string begins with."""
        sizes = tf.range(1, _LONGEST + 1)
        zeros = tf.zeros((tf.size(rests), _LONGEST), tf.int32)
        repeated = tf.repeat(rests[:, None], _LONGEST, 1)
        starts = tf.strings.substr(repeated, zeros, zeros + sizes, unit="UTF8_CHAR")
        places = words.lookup(words.keys(starts), self._keys)
        taken = tf.maximum(tf.reduce_max(tf.sign(places) * sizes, 1), 1)
        return tf.gather(places, taken - 1, batch_dims=1) + UNKNOWN, taken

    def spell(self, ids: Tensor) -> Tensor:
        """The piece of each id; nothing for the ids that are not pieces."""
        return tf.gather([""] * (UNKNOWN + 1) + self.pieces, ids)

    def decode(self, ids: Tensor) -> Tensor:
        joined = tf.strings.reduce_join(self.spell(ids), axis=1)
        return tf.strings.strip(tf.strings.regex_replace(joined, f"(?:{SPACE})+", " "))

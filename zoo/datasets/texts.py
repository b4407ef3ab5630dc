"""Loaders of text, and a split for pairs of texts."""

import html
import re
import tarfile
import unicodedata
import zipfile
from collections.abc import Sequence

import numpy as np
import pandas as pd

from zoo.text.folding import fold

from .fetching import fetch
from .manifest import unpacked

_NEUTRAL = 0.5  # on VADER's scale from -4 to 4, a rating nearer zero than this takes no side


def rt_polarity() -> tuple[np.ndarray, np.ndarray]:
    """10,662 snippets of film reviews, and their labels: "neg" or "pos"."""
    pairs = [
        (line.strip(), label)
        for label in ("neg", "pos")
        for line in fetch("rt_polarity", f"rt-polarity.{label}").read_text("utf-8").split("\n")[:-1]
    ]
    return np.array([text for text, _ in pairs], object), np.array([label for _, label in pairs])


def vader() -> pd.DataFrame:
    """Short messages and single words that people rated: text, label ("neg" or "pos") and kind.

    The archive's snippets of reviews and editorials are other people's, and are left out.
    """
    rows = []
    with tarfile.open(fetch("vader", "hutto_ICWSM_2014.tar.gz")) as archive:
        for kind, name, place in (
            ("message", "tweets_GroundTruth", 2),
            ("word", "vader_sentiment_lexicon", 0),
        ):
            for line in archive.extractfile(f"hutto_ICWSM_2014/{name}.txt") or ():
                fields = line.decode("latin-1").rstrip().split("\t")
                rating = float(fields[1])
                if abs(rating) >= _NEUTRAL:
                    rows.append(
                        (html.unescape(fields[place]), "pos" if rating > 0 else "neg", kind)
                    )
    return pd.DataFrame(rows, columns=["text", "label", "kind"]).drop_duplicates("text")


def tiny_shakespeare() -> str:
    return fetch("tiny_shakespeare", "input.txt").read_text("utf-8")


def tatoeba() -> list[tuple[str, str]]:
    """(French, English) sentences. Either may occur in several pairs."""
    with zipfile.ZipFile(fetch("tatoeba", "fra-eng.zip")) as archive:
        lines = archive.read("fra.txt").decode().splitlines()
    return [(french, english) for english, french in (line.split("\t") for line in lines)]


def cmudict() -> list[tuple[str, str]]:
    """(word, phonemes), without stress. A word has a pair for each way of saying it."""
    text = re.sub(r"\(\d\)| #.*", "", unpacked(fetch("cmudict", "cmudict.dict.gz")).decode())
    entries = (line.partition(" ") for line in text.splitlines())
    return list(dict.fromkeys((word, re.sub(r"\d", "", sounds)) for word, _, sounds in entries))


def linked_groups(*sides: Sequence[str]) -> np.ndarray:
    """A number for each pair, the same for pairs joined by a chain of shared texts.

    Split by it, and no text is on both sides. Case, spacing and punctuation make no new text.
    """
    from scipy.sparse import coo_array, csgraph

    keys = [f"{index} {_letters(text)}" for index, side in enumerate(sides) for text in side]
    nodes = pd.factorize(np.array(keys, object))[0].reshape(len(sides), -1)
    firsts = np.tile(nodes[0], len(sides))  # each text is linked to its pair's first
    size = nodes.max() + 1
    links = coo_array((np.ones(nodes.size), (firsts, nodes.ravel())), (size, size))
    _, groups = csgraph.connected_components(links, directed=False)
    return groups[nodes[0]]


def _letters(text: str) -> str:
    joined = unicodedata.normalize("NFC", fold(text))  # so that accents stay with their letters
    return re.sub(r"\W", "", joined)

"""Describe a picture: a convolutional encoder, and a recurrent decoder that attends to it.

By default the pictures are composed from MNIST digits, and their captions are generated.
"""

import functools
import itertools
import math
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import common
import keras
import numpy as np
import tensorflow as tf
from PIL import Image, ImageOps
from sklearn.metrics import pairwise_distances_argmin

import zoo
from zoo._types import Array, Tensor
from zoo.datasets.scenes import Scenes
from zoo.evaluation.verdicts import compare

sacrebleu = common.extra("sacrebleu")
UNITS = 96
SIDE = 96  # in pixels, to which your own pictures are scaled
MOST_WORDS = 3000
LONGEST_CAPTION = 30  # in words
RESERVED_IDS = 3  # padding, start and end
FEWEST_PICTURES = 10
LEAST_SHARE_FOUND = 0.99  # Flickr8k itself names one picture that it lacks
MOST_NEIGHBOURS = 20_000  # training pictures that the naive baseline searches
CAPTION_LINE = re.compile(r'^"?(?P<name>.+?\.\w{3,4})(?:#\d+)?"?[\t,;](?P<text>.*)$', re.MULTILINE)


class Pictures(NamedTuple):
    pixels: Array  # (pictures, height, width, channels), of bytes
    captions: list[list[str]]  # a picture may have several


def digit_scenes(count: int) -> tuple[Pictures, Pictures]:
    """Training and test pictures. The test has test-set digits, in pairs that training lacks."""

    def as_pictures(scenes: Scenes) -> Pictures:
        pixels = (scenes.images[..., None] * 255).astype("uint8")
        return Pictures(pixels, [[caption] for caption in scenes.captions])

    known, unknown = zoo.datasets.mnist()
    train = zoo.datasets.scenes(*known, count, left_out=False)
    test = zoo.datasets.scenes(*unknown, count // 20, left_out=True)
    return as_pictures(train), as_pictures(test)


def own_pictures(folder: str, file: str) -> tuple[Pictures, Pictures]:
    """Lines of `name.jpg#0<tab>caption` or `name.jpg,caption`. A tenth is kept for the test."""
    captions: dict[str, list[str]] = {}
    for line in CAPTION_LINE.finditer(Path(file).read_text("utf-8-sig")):
        words = re.findall(r"\w+", line["text"].lower())
        captions.setdefault(line["name"], []).append(" ".join(words[:LONGEST_CAPTION]))
    names = [name for name in captions if Path(folder, name).is_file()]
    if len(names) < max(FEWEST_PICTURES, LEAST_SHARE_FOUND * len(captions)):
        raise ValueError(
            f"{file} names {len(captions)} pictures, and {folder} has {len(names)} of them. "
            f"Expected at least {FEWEST_PICTURES}, in lines of name.jpg#0, tab, caption."
        )
    names = np.random.default_rng(0).permutation(names).tolist()
    pixels = np.zeros((len(names), SIDE, SIDE, 3), "uint8")
    for row, name in enumerate(names):
        with Image.open(Path(folder, name)) as picture:
            pixels[row] = ImageOps.exif_transpose(picture).convert("RGB").resize((SIDE, SIDE))
    texts = [captions[name] for name in names]
    cut = len(names) // 10
    return Pictures(pixels[cut:], texts[cut:]), Pictures(pixels[:cut], texts[:cut])


def network(shape: tuple[int, ...], words: int, attention: str | None) -> keras.Model:
    pixels = keras.Input(shape, dtype="uint8")
    x = keras.layers.Rescaling(1 / 128)(pixels)
    for filters, width, stride in ((16, 5, 2), (32, 3, 2), (64, 3, 2), (64, 3, 1)):
        x = keras.layers.Conv2D(
            filters, width, stride, "same", activation="relu", kernel_initializer="he_normal"
        )(x)
    x = keras.layers.Reshape((-1, x.shape[3]))(x)
    start = keras.initializers.RandomNormal(stddev=0.2)  # a bias for each cell tells it its place
    x = keras.layers.EinsumDense(
        "bsf,fu->bsu", (x.shape[1], UNITS), bias_axes="su", bias_initializer=start
    )(x)
    return zoo.models.encoder_decoder(
        shape, words, units=UNITS, attention=attention, encoder=keras.Model(pixels, x)
    )


def nearest_captions(train: Pictures, test: Pictures) -> list[str]:
    """The naive baseline: the first caption of the training picture with the closest pixels."""

    def halved(pixels: Array) -> Array:
        return pixels[:, ::2, ::2].reshape(len(pixels), -1).astype("float32")

    nearest = pairwise_distances_argmin(halved(test.pixels), halved(train.pixels[:MOST_NEIGHBOURS]))
    return [train.captions[row][0] for row in nearest]


def plot_attention(run: common.Run, pixels: Array, captions: list[str], shares: Array) -> None:
    """A row a picture: where the decoder looked for each of its first words."""
    grid = run.plot("attention", len(shares), 8, (14, 4.2)).reshape(len(shares), -1)
    whole = (0, 1, 0, 1)
    for row, line in enumerate(grid):
        for axes, word, share in zip(line, captions[row].split(), shares[row], strict=False):
            axes.imshow(pixels[row], cmap="gray", extent=whole)
            heat = share.reshape(math.isqrt(len(share)), -1)
            axes.imshow(heat, cmap="inferno", alpha=0.6, extent=whole, interpolation="bicubic")
            axes.set_title(word)
    for axes in grid.ravel():
        axes.axis("off")


def main(run: common.Run) -> None:
    args = run.args
    if bool(args.images) != bool(args.captions):
        raise ValueError("--images and --captions go together. Give both.")
    if args.images:
        train, test = own_pictures(args.images, args.captions)
    else:
        train, test = digit_scenes(400 if args.quick else 60_000)

    owners = [row for row, own in enumerate(train.captions) for _ in own]
    texts = [text.split() for own in train.captions for text in own]
    commonest = Counter(itertools.chain.from_iterable(texts)).most_common(MOST_WORDS)
    words = [""] * RESERVED_IDS + [word for word, _ in commonest]
    ids = {word: index for index, word in enumerate(words)}
    known_ids = [[ids[word] for word in text if word in ids] for text in texts]
    tokens = keras.utils.pad_sequences(known_ids, padding="post")
    previous, expected = zoo.models.teacher_forced(tokens)

    def render(made: Tensor) -> Tensor:
        return tf.strings.strip(tf.strings.reduce_join(tf.gather(words, made), 1, separator=" "))

    outputs = {"naive": nearest_captions(train, test)}
    decoders, decoded = {}, {}
    for name, attention in (("no_attention", None), ("best", "dot")):
        model = run.train(
            name,
            functools.partial(network, train.pixels.shape[1:], len(words), attention),
            (train.pixels[owners], previous),
            expected,
            loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
            epochs=int(np.clip(600 / math.sqrt(len(texts)), 2, 30)),  # more passes over less data
            batch_size=32,
            rate=3e-3,
            cycle=True,
            decay=0.05,
        )
        decoders[name] = zoo.Decoder(model, tokens.shape[1], width=3, render=render)
        decoded[name] = decoders[name].decode(test.pixels)
        outputs[name] = [text.decode() for text in decoded[name]["output"]]

    references = list(itertools.zip_longest(*test.captions))
    right = {}
    for name, made in outputs.items():
        right[name] = np.array([text in own for text, own in zip(made, test.captions, strict=True)])
        bleu = sacrebleu.corpus_bleu(made, references).score
        run.score(name, exact=right[name].mean(), bleu=bleu)

    shares = decoders["best"].alignment(test.pixels[:2], decoded["best"]["tokens"][:2])
    plot_attention(run, test.pixels, outputs["best"], shares)
    run.finish(
        decoders["best"],
        f"Of {len(test.pixels):,} test pictures, {right['best'].mean():.1%} get exactly the right "
        f"caption. That {compare(~right['best'], ~right['naive']).verb} copying the nearest "
        f"training picture's, which gets {right['naive'].mean():.1%}.",
    )


if __name__ == "__main__":
    common.launch(
        main,
        __doc__,
        images={"metavar": "DIR", "help": "your own pictures"},
        captions={"metavar": "FILE", "help": "their captions, in Flickr8k's layout"},
    )

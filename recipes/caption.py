"""Describe a picture: a convolutional encoder, and a recurrent decoder that attends to it.

By default the pictures are composed from MNIST digits, and their captions are generated.
"""

import itertools
import re
from collections import Counter
from pathlib import Path
from typing import Any

import common
import keras
import numpy as np
import tensorflow as tf
from PIL import Image, ImageOps
from sklearn.metrics import pairwise_distances_argmin

import zoo

sacrebleu = common.extra("sacrebleu")
UNITS, SIDE, MOST_WORDS, LONGEST = 96, 96, 3000, 30
Pairs = tuple[np.ndarray, list[list[str]]]  # pictures of bytes, and the captions of each


def digit_scenes(count: int) -> list[Pairs]:
    """The test scenes use test-set digits, in pairs that no training scene has."""
    known, unknown = zoo.datasets.mnist()
    made = (
        zoo.datasets.scenes(*known, count, False),
        zoo.datasets.scenes(*unknown, count // 20, True),
    )
    return [((s.images[..., None] * 255).astype("uint8"), [[c] for c in s.captions]) for s in made]


def own_pictures(folder: str, file: str) -> list[Pairs]:
    """Lines of `name.jpg#0<tab>caption` or `name.jpg,caption`. A tenth is kept for the test."""
    captions: dict[str, list[str]] = {}
    for name, text in re.findall(
        r'(?m)^"?(.+?\.\w{3,4})(?:#\d+)?"?[\t,;](.*)$', Path(file).read_text("utf-8-sig")
    ):
        captions.setdefault(name, []).append(" ".join(re.findall(r"\w+", text.lower())[:LONGEST]))
    names = [name for name in captions if Path(folder, name).is_file()]
    if len(names) < max(10, 0.99 * len(captions)):  # Flickr8k itself names one that it lacks
        raise ValueError(
            f"{file} names {len(captions)} pictures, and {folder} has {len(names)} of them. "
            "Expected at least 10, in lines of name.jpg#0, tab, caption."
        )
    pictures = np.zeros((len(names), SIDE, SIDE, 3), "uint8")
    for row, name in enumerate(names := np.random.default_rng(0).permutation(names).tolist()):
        with Image.open(Path(folder, name)) as picture:
            pictures[row] = ImageOps.exif_transpose(picture).convert("RGB").resize((SIDE, SIDE))
    texts, cut = [captions[name] for name in names], len(names) // 10
    return [(pictures[cut:], texts[cut:]), (pictures[:cut], texts[:cut])]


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


def main(run: common.Run) -> None:
    args = run.args
    if bool(args.images) != bool(args.captions):
        raise ValueError("--images and --captions go together. Give both.")
    (x, captions), (x_test, answers) = (
        own_pictures(args.images, args.captions)
        if args.images
        else digit_scenes(400 if args.quick else 60_000)
    )
    owners, texts = zip(
        *[(row, text) for row, own in enumerate(captions) for text in own], strict=True
    )
    words = ["", "", "", *dict(Counter(" ".join(texts).split()).most_common(MOST_WORDS))]
    ids = {word: index for index, word in enumerate(words)}
    tokens = keras.utils.pad_sequences(
        [[ids[w] for w in text.split() if w in ids] for text in texts], padding="post"
    )
    previous, expected = zoo.models.teacher_forced(tokens)

    def render(made: Any) -> Any:
        return tf.strings.strip(tf.strings.reduce_join(tf.gather(words, made), 1, separator=" "))

    small = [
        part[:, ::2, ::2].reshape(len(part), -1).astype("float32") for part in (x[:20_000], x_test)
    ]
    nearest, decoders = pairwise_distances_argmin(small[1], small[0]), {}
    outputs = {"naive": [captions[row][0] for row in nearest]}
    for name, attention in (("no_attention", None), ("best", "dot")):
        model = run.train(
            name,
            lambda attention=attention: network(x.shape[1:], len(words), attention),  # type: ignore[misc]
            (x[list(owners)], previous),
            expected,
            loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
            epochs=int(np.clip(600 / len(texts) ** 0.5, 2, 30)),
            batch_size=32,
            rate=3e-3,
            cycle=True,
            decay=0.05,
        )
        decoders[name] = zoo.Decoder(model, tokens.shape[1], width=3, render=render)
        result = decoders[name].decode(x_test)
        outputs[name] = [text.decode() for text in result["output"]]
    exact = {}
    for name, made in outputs.items():
        exact[name] = np.mean([text in own for text, own in zip(made, answers, strict=True)])
        references = list(itertools.zip_longest(*answers))
        run.score(name, exact=exact[name], bleu=sacrebleu.corpus_bleu(made, references).score)

    shares = decoders["best"].alignment(x_test[:2], result["tokens"][:2])
    for row, line in enumerate(run.plot("attention", len(shares), 8, (14, 4.2)).reshape(-1, 8)):
        for axes, word, share in zip(line, outputs["best"][row].split(), shares[row], strict=False):
            axes.imshow(x_test[row], cmap="gray", extent=(0, 1, 0, 1))
            grid = share.reshape(round(len(share) ** 0.5), -1)
            axes.imshow(
                grid, cmap="inferno", alpha=0.6, extent=(0, 1, 0, 1), interpolation="bicubic"
            )
            axes.set_title(word)
        for axes in line:
            axes.axis("off")
    run.finish(
        decoders["best"],
        f"Of {len(x_test):,} test pictures, {exact['best']:.1%} get exactly the right caption; "
        f"copying the nearest training picture's gets {exact['naive']:.1%}.",
    )


if __name__ == "__main__":
    common.launch(
        main,
        __doc__,
        images={"metavar": "DIR", "help": "your own pictures"},
        captions={"metavar": "FILE", "help": "their captions, in Flickr8k's layout"},
    )

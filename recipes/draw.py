"""Draw a scene from its caption, a patch a step, attending to the words (after Mansimov et al.).

The scenes are composed from MNIST digits, and their captions are generated. A patch is one of a
few hundred found by k-means, so drawing is decoding tokens, just as translating is.
"""

import functools

import common
import keras
import numpy as np
import tensorflow as tf
from sklearn.cluster import MiniBatchKMeans
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge

import zoo
from zoo._types import Array, Tensor
from zoo.datasets.scenes import Scenes
from zoo.evaluation.verdicts import compare

GRID = 4  # patches along a side
PATCH = 14  # pixels along a patch's side
SIDE = GRID * PATCH
DIGIT = 28
CODES = 256
BLANK_ID = 3  # the patch with no ink; the ids before it are padding, start and end
EMPTY_PLACE = 10  # the judge's class after the ten digits
ARTIST_DIGITS = 30_000  # the first half of MNIST; the judge learns from the other
LINEAR_SCENES = 5000
LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


def as_tokens(images: Array, seed: int) -> tuple[Array, Array]:
    """Each scene's patches as ids, in reading order, and the pixels that each id stands for."""
    patches = images.reshape(-1, GRID, PATCH, GRID, PATCH).swapaxes(2, 3).reshape(-1, PATCH**2)
    inked = patches.any(axis=1)
    codes = MiniBatchKMeans(CODES, random_state=seed).fit(patches[inked][:50_000])
    tokens = np.where(inked, BLANK_ID + 1 + codes.predict(patches), BLANK_ID)
    blanks = np.zeros((BLANK_ID + 1, PATCH**2), "float32")
    return tokens.reshape(len(images), -1), np.vstack([blanks, codes.cluster_centers_])


def render(code_book: Array, tokens: Tensor) -> Tensor:
    grid = tf.reshape(tf.gather(code_book, tokens), (-1, GRID, GRID, PATCH, PATCH))
    return tf.reshape(tf.transpose(grid, (0, 1, 3, 2, 4)), (-1, SIDE, SIDE))


def linear_drawings(train: Scenes, captions: Array) -> Array:
    """A baseline: a linear map from runs of words to pixels."""
    runs = CountVectorizer(ngram_range=(1, 5))
    counts = runs.fit_transform(train.captions[:LINEAR_SCENES]).toarray()
    linear = Ridge().fit(counts, train.images[:LINEAR_SCENES].reshape(-1, SIDE**2))
    return linear.predict(runs.transform(captions).toarray()).reshape(-1, SIDE, SIDE)


def train_judge(run: common.Run, digits: Array, labels: Array) -> keras.Model:
    """It reads a digit, or says that a place is empty, which it learns from faint smudges."""
    smudges = 0.2 * digits[-len(digits) // 10 :, ::-1] ** 4
    return run.train(
        "judge",
        lambda: zoo.models.dense((DIGIT, DIGIT), EMPTY_PLACE + 1, units=(256, 128)),
        np.concatenate([digits, smudges]),
        np.pad(labels, (0, len(smudges)), constant_values=EMPTY_PLACE),
        loss=LOSS,
        epochs=5,
        batch_size=64,
        rate=5e-3,
        cycle=True,
    )


def judged_right(judge: keras.Model, images: Array, corners: Array, digits: Array) -> Array:
    """For each scene, whether the judge finds both digits in their places."""
    crops = [
        image[top : top + DIGIT, left : left + DIGIT]
        for image, places in zip(images.clip(0, 1), corners, strict=True)
        for top, left in places
    ]
    found = judge.predict(np.array(crops), verbose=0).argmax(axis=1)
    return (found.reshape(digits.shape) == digits).all(axis=1)


def plot_steps(run: common.Run, code_book: Array, tokens: Array, captions: Array) -> None:
    shown = np.linspace(0, len(captions) - 1, 5).astype(int)
    steps = range(2, GRID**2 + 1, 2)
    for line, row in zip(run.plot("steps", len(shown), len(steps), (12, 8.5)), shown, strict=True):
        for axes, step in zip(line, steps, strict=True):
            so_far = np.where(np.arange(GRID**2) < step, tokens[row], BLANK_ID)
            axes.imshow(render(code_book, so_far)[0], cmap="gray", vmin=0, vmax=1)
            axes.set(xticks=[], yticks=[], xlabel=f"step {step}")
        line[-1].set_title(captions[row], loc="right", fontsize=9)


def main(run: common.Run) -> None:
    (digits, labels), unseen = zoo.datasets.mnist()
    count = 500 if run.args.quick else ARTIST_DIGITS
    train = zoo.datasets.scenes(
        digits[:ARTIST_DIGITS], labels[:ARTIST_DIGITS], count, left_out=False
    )
    test = zoo.datasets.scenes(*unseen, count // 10, left_out=True)
    captions, rows = np.unique(test.captions, return_index=True)  # each left-out caption once

    vocabulary = keras.layers.TextVectorization()
    vocabulary.adapt(train.captions[:2000])
    words = vocabulary.vocabulary_size()
    tokens, code_book = as_tokens(train.images, run.args.seed)
    previous, expected = zoo.models.teacher_forced(tokens)
    model = run.train(
        "best",
        lambda: zoo.models.encoder_decoder((None,), len(code_book), vocab_size=words, units=96),
        (np.array(vocabulary(train.captions)), previous),
        expected,
        loss=LOSS,
        epochs=4,
        batch_size=64,
        rate=5e-3,
        cycle=True,
    )
    decoder = zoo.Decoder(model, GRID**2, render=functools.partial(render, code_book))
    decoded = decoder.decode(np.array(vocabulary(captions)))

    drawings = {
        "naive": np.broadcast_to(train.images.mean(axis=0), decoded["output"].shape),
        "dense": linear_drawings(train, captions),
        "best": decoded["output"],
        "real scenes": test.images[rows],
    }
    judge = train_judge(run, digits[-count:], labels[-count:])
    right = {}
    for name, images in drawings.items():
        right[name] = judged_right(judge, images, test.corners[rows], test.digits[rows])
        run.score(name, right=right[name].mean())

    plot_steps(run, code_book, decoded["tokens"], captions)
    run.texts["words.txt"] = "\n".join(vocabulary.get_vocabulary())
    run.finish(
        decoder,
        f"Of {len(captions)} captions with pairs of digits left out of training, the judge finds "
        f"both digits in their places in {right['best'].mean():.1%}. That "
        f"{compare(~right['best'], ~right['dense']).verb} a linear model, at "
        f"{right['dense'].mean():.1%}.",
    )


if __name__ == "__main__":
    common.launch(main, __doc__)

"""Draw a scene from its caption, a patch a step, attending to the words (after Mansimov et al.).

The scenes are composed from MNIST digits, and their captions are generated. A patch is one of a
few hundred found by k-means, so drawing is decoding tokens, just as translating is.
"""

from typing import Any

import common
import keras
import numpy as np
import tensorflow as tf
from sklearn.cluster import MiniBatchKMeans
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge

import zoo

GRID, PATCH, CODES, FIRST_ID, DIGIT = 4, 14, 256, 3, 28
LOGITS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


def patches(images: np.ndarray) -> np.ndarray:
    """(scenes * 16, pixels), in reading order."""
    return images.reshape(-1, GRID, PATCH, GRID, PATCH).swapaxes(2, 3).reshape(-1, PATCH**2)


def main(run: common.Run) -> None:
    (digits, labels), unseen = zoo.datasets.mnist()
    count = 500 if run.args.quick else 30_000
    known = zoo.datasets.scenes(digits[:30_000], labels[:30_000], count, False)
    test = zoo.datasets.scenes(*unseen, count // 10, True)
    rows = np.unique(test.captions, return_index=True)[1]  # each left-out caption once
    vocabulary = keras.layers.TextVectorization()
    vocabulary.adapt(known.captions[:2000])
    source, wanted = (
        np.array(vocabulary(c)) for c in (known.captions, np.take(test.captions, rows))
    )

    pieces = patches(known.images)
    inked = pieces.any(1)
    codes = MiniBatchKMeans(CODES, random_state=run.args.seed).fit(pieces[inked][:50_000])
    book = np.vstack([np.zeros((FIRST_ID + 1, PATCH**2), "float32"), codes.cluster_centers_])
    tokens = FIRST_ID + np.where(inked, 1 + codes.predict(pieces), 0).reshape(count, -1)
    previous, expected = zoo.models.teacher_forced(tokens)

    def render(made: Any) -> Any:
        grid = tf.reshape(tf.gather(book, made), (-1, GRID, GRID, PATCH, PATCH))
        return tf.reshape(tf.transpose(grid, (0, 1, 3, 2, 4)), (-1, GRID * PATCH, GRID * PATCH))

    size = vocabulary.vocabulary_size()
    options: dict = {"batch_size": 64, "rate": 5e-3, "cycle": True}
    model = run.train(
        "best",
        lambda: zoo.models.encoder_decoder((None,), len(book), vocab_size=size, units=96),
        (source, previous),
        expected,
        loss=LOGITS,
        epochs=4,
        **options,
    )
    decoder = zoo.Decoder(model, GRID**2, render=render)
    result = decoder.decode(wanted)

    # Baselines: the mean scene, and a linear map from runs of words to pixels.
    runs, flat = (
        CountVectorizer(ngram_range=(1, 5)),
        known.images[:5000].reshape(-1, (GRID * PATCH) ** 2),
    )
    linear = Ridge().fit(runs.fit_transform(known.captions[:5000]).toarray(), flat)
    drawn = {
        "naive": np.broadcast_to(known.images.mean(0), result["output"].shape),
        "dense": linear.predict(runs.transform(np.take(test.captions, rows)).toarray()),
        "best": result["output"],
        "real scenes": test.images[rows],
    }

    # The judge learns from other digits than the artist, and has a class for an empty place.
    seen = np.concatenate([digits[-count:], 0.2 * digits[-count // 10 :, ::-1] ** 4])
    classes = np.pad(labels[-count:], (0, count // 10), constant_values=10)
    judge = run.train(
        "judge",
        lambda: zoo.models.dense((DIGIT, DIGIT), 11, units=(256, 128)),
        seen,
        classes,
        loss=LOGITS,
        epochs=5,
        **options,
    )
    right = {}
    for name, images in drawn.items():
        scenes = zip(
            images.reshape(result["output"].shape).clip(0, 1), test.corners[rows], strict=True
        )
        crops = np.array(
            [image[r : r + DIGIT, c : c + DIGIT] for image, own in scenes for r, c in own]
        )
        found = judge.predict(crops, verbose=0).argmax(1).reshape(-1, 2)
        right[name] = np.mean((found == test.digits[rows]).all(1))
        run.score(name, right=right[name])

    shown = np.linspace(0, len(rows) - 1, 5).astype(int)
    for line, row in zip(run.plot("steps", len(shown), 8, (12, 8.5)), shown, strict=True):
        for axes, step in zip(line, range(2, GRID**2 + 1, 2), strict=True):
            so_far = result["tokens"][row] * (np.arange(GRID**2) < step)
            axes.imshow(render(so_far)[0], cmap="gray", vmin=0, vmax=1)
            axes.set(xticks=[], yticks=[], xlabel=f"step {step}")
        line[-1].set_title(test.captions[rows[row]], loc="right", fontsize=9)
    run.texts["words.txt"] = "\n".join(vocabulary.get_vocabulary())
    run.finish(
        decoder,
        f"Of {len(rows)} captions with pairs of digits left out of training, the judge finds both "
        f"digits in their places in {right['best']:.1%}; for a linear model, {right['dense']:.1%}.",
    )


if __name__ == "__main__":
    common.launch(main, __doc__)

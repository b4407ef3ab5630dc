"""Read handwritten digits as sequences of pixel rows, or of single pixels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import common
import keras
import numpy as np
import tensorflow as tf
from sklearn.metrics import ConfusionMatrixDisplay

import zoo
from zoo.evaluation.verdicts import compare

CLASSES, BATCH, CLASSIC_SAMPLES = 10, 128, 100_000
TURN, SHEAR, STRETCH, SHIFT = 0.2, 0.15, 0.12, 0.07  # radians, slope, and parts of the side
POOL, GROUP = 4, 4  # steps to a maximum, and maxima to a step of the GRU: not an image's row


class Training(NamedTuple):
    epochs: int
    batch: int
    rate: float


BY_ORDER = {
    "rows": Training(epochs=18, batch=BATCH, rate=6e-3),
    "pixels": Training(epochs=24, batch=64, rate=5e-3),
    "permuted": Training(epochs=4, batch=64, rate=3e-3),
}
DENSE_ON_ROWS = Training(epochs=18, batch=BATCH, rate=3e-3)
DENSE_ON_PIXELS = Training(epochs=9, batch=32, rate=3e-3)


def distorted(images: np.ndarray, labels: np.ndarray, seed: int) -> tf.data.Dataset:
    """Shuffled batches, each image under a small affine map that is new in every epoch."""
    side = images.shape[1]
    centre = (side - 1) / 2

    def distort(rows: tf.Tensor, key: tf.Tensor) -> tuple:
        draws = tf.random.stateless_uniform((6, tf.size(rows)), (key, seed), -1, 1)
        wider, taller, turn, shear, across, down = tf.unstack(draws)
        a = 1 + STRETCH * wider
        b = TURN * turn + SHEAR * shear
        c = -TURN * turn
        d = 1 + STRETCH * taller
        across = side * SHIFT * across + centre * (1 - (a + b))
        down = side * SHIFT * down + centre * (1 - (c + d))
        maps = tf.stack([a, b, across, c, d, down, 0 * a, 0 * a], axis=1)
        moved = keras.ops.image.affine_transform(tf.gather(pixels, rows), maps)
        return moved[..., 0], tf.one_hot(tf.gather(labels, rows), CLASSES)

    pixels = tf.constant(images[..., None])
    rows = tf.data.Dataset.range(len(images)).shuffle(len(images), seed).batch(BATCH)
    keys = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
    return tf.data.Dataset.zip(rows, keys).map(distort)


def oscillators(x: keras.KerasTensor, units: int, **options: Any) -> keras.KerasTensor:
    """An LRU whose frequencies stay as drawn: over many steps, a small change scrambles a phase."""
    layer = zoo.layers.LRU(units, **options)
    y = layer(keras.layers.Rescaling(3, -0.4)(x))  # to about mean 0 and variance 1
    layer.cell.theta_log.trainable = False
    return y


def by_pixels(shape: tuple[int, int]) -> keras.Model:
    """Reads a pixel a step. An LRU finds strokes in the near past; a slower GRU joins them."""
    images = keras.Input(shape)
    x = keras.layers.Reshape((-1, 1))(images)
    x = oscillators(
        x, 32, state_units=48, radii=(0.95, 0.99), max_phase=np.pi / 2, return_sequences=True
    )
    x = keras.layers.ReLU()(keras.layers.MaxPooling1D(POOL)(x))
    x = keras.layers.Dropout(0.1)(keras.layers.Reshape((-1, GROUP * x.shape[2]))(x))
    x = zoo.layers.GRU(128)(x)
    return zoo.models.Network(images, keras.layers.Dense(CLASSES)(x))


def by_permuted_pixels(shape: tuple[int, int]) -> keras.Model:
    """Reads a pixel a step, under one fixed shuffle. Only the LRU's last output is classified."""
    images = keras.Input(shape)
    order = np.random.default_rng(0).permutation(shape[0] * shape[1])
    x = keras.ops.take(keras.layers.Reshape((-1, 1))(images), order, axis=1)
    x = oscillators(x, 384, radii=(0.998, 0.9995), max_phase=np.pi)
    x = keras.layers.Dropout(0.1)(keras.layers.Activation("gelu")(x))
    x = keras.layers.Dense(256, "gelu")(x)
    return zoo.models.Network(images, keras.layers.Dense(CLASSES)(x))


def by_rows(shape: tuple[int, int]) -> keras.Model:
    return zoo.models.bidirectional(shape, CLASSES, cell="gru", units=88, num_layers=2)


def main(run: common.Run) -> None:
    (x, y), (x_test, y_test) = getattr(zoo.datasets, run.args.dataset)()
    if run.args.quick:
        x, y = x[:2000], y[:2000]
    shape, order = x.shape[1:], run.args.order
    models = {}

    if (
        order == "rows"
    ):  # The classic: 100,000 samples through one LSTM, in ten parts for the curve.
        seen = np.random.default_rng(run.args.seed).permutation(np.arange(CLASSIC_SAMPLES) % len(x))
        models["classic"] = run.train(
            "classic",
            lambda: zoo.models.stacked_lstm(shape, CLASSES, units=128, num_layers=1, dropout=0),
            tf.data.Dataset.from_tensor_slices((x[seen], y[seen])).batch(BATCH).repeat(),
            loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
            epochs=10,
            steps_per_epoch=CLASSIC_SAMPLES // BATCH // 10,
        )

    # Smoothed labels and a one-cycle rate; distortions too, except in the pixel benchmarks, whose
    # published figures have none. A thirtieth of the training images is held out to watch.
    cut = len(x) - len(x) // 30
    targets = keras.utils.to_categorical(y, CLASSES)

    def train(name: str, build: Callable[[], keras.Model], training: Training) -> None:
        data: dict = {"x": x[:cut], "y": targets[:cut], "batch_size": training.batch}
        if order == "rows":
            data = {"x": distorted(x[:cut], y[:cut], run.args.seed)}
        models[name] = run.train(
            name,
            build,
            **data,
            validation_data=(x[cut:], targets[cut:]),
            validation_batch_size=BATCH,
            loss=keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.1),
            epochs=training.epochs,
            rate=training.rate,
            cycle=True,
            decay=0.05,
        )

    dense = DENSE_ON_ROWS if order == "rows" else DENSE_ON_PIXELS
    train("dense", lambda: zoo.models.dense(shape, CLASSES, units=(256, 256)), dense)
    best = {"rows": by_rows, "pixels": by_pixels, "permuted": by_permuted_pixels}[order]
    train("best", lambda: best(shape), BY_ORDER[order])

    logits = {name: model.predict(x_test, verbose=0) for name, model in models.items()}
    wrong = {"naive": y_test != np.bincount(y).argmax()}
    wrong |= {name: scores.argmax(1) != y_test for name, scores in logits.items()}
    accuracy = {name: 1 - np.mean(mistakes) for name, mistakes in wrong.items()}
    for name, value in accuracy.items():
        run.score(name, accuracy=value)

    guess = logits["best"].argmax(1)
    axes = run.plot("confusion", size=(6.5, 6))
    ConfusionMatrixDisplay.from_predictions(y_test, guess, ax=axes, cmap="Blues", colorbar=False)
    margin = logits["best"].max(1) - logits["best"][np.arange(len(guess)), y_test]
    worst = np.argsort(-margin)[: min(24, np.sum(guess != y_test))]
    for index, axes in enumerate(run.plot("mistakes", 3, 8).ravel()):
        axes.axis("off")
        for row in worst[index : index + 1]:
            axes.imshow(x_test[row], cmap="gray_r")
            axes.set_title(f"{y_test[row]} read as {guess[row]}", fontsize=9)

    verb = compare(wrong["best"], wrong["dense"]).verb
    run.finish(
        models["best"],
        f"On {len(y_test):,} test images the network {verb} the dense baseline: "
        f"{accuracy['best']:.2%} against {accuracy['dense']:.2%}.",
    )


if __name__ == "__main__":
    common.launch(
        main,
        __doc__,
        dataset={"choices": ["mnist", "digits"], "default": "mnist"},
        order={"choices": list(BY_ORDER), "default": "rows"},
    )

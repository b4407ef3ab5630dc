"""Read handwritten digits as sequences of pixel rows, or of single pixels."""

import common
import keras
import numpy as np
import tensorflow as tf
from sklearn.metrics import ConfusionMatrixDisplay

import zoo

CLASSES, BATCH, CLASSIC_SAMPLES = 10, 128, 100_000
TURN, SHEAR, STRETCH, SHIFT = 0.2, 0.15, 0.12, 0.07  # radians, slope, and parts of the side


def distorted(images: np.ndarray, labels: np.ndarray, seed: int) -> tf.data.Dataset:
    """Shuffled batches, each image under a small affine map that is new in every epoch."""
    side, centre = images.shape[1], (images.shape[1] - 1) / 2

    def distort(rows: tf.Tensor, key: tf.Tensor) -> tuple:
        u = tf.unstack(tf.random.stateless_uniform((6, tf.size(rows)), (key, seed), -1, 1))
        a, b = 1 + STRETCH * u[0], TURN * u[2] + SHEAR * u[3]
        c, d = -TURN * u[2], 1 + STRETCH * u[1]
        across, down = (
            side * SHIFT * v + centre * (1 - s) for v, s in ((u[4], a + b), (u[5], c + d))
        )
        maps = tf.stack([a, b, across, c, d, down, 0 * a, 0 * a], axis=1)
        moved = keras.ops.image.affine_transform(tf.gather(pixels, rows), maps)
        return moved[..., 0], tf.one_hot(tf.gather(labels, rows), CLASSES)

    pixels = tf.constant(images[..., None])
    rows = tf.data.Dataset.range(len(images)).shuffle(len(images), seed).batch(BATCH)
    keys = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
    return tf.data.Dataset.zip(rows, keys).map(distort)


def by_pixels(shape: tuple[int, int], permuted: bool) -> keras.Model:
    """Takes images, and reads them a pixel a step: in order, or under one fixed shuffle."""
    steps, images = shape[0] * shape[1], keras.Input(shape)
    order = np.random.default_rng(0).permutation(steps) if permuted else np.arange(steps)
    pixels = keras.ops.take(keras.layers.Reshape((steps, 1))(images), order, axis=1)
    reader = zoo.models.long_memory(zoo.models.gru((steps, 1), CLASSES, units=96), steps)
    return zoo.models.Network(images, reader(keras.layers.Rescaling(6, -1)(pixels)))


def main(run: common.Run) -> None:
    (x, y), (x_test, y_test) = getattr(zoo.datasets, run.args.dataset)()
    if run.args.quick:
        x, y = x[:2000], y[:2000]
    shape, rows, models = x.shape[1:], run.args.order == "rows", {}

    if rows:  # The classic: 100,000 samples through one LSTM, in ten parts for the loss curve.
        seen = np.random.default_rng(run.args.seed).permutation(np.arange(CLASSIC_SAMPLES) % len(x))
        models["classic"] = run.train(
            "classic",
            lambda: zoo.models.stacked_lstm(shape, CLASSES, units=128, num_layers=1, dropout=0),
            tf.data.Dataset.from_tensor_slices((x[seen], y[seen])).batch(BATCH).repeat(),
            loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
            epochs=10,
            steps_per_epoch=CLASSIC_SAMPLES // BATCH // 10,
        )

    def best() -> keras.Model:
        if rows:
            return zoo.models.bidirectional(shape, CLASSES, cell="gru", units=88, num_layers=2)
        return by_pixels(shape, permuted=run.args.order == "permuted")

    # Smoothed labels and a one-cycle rate; distortions too, except in the pixel benchmarks, whose
    # published figures have none. A thirtieth of the training images is held out to watch.
    cut, targets = len(x) - len(x) // 30, keras.utils.to_categorical(y, CLASSES)
    for name, build, rate in (
        ("dense", lambda: zoo.models.dense(shape, CLASSES, units=(256, 256)), 3e-3),
        ("best", best, 6e-3),
    ):
        models[name] = run.train(
            name,
            build,
            distorted(x[:cut], y[:cut], run.args.seed) if rows else x[:cut],
            None if rows else targets[:cut],
            batch_size=None if rows else 32,
            validation_data=(x[cut:], targets[cut:]),
            validation_batch_size=BATCH,
            loss=keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.1),
            epochs=18 if rows else 9,
            rate=rate,
            cycle=True,
            decay=0.05,
        )

    accuracy = {"naive": np.mean(y_test == np.bincount(y).argmax())}
    logits = {name: model.predict(x_test, verbose=0) for name, model in models.items()}
    accuracy |= {name: np.mean(scores.argmax(1) == y_test) for name, scores in logits.items()}
    for name, value in accuracy.items():
        run.score(name, accuracy=value)

    guess, axes = logits["best"].argmax(1), run.plot("confusion", size=(6.5, 6))
    ConfusionMatrixDisplay.from_predictions(y_test, guess, ax=axes, cmap="Blues", colorbar=False)
    margin = logits["best"].max(1) - logits["best"][np.arange(len(guess)), y_test]
    worst = np.argsort(-margin)[: min(24, np.sum(guess != y_test))]
    for index, axes in enumerate(run.plot("mistakes", 3, 8).ravel()):
        axes.axis("off")
        for row in worst[index : index + 1]:
            axes.imshow(x_test[row], cmap="gray_r")
            axes.set_title(f"{y_test[row]} read as {guess[row]}", fontsize=9)

    verb = "beats" if accuracy["best"] > accuracy["dense"] else "does not beat"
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
        order={"choices": ["rows", "pixels", "permuted"], "default": "rows"},
    )

"""Predict the next character of Shakespeare, with state carried from one batch to the next."""

import functools
import time
from pathlib import Path

import common
import keras
import numpy as np

import zoo

CELLS = {"LSTM": "stacked_lstm", "GRU": "gru", "QRNN": "qrnn"}
BATCH, STEPS, CONTEXT, DISCOUNT = 32, 64, 8, 0.9


def in_lanes(ids: np.ndarray) -> np.ndarray:
    """Chunks in an order that has each row of a batch continue that row of the batch before."""
    lanes = ids[: len(ids) // (BATCH * STEPS) * BATCH * STEPS].reshape(BATCH, -1, STEPS)
    return lanes.swapaxes(0, 1).reshape(-1, STEPS)


def n_gram_loss(ids: np.ndarray, cut: int, order: int) -> float:
    """Nats a character after `cut`, for interpolated Kneser-Ney counted on what comes before."""
    grams, symbols = [np.zeros(len(ids), "int64")], ids.max()
    for length in range(order):  # grams[n][t] numbers the n characters that end at t
        grams.append(
            np.unique(grams[-1] * (symbols + 1) + np.roll(ids, length), return_inverse=True)[1]
        )
    chance = np.full(len(ids) - cut, 1 / symbols)
    for length in range(1, order + 1):
        gram, context, places = grams[length], np.roll(grams[length - 1], 1), np.arange(cut)
        if length < order:  # a lower order counts each longer gram once
            places = np.unique(grams[length + 1][:cut], return_index=True)[1]
        kinds = np.unique(gram[:cut], return_index=True)[1]
        count, total, followers = (
            np.bincount(codes[rows], minlength=len(ids))[codes[cut:]]
            for codes, rows in ((gram, places), (context, places), (context, kinds))
        )
        mixed = np.maximum(count - DISCOUNT, 0) + DISCOUNT * followers * chance
        chance = np.where(total > 0, mixed / np.maximum(total, 1), chance)
    return float(-np.log(chance).mean())


def main(run: common.Run) -> None:
    text = (
        Path(run.args.text).read_text("utf-8") if run.args.text else zoo.datasets.tiny_shakespeare()
    )
    letters, ids = np.unique(list(text[:30_000] if run.args.quick else text), return_inverse=True)
    ids, size, cut = (ids + 1).astype("int32"), len(letters) + 1, len(ids) * 9 // 10  # 0 is padding
    if cut <= BATCH * STEPS:
        raise ValueError(f"The text has {len(ids):,} characters. At least 3,000 are needed.")
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    run.score("naive", loss=n_gram_loss(ids, cut, 1))
    run.score("6-gram", loss=(counted := n_gram_loss(ids, cut, 6)))

    def dense() -> keras.Model:
        body = zoo.models.dense((CONTEXT, 24), size, units=(256, 256))
        return keras.Sequential(
            [keras.Input((CONTEXT,), dtype="int32"), keras.layers.Embedding(size, 24), body]
        )

    windows = np.lib.stride_tricks.sliding_window_view(ids[:-1], CONTEXT)
    known = (windows[: cut - CONTEXT], ids[CONTEXT:cut])
    model = run.train(
        "dense", dense, *known, loss=loss, epochs=2, batch_size=512, rate=5e-3, cycle=True
    )
    run.score("dense", loss=loss(ids[cut:], model.predict(windows[cut - CONTEXT :], 4096, 0)))

    streams, losses = {}, {}
    for cell in run.args.cells:
        options = {"units": 32 if run.args.quick else 208, "num_layers": 2, "dropout": 0.1}
        options |= {"vocab_size": size, "return_sequences": True}
        build = functools.partial(zoo.models.build, CELLS[cell], (None,), size, **options)
        began = time.process_time()
        model = run.train(
            cell,
            functools.partial(build, stateful_batch=BATCH),
            in_lanes(ids[: cut - 1]),
            in_lanes(ids[1:cut]),
            loss=loss,
            epochs=5,
            batch_size=BATCH,
            shuffle=False,
            rate=8e-3,
            cycle=True,
            decay=0.2,
        )
        seconds, streams[cell] = time.process_time() - began, zoo.Stream(model)
        losses[cell] = float(loss(ids[None, cut:], streams[cell].run(ids[None, cut - 1 : -1])[0]))
        run.score(cell, loss=losses[cell], cpu_seconds=seconds)

    best, rng = min(losses, key=losses.__getitem__), np.random.default_rng(run.args.seed)
    run.score("best", loss=losses[best])

    def sample(logits: np.ndarray) -> np.ndarray:
        return 1 + np.argmax(logits[:, 1:] / 0.7 + rng.gumbel(size=size - 1), axis=1)

    made = "".join(letters[streams[best].generate(ids[None, :STEPS], 400, feed=sample)[0] - 1])
    run.texts["sample.txt"], run.texts["letters.txt"] = made, "".join(letters)
    verb = "beats" if losses[best] < counted else "does not beat"
    run.finish(
        streams[best],
        f"{made}\n\nOn the last tenth of the text the {best} {verb} the 6-gram model: "
        f"{losses[best]:.3f} nats a character against {counted:.3f}.",
    )


if __name__ == "__main__":
    common.launch(
        main,
        __doc__,
        text={"metavar": "FILE", "help": "your own text, in UTF-8"},
        cells={"nargs": "+", "choices": list(CELLS), "default": list(CELLS)},
    )

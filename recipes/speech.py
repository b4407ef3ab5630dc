"""Transcribe strings of spoken digits: log-mel features, convolution, bidirectional GRU and CTC."""

import functools
from collections.abc import Iterator
from typing import Any

import common
import keras
import numpy as np
import tensorflow as tf
from keras import ops
from scipy import signal
from scipy.io import wavfile

import zoo
from zoo.training.buckets import dataset

jiwer = common.extra("jiwer")
RATE, FRAME, HOP, MELS, BLANK, BATCH, LONGEST = 8000, 256, 80, 32, 10, 16, 600


def read_wav(path: str) -> np.ndarray:
    """Mono at the model's rate, whatever the file's rate, channels and sample type."""
    try:
        rate, wave = wavfile.read(path)
    except Exception as error:  # scipy has no one error for a damaged file
        raise ValueError(f"Cannot read {path} ({error}). Give an uncompressed WAV file.") from None
    if not rate or not 0 < len(wave) <= LONGEST * rate or not np.isfinite(wave).all():
        raise ValueError(f"{path} must hold some sound, and at most {LONGEST} seconds of it.")
    wave = wave.reshape(len(wave), -1).mean(1, dtype=float)
    return signal.resample_poly(wave - wave.mean(), RATE, rate).astype("float32")


def log_mel(waves: Any) -> Any:
    """(batch, samples) to (batch, frames, bands), in a 60 dB range below each one's peak."""
    waves /= tf.reduce_max(tf.abs(waves), 1, keepdims=True) + 1e-12
    power = tf.abs(tf.signal.stft(tf.pad(waves, [(0, 0), (FRAME, FRAME)]), FRAME, HOP)) ** 2
    bands = power @ tf.signal.linear_to_mel_weight_matrix(MELS, FRAME // 2 + 1, RATE, 60, 3800)
    return tf.math.log(bands / (tf.reduce_max(bands, (1, 2), True) + 1e-12) + 1e-6) / 4 + 2.5


def utterances(clips: Any, rng: np.random.Generator, vary: bool) -> Iterator[tuple]:
    """Each speaker's recordings, each used once, joined into strings of 1 to 5 with pauses."""
    for _, own in clips.groupby("speaker"):
        order, ends = rng.permutation(len(own)), np.cumsum(rng.integers(1, 6, len(own)))
        for rows in np.split(order, ends[ends < len(own)]):
            parts = [np.zeros(rng.integers(RATE // 5))]
            for wave in own["wave"].to_numpy()[rows]:
                if vary:  # faster or slower, louder or softer
                    times = np.arange(0, len(wave) - 1, rng.uniform(0.87, 1.15))
                    wave = np.interp(times, np.arange(len(wave)), wave) * rng.uniform(0.5, 1)
                parts += [wave, np.zeros(rng.integers(RATE // 5))]
            yield np.concatenate(parts).astype("float32"), own["digit"].to_numpy()[rows].tolist()


def batches(clips: Any, seed: int) -> Iterator[tuple]:
    """Waves in noise, with labels padded with BLANK. A few rows are noise alone."""
    rng = np.random.default_rng(seed)
    while True:
        made = sorted(utterances(clips, rng, vary=True), key=lambda pair: len(pair[0]))
        for start in rng.permutation(range(0, len(made), BATCH)):
            part = made[start : start + BATCH]
            waves = keras.utils.pad_sequences([w for w, _ in part], None, "float32", "post")
            labels = keras.utils.pad_sequences([d for _, d in part], 5, padding="post", value=BLANK)
            hiss = np.abs(waves).max(1, keepdims=True) * 10 ** rng.uniform(-5, -1.7, (len(part), 1))
            empty = rng.random(len(part)) < 0.02
            waves[empty], labels[empty] = 0, BLANK
            yield waves + np.float32(hiss) * rng.standard_normal(waves.shape, "float32"), labels


@keras.saving.register_keras_serializable("recipes")
class Features(keras.Layer):
    """Log-mel bands. In training, the spectrum is tilted, and a stretch of bands is hidden."""

    def build(self, input_shape: tuple) -> None:
        self.seeds = keras.random.SeedGenerator()

    def call(self, waves: Any, training: bool = False) -> Any:
        x, bands = log_mel(waves), ops.linspace(-1.0, 1.0, MELS)
        if not training:
            return x
        tilt, at, half = ops.unstack(
            keras.random.uniform((3, ops.shape(x)[0], 1, 1), -1, 1, seed=self.seeds), 3
        )
        return ops.where(ops.abs(bands - at) < half / 5, 0, x + tilt * bands / 3)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape[0], None, MELS


def network(recurrent: bool) -> keras.Model:
    waves = keras.Input((None,))
    x = Features()(waves)
    for filters in (96, 96) if recurrent else (96, 96, 96):
        x = zoo.layers.Convolution(filters, 5 if x.shape[2] == MELS else 7, pool=2)(x)
    if recurrent:
        options = {"cell": "gru", "units": 64, "num_layers": 2, "return_sequences": True}
        x = zoo.models.bidirectional(x.shape[1:], None, dropout=0.1, **options)(x)
    return zoo.models.Network(waves, keras.layers.Dense(BLANK + 1)(x))


def ctc(labels: Any, logits: Any) -> Any:
    """Sparse labels select TensorFlow's native op, which is many times faster than Keras's."""
    labels, frames = tf.cast(labels, tf.int32), tf.fill(tf.shape(logits)[:1], tf.shape(logits)[1])
    sparse = tf.RaggedTensor.from_tensor(labels).to_sparse()
    options = {"ignore_longer_outputs_than_inputs": True, "time_major": False}
    return tf.compat.v1.nn.ctc_loss(sparse, logits, frames, **options)


def transcribe(model: keras.Model, wave: np.ndarray) -> str:
    """The likeliest symbol of each frame, with repeats merged and blanks dropped."""
    best = model.predict_on_batch(wave[None])[0].argmax(1)
    return " ".join(map(str, best[(best != BLANK) & (np.diff(best, prepend=BLANK) != 0)]))


def main(run: common.Run) -> None:
    own, clips = run.args.wav and read_wav(run.args.wav), zoo.datasets.fsdd()
    clips = clips[::7] if run.args.quick else clips
    if run.args.speaker not in set(clips["speaker"]):
        raise ValueError(f"Expected --speaker to be one of {', '.join(clips['speaker'].unique())}.")
    stranger, models, errors = clips["speaker"] == run.args.speaker, {}, {}
    for name, test, metric in (
        ("dense", clips["test"], "word_error"),
        ("best", clips["test"], "word_error"),
        ("new_speaker", stranger, "word_error_new_speaker"),
    ):
        models[name] = model = run.train(
            name,
            functools.partial(network, recurrent=name != "dense"),
            dataset(functools.partial(batches, clips[~test], run.args.seed)),
            loss=ctc,
            epochs=30,
            steps_per_epoch=2 if run.args.quick else 60,
            rate=4e-3,
            cycle=True,
            decay=0.1,
        )
        spoken = list(utterances(clips[test], np.random.default_rng(0), vary=False))
        truth = [" ".join(map(str, digits)) for _, digits in spoken]
        errors[name] = jiwer.wer(truth, [transcribe(model, wave) for wave, _ in spoken])
        run.score(name if name == "dense" else "best", **{metric: errors[name]})
        if name != "dense":
            run.score("naive", **{metric: jiwer.wer(truth, ["0"] * len(truth))})

    wave = max(spoken, key=lambda pair: len(pair[1]))[0] if own is None else own
    above, below = run.plot("transcript", 2, size=(10, 5))
    above.imshow(np.transpose(log_mel(wave[None])[0]), origin="lower", aspect="auto")
    chances = ops.softmax(models["best"].predict_on_batch(wave[None])[0])
    below.imshow(np.transpose(chances), origin="lower", aspect="auto", cmap="Blues")
    below.set_yticks(range(BLANK + 1), [*"0123456789", "blank"])
    above.set(title=(heard := transcribe(models["best"], wave) or "no digits"), ylabel="mel band")
    run.finish(
        models["best"],
        f"Word error is {errors['best']:.1%} on the official test recordings, and "
        f"{errors['new_speaker']:.1%} on a speaker left out of training."
        + f"\n{run.args.wav}: {heard}"
        * (own is not None),
    )


if __name__ == "__main__":
    common.launch(
        main,
        __doc__,
        wav={"metavar": "FILE", "help": "a recording of your own to transcribe"},
        speaker={"default": "george", "help": "whom to leave out of the second network's training"},
    )

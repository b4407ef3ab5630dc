"""Transcribe strings of spoken digits: log-mel features, convolution, bidirectional GRU and CTC."""

import functools
from collections.abc import Iterator

import common
import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import signal
from scipy.io import wavfile

import zoo
from zoo._types import Tensor
from zoo.training.buckets import dataset

jiwer = common.extra("jiwer")

RATE = 8000  # samples a second
BLANK = 10  # the symbol after the ten digits
BATCH = 16
MOST_DIGITS = 5  # in a string
LONGEST_PAUSE = RATE // 5
LONGEST_SECONDS = 600  # of a recording to transcribe
HISS = (-5, -1.7)  # the range of the added noise's size beside the wave's peak, in powers of ten
NOISE_ALONE = 0.02  # the share of training rows with no speech, which teach it to stay silent

Utterance = tuple[np.ndarray, list[int]]  # a wave and its digits


def read_wav(path: str) -> np.ndarray:
    """Mono at the model's rate, whatever the file's rate, channels and sample type."""
    try:
        rate, wave = wavfile.read(path)
    except Exception as error:  # scipy has no one error for a damaged file
        raise ValueError(f"Cannot read {path} ({error}). Give an uncompressed WAV file.") from None
    if not rate or not 0 < len(wave) <= LONGEST_SECONDS * rate or not np.isfinite(wave).all():
        raise ValueError(f"{path} must hold some sound, and at most {LONGEST_SECONDS} seconds.")
    wave = wave.reshape(len(wave), -1).mean(1, dtype=float)
    return signal.resample_poly(wave - wave.mean(), RATE, rate).astype("float32")


def varied(wave: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Faster or slower, and softer."""
    times = np.arange(0, len(wave) - 1, rng.uniform(0.87, 1.15))
    return np.interp(times, np.arange(len(wave)), wave) * rng.uniform(0.5, 1)


def utterances(clips: pd.DataFrame, rng: np.random.Generator, vary: bool) -> Iterator[Utterance]:
    """Each speaker's recordings, each used once, joined into strings with pauses."""
    for _, own in clips.groupby("speaker"):
        order = rng.permutation(len(own))
        ends = np.cumsum(rng.integers(1, MOST_DIGITS + 1, len(own)))
        for rows in np.split(order, ends[ends < len(own)]):
            parts = [np.zeros(rng.integers(LONGEST_PAUSE))]
            for wave in own["wave"].to_numpy()[rows]:
                parts.append(varied(wave, rng) if vary else wave)
                parts.append(np.zeros(rng.integers(LONGEST_PAUSE)))
            yield np.concatenate(parts).astype("float32"), own["digit"].to_numpy()[rows].tolist()


def batches(clips: pd.DataFrame, seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Waves of like length in noise, with their labels padded with BLANK."""
    rng = np.random.default_rng(seed)
    while True:
        made = sorted(utterances(clips, rng, vary=True), key=lambda pair: len(pair[0]))
        for start in rng.permutation(range(0, len(made), BATCH)):
            spoken, digits = zip(*made[start : start + BATCH], strict=True)
            waves = keras.utils.pad_sequences(spoken, dtype="float32", padding="post")
            labels = keras.utils.pad_sequences(digits, MOST_DIGITS, padding="post", value=BLANK)
            hiss = np.abs(waves).max(1, keepdims=True) * 10 ** rng.uniform(*HISS, (len(waves), 1))
            silent = rng.random(len(waves)) < NOISE_ALONE
            waves[silent] = 0
            labels[silent] = BLANK
            yield waves + np.float32(hiss) * rng.standard_normal(waves.shape, "float32"), labels


def network(recurrent: bool) -> keras.Model:
    """Raw waves to logits for every 40 ms. The baseline has a third convolution, and no GRUs."""
    waves = keras.Input((None,))
    x = zoo.layers.LogMel(RATE)(waves)
    x = zoo.layers.Convolution(96, 5, pool=2)(x)
    x = zoo.layers.Convolution(96, 7, pool=2)(x)
    if recurrent:
        x = zoo.models.bidirectional(
            x.shape[1:],
            None,
            cell="gru",
            units=64,
            num_layers=2,
            dropout=0.1,
            return_sequences=True,
        )(x)
    else:
        x = zoo.layers.Convolution(96, 7, pool=2)(x)
    return zoo.models.Network(waves, keras.layers.Dense(BLANK + 1)(x))


def ctc(labels: Tensor, logits: Tensor) -> Tensor:
    """Sparse labels select TensorFlow's native op, which is many times faster than Keras's."""
    sparse = tf.RaggedTensor.from_tensor(tf.cast(labels, tf.int32)).to_sparse()
    frames = tf.fill(tf.shape(logits)[:1], tf.shape(logits)[1])
    options = {"ignore_longer_outputs_than_inputs": True, "time_major": False}
    return tf.compat.v1.nn.ctc_loss(sparse, logits, frames, **options)


def transcribe(model: keras.Model, wave: np.ndarray) -> str:
    """The likeliest symbol of each frame, with repeats merged and blanks dropped."""
    best = model.predict_on_batch(wave[None])[0].argmax(1)
    is_new = np.diff(best, prepend=BLANK) != 0
    return " ".join(map(str, best[is_new & (best != BLANK)]))


def train(run: common.Run, name: str, clips: pd.DataFrame) -> keras.Model:
    return run.train(
        name,
        functools.partial(network, recurrent=name != "dense"),
        dataset(functools.partial(batches, clips, run.args.seed)),
        loss=ctc,
        epochs=30,
        steps_per_epoch=2 if run.args.quick else 60,
        rate=4e-3,
        cycle=True,
        decay=0.1,
    )


def word_error(model: keras.Model | None, spoken: list[Utterance]) -> float:
    """With no model, of always answering "0"."""
    truth = [" ".join(map(str, digits)) for _, digits in spoken]
    return jiwer.wer(truth, [transcribe(model, wave) if model else "0" for wave, _ in spoken])


def plot_transcript(run: common.Run, model: keras.Model, wave: np.ndarray) -> None:
    above, below = run.plot("transcript", 2, size=(10, 5))
    features = zoo.layers.LogMel(RATE)(wave[None])[0]
    above.imshow(np.transpose(features), origin="lower", aspect="auto")
    above.set(title=transcribe(model, wave) or "no digits", ylabel="mel band")
    chances = keras.ops.softmax(model.predict_on_batch(wave[None])[0])
    below.imshow(np.transpose(chances), origin="lower", aspect="auto", cmap="Blues")
    below.set_yticks(range(BLANK + 1), [*"0123456789", "blank"])


def main(run: common.Run) -> None:
    args = run.args
    own_wave = read_wav(args.wav) if args.wav else None
    clips = zoo.datasets.fsdd()
    if args.quick:
        clips = clips[::7]
    if args.speaker not in set(clips["speaker"]):
        raise ValueError(f"Expected --speaker to be one of {', '.join(clips['speaker'].unique())}.")

    tested = list(utterances(clips[clips["test"]], np.random.default_rng(0), vary=False))
    dense = train(run, "dense", clips[~clips["test"]])
    best = train(run, "best", clips[~clips["test"]])
    error = word_error(best, tested)

    is_stranger = clips["speaker"] == args.speaker
    strangers = list(utterances(clips[is_stranger], np.random.default_rng(0), vary=False))
    new_error = word_error(train(run, "new_speaker", clips[~is_stranger]), strangers)

    run.score("naive", word_error=word_error(None, tested))
    run.score("naive", word_error_new_speaker=word_error(None, strangers))
    run.score("dense", word_error=word_error(dense, tested))
    run.score("best", word_error=error, word_error_new_speaker=new_error)
    verdict = (
        f"Word error is {error:.1%} on the official test recordings, and {new_error:.1%} on a "
        "speaker left out of training."
    )
    if own_wave is None:
        plot_transcript(run, best, max(tested, key=lambda pair: len(pair[1]))[0])
    else:
        plot_transcript(run, best, own_wave)
        verdict += f"\n{args.wav}: {transcribe(best, own_wave) or 'no digits'}"
    run.finish(best, verdict)


if __name__ == "__main__":
    common.launch(
        main,
        __doc__,
        wav={"metavar": "FILE", "help": "a recording of your own to transcribe"},
        speaker={"default": "george", "help": "whom to leave out of the last network's training"},
    )

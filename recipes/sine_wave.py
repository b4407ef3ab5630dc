"""Learn one period of a sine wave, then generate it closed-loop. Does it keep its shape?"""

import functools

import common
import keras
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import zoo
from zoo._types import Array

POINTS = 100
PERIOD = POINTS - 1  # the last point is the first of the next period
PERIODS = 10
WINDOW = 20  # of the dense baseline
NOISE = 0.03
# Within these errors, the generated wave still looks like the real one in a plot.
MOST_AMPLITUDE_ERROR = 0.05
MOST_PHASE_ERROR = 0.1


def lstm() -> keras.Model:
    return zoo.models.stacked_lstm((None, 1), num_layers=2, dropout=0, return_sequences=True)


def dense() -> keras.Model:
    return zoo.models.dense((WINDOW, 1), units=(50, 50))


def drift(wave: Array, real: Array) -> tuple[float, float]:
    """In the last period: the amplitude's relative error, and the phase's error in periods."""
    amplitude = np.ptp(wave[-PERIOD:]) / np.ptp(real)
    made = np.fft.rfft(wave[-PERIOD:])[1]
    wanted = np.fft.rfft(real[-PERIOD:])[1]
    return abs(amplitude - 1), abs(np.angle(made / wanted)) / (2 * np.pi)


def train_on_noise(run: common.Run, period: Array) -> dict[str, keras.Model]:
    """The period three times over, with noise on the inputs alone.

    A network that has learned to correct small errors corrects its own.
    """
    clean = np.resize(period, (256, 3 * PERIOD, 1))
    noise = np.random.default_rng(run.args.seed).normal(0, NOISE, clean.shape)
    x, y = (clean + noise)[:, :-1], clean[:, 1:]
    padded = np.pad(x[..., 0], [(0, 0), (WINDOW - 1, 0)])
    windows = sliding_window_view(padded, WINDOW, axis=1).reshape(-1, WINDOW, 1)
    fit = functools.partial(run.train, epochs=40, rate=1e-2, cycle=True)
    sequences = 8  # in a batch; the dense network gets the same steps, as a window each
    return {
        "dense": fit("dense", dense, windows, y.reshape(-1, 1), batch_size=sequences * y.shape[1]),
        "best": fit("best", lstm, x, y, batch_size=sequences),
    }


def main(run: common.Run) -> None:
    angles = np.linspace(0, 2 * np.pi, POINTS, dtype="float32")[None, :, None]
    wave = np.sin(angles)

    # The classics: from x to sin x in one pass, and from each value to the next.
    whole = run.train("classic_sequence", lstm, angles, wave, epochs=500, batch_size=1)
    fitted = whole.predict_on_batch(angles)
    run.score("classic_sequence", mse=np.mean((fitted - wave) ** 2))
    models = {
        "naive": zoo.models.naive((None, 1)),
        "classic": run.train("classic", lstm, wave[:, :-1], wave[:, 1:], epochs=500, batch_size=1),
        **train_on_noise(run, wave[0, :PERIOD]),
    }

    above, below = run.plot("waves", 2, size=(11, 6))
    above.plot(wave.ravel(), "k", label="sin x")
    above.plot(fitted.ravel(), "--", label="classic_sequence")
    above.set(title="The whole sequence, from x")
    real = np.resize(wave[0, :PERIOD, 0], PERIODS * PERIOD + 1)[1:]
    below.plot(real, "k", linewidth=3, alpha=0.3, label="sin x")
    drifts = {}
    for name, model in models.items():
        made = zoo.Stream(model).generate(wave[:, :1], len(real)).ravel()
        drifts[name] = drift(made, real)
        amplitude, phase = drifts[name]
        first_period = np.mean((made - real)[:PERIOD] ** 2)
        run.score(name, mse=first_period, amplitude_error=amplitude, phase_error=phase)
        below.plot(made, linewidth=1, label=name)
    below.set(title="Closed-loop from the first point", xlabel="step", ylim=(-1.6, 1.6))
    above.legend()
    below.legend(ncols=5, loc="lower center")

    amplitude, phase = drifts["best"]
    kept = amplitude < MOST_AMPLITUDE_ERROR and phase < MOST_PHASE_ERROR
    run.finish(
        models["best"],
        f"After {PERIODS} periods the network {'keeps' if kept else 'loses'} the wave: amplitude "
        f"off by {amplitude:.1%}, phase by {phase:.3f} of a period.",
    )


if __name__ == "__main__":
    common.launch(main, __doc__)

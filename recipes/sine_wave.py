"""Learn one period of a sine wave, then generate it closed-loop. Does it keep its shape?"""

import common
import keras
import numpy as np

import zoo

POINTS, PERIODS, WINDOW = 100, 10, 20
PERIOD = POINTS - 1  # the last point is the first of the next period
NOISE = 0.03


def lstm() -> keras.Model:
    return zoo.models.stacked_lstm((None, 1), num_layers=2, dropout=0, return_sequences=True)


def drift(wave: np.ndarray, real: np.ndarray) -> dict[str, float]:
    """In the last period: the amplitude's relative error, and the phase's error in periods."""
    made, wanted = (np.fft.rfft(series[-PERIOD:])[1] for series in (wave, real))
    return {
        "amplitude_error": abs(np.ptp(wave[-PERIOD:]) / np.ptp(real) - 1),
        "phase_error": abs(np.angle(made / wanted)) / (2 * np.pi),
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
    }

    # Better: the period three times over, with noise on the inputs alone. A network that has
    # learned to correct small errors corrects its own.
    clean = np.resize(wave[0, :PERIOD], (256, 3 * PERIOD, 1))
    noise = np.random.default_rng(run.args.seed).normal(0, NOISE, clean.shape)
    x, y = (clean + noise)[:, :-1], clean[:, 1:]
    padded = np.pad(x[..., 0], [(0, 0), (WINDOW - 1, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, WINDOW, axis=1)
    for name, build, inputs, targets, batch in (
        (
            "dense",
            lambda: zoo.models.dense((WINDOW, 1), units=(50, 50)),
            windows.reshape(-1, WINDOW, 1),
            y.reshape(-1, 1),
            8 * y.shape[1],
        ),
        ("best", lstm, x, y, 8),
    ):
        models[name] = run.train(
            name, build, inputs, targets, epochs=40, batch_size=batch, rate=1e-2, cycle=True
        )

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
        run.score(name, mse=np.mean((made - real)[:PERIOD] ** 2), **drifts[name])
        below.plot(made, linewidth=1, label=name)
    below.set(title="Closed-loop from the first point", xlabel="step", ylim=(-1.6, 1.6))
    above.legend()
    below.legend(ncols=5, loc="lower center")
    amplitude, phase = drifts["best"].values()
    verb = "keeps" if amplitude < 0.05 and phase < 0.1 else "loses"
    run.finish(
        models["best"],
        f"After {PERIODS} periods the network {verb} the wave: amplitude off by {amplitude:.1%}, "
        f"phase by {phase:.3f} of a period.",
    )


if __name__ == "__main__":
    common.launch(main, __doc__)

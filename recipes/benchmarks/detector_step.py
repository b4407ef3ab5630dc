"""Time one step of a Detector's stream, as a user calls it."""

import timeit

import zoo

STEPS = 5000


def main() -> None:
    for channels in (1, 3, 16):
        table = zoo.datasets.machine(3000, channels)
        detector = zoo.Detector(verbose=False).fit(table)
        stream = zoo.Stream(detector)
        x = table[detector.channels_].to_numpy()[None]
        names = {"stream": stream, "x": x[:, -1], "state": stream.run(x[:, :-1])[1]}
        seconds = min(timeit.repeat("stream.step(x, state)", globals=names, number=STEPS))
        print(f"{channels} channels: {1e6 * seconds / STEPS:.0f} µs a step. {detector.verdict_}")


if __name__ == "__main__":
    main()

"""Time several jobs against each other."""

import time
from collections.abc import Callable

import numpy as np


def report(title: str, times: dict[str, np.ndarray], base: str) -> None:
    """One line of medians, each with its ratio to that of `base`."""
    medians = {name: np.median(values) for name, values in times.items()}
    parts = [f"{name} {ms:.2f} ms ({ms / medians[base]:.2f}x)" for name, ms in medians.items()]
    print(f"{title}: {'; '.join(parts)}", flush=True)


def race(
    jobs: dict[str, Callable[[], object]],
    rounds: int,
    repeat: int = 1,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, np.ndarray]:
    """Milliseconds a call, for each round. The jobs take turns, after one call each to warm up."""
    for job in jobs.values():
        job()
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            time.sleep(0.1)  # the last job's threads stop spinning
            started = clock()
            for _ in range(repeat):
                job()
            times[name].append((clock() - started) * 1e3 / repeat)
    return {name: np.array(values) for name, values in times.items()}

"""Time several jobs against each other."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np


def race(jobs: dict[str, Callable[[], Any]], rounds: int, repeat: int = 1) -> dict[str, np.ndarray]:
    """Milliseconds a call, for each round. The jobs take turns, after one call each to warm up."""
    for job in jobs.values():
        job()
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            time.sleep(0.1)  # the last job's threads stop spinning
            started = time.perf_counter()
            for _ in range(repeat):
                job()
            times[name].append((time.perf_counter() - started) * 1e3 / repeat)
    return {name: np.array(values) for name, values in times.items()}

"""Time each command from a cold start, on a small file and on one ten times larger.

With --recipes, time each recipe's smoke run instead.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import workloads as work


def measure(label: str, *arguments: object) -> None:
    began, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{label} failed. Run it alone to see why.")
    print(f"{label} | {time.perf_counter() - began:.2f} s | {usage.ru_maxrss >> 10} MB", flush=True)


def zoo(command: str, note: str = "") -> None:
    measure(f"zoo {command}{note}", "-m", "zoo", *command.split())


def commands() -> None:
    zoo("--help")
    zoo("list")
    measure("import tensorflow", "-c", "import tensorflow")
    zoo("forecast sample:air_passengers --horizon 12")
    for size in (1, 10):
        work.panel(40 * size, 800).to_csv("large.csv", index=False)
        work.panel(3 * size, 170).to_csv("sales.csv", index=False)
        pd.DataFrame(zip(*work.texts(1000 * size), strict=True), columns=["text", "label"]).to_csv(
            "texts.csv", index=False
        )
        zoo("inspect large.csv", f", {Path('large.csv').stat().st_size / 1e6:.1f} MB")
        zoo("forecast sales.csv --horizon 9", f", {3 * size} series")
        zoo("predict forecast large.csv", f", {40 * size} series")
        zoo("classify texts.csv --text text --label label", f", {1000 * size:,} texts")
        zoo("predict classifier texts.csv", f", {1000 * size:,} texts")
        readings = work.panel(1, 3000 * size).iloc[:, -1]
        readings.mask(readings.index % 50 == 7).to_frame().to_csv(
            "readings.csv", index_label="step"
        )
        zoo("detect readings.csv", f", {3000 * size:,} rows")
        zoo("fill readings.csv", f", {3000 * size:,} rows")
    for arguments in (
        "forecast served",
        "forecast f.onnx",
        "forecast f.tflite",
        "classifier served",
    ):
        zoo(f"export {arguments}")


recipes = sorted(Path(__file__).resolve().parent.parent.glob("*.py"))
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    if "--recipes" in sys.argv:
        for recipe in recipes:
            if "common.launch(" in recipe.read_text():
                measure(f"{recipe.name} --quick", recipe, "--quick")
    else:
        commands()

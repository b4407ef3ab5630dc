"""Each recipe's smoke run."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

RECIPES = Path(__file__).parent.parent / "recipes"


def run(name, out, *flags):
    command = [sys.executable, RECIPES / f"{name}.py", "--quick", "--out", out, *flags]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    "name", [path.stem for path in sorted(RECIPES.glob("*.py")) if path.stem != "common"]
)
def test_quick(name, tmp_path):
    done = run(name, tmp_path, *["--dataset", "digits"] * (name == "mnist"))
    assert done.returncode == 0, done.stderr[-2000:]
    assert "tensorflow" not in done.stderr.lower() and "WARNING" not in done.stderr
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert {"naive", "dense", "best"} <= set(scores["model"]) and np.isfinite(scores["value"]).all()
    assert (tmp_path / "loss.png").exists() and (tmp_path / "saved_model/saved_model.pb").exists()
    if name == "air_passengers":
        naive = scores.set_index(["model", "metric"])["value"]["seasonal_naive", "rmse_free"]
        assert naive == pytest.approx(95.8, abs=0.05)


def test_too_few_prices(tmp_path):
    prices = pd.DataFrame({"Date": pd.bdate_range("2020-01-01", periods=50), "Open": range(50)})
    prices.to_csv(tmp_path / "few.csv", index=False)
    done = run("stock_price", tmp_path / "out", "--train", tmp_path / "few.csv")
    assert done.returncode == 2 and "window of 60" in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "out").exists()

"""Each recipe's smoke run."""

from pathlib import Path

import numpy as np
import pandas as pd
import processes
import pytest
from PIL import Image
from scipy.io import wavfile

RECIPES = Path(__file__).parent.parent / "recipes"
ONE_THREAD = {"TF_NUM_INTRAOP_THREADS": "1", "OMP_NUM_THREADS": "1"}  # other tests run beside
DOWNLOADS = ("sentiment", "impute", "speech", "draw")


def pairs(folder):
    (folder / "pairs.tsv").write_text(
        "".join(f"n° {n}\t{n} €\tcredit\r\n" for n in range(60)), "utf-8"
    )
    return ["--pairs", folder / "pairs.tsv"]


def pictures(folder):
    lines = ["image,caption"]
    for number, colour in enumerate(["red", "blue"] * 6):
        Image.new("RGB", (40 + number, 30), colour).save(folder / f"{number}.jpg")
        lines += [f"{number}.jpg#0\tA {colour} wall .", f'{number}.jpg,"Flat, and {colour}"']
    (folder / "captions.txt").write_text("\n".join(lines))
    return ["--images", folder, "--captions", folder / "captions.txt"]


def silence(folder):
    wavfile.write(folder / "silence.wav", 44_100, np.zeros((9000, 2), "int16"))
    return ["--wav", folder / "silence.wav"]


OWN_DATA = {
    "mnist": lambda _: ["--dataset", "digits"],
    "language_model": lambda _: ["--text", RECIPES.parent / "README.md", "--cells", "GRU"],
    "translate": pairs,
    "caption": pictures,
    "speech": silence,
}


def run(name, out, *flags):
    """The README's first recipe starts from nothing, so that start-up noise would show."""
    start = processes.fresh if name == "stock_price" else processes.forked
    return start(RECIPES / f"{name}.py", "--quick", "--out", out, *flags, **ONE_THREAD)


@pytest.mark.parametrize(
    "name", [path.stem for path in sorted(RECIPES.glob("*.py")) if path.stem != "common"]
)
def test_quick(name, tmp_path, request):
    flags = OWN_DATA[name](tmp_path) if name in OWN_DATA else []
    if name in DOWNLOADS:
        request.getfixturevalue("real_data")
    done = run(name, tmp_path, *flags)
    assert done.returncode == 0, done.stderr[-2000:]
    assert "tensorflow" not in done.stderr.lower() and "WARNING" not in done.stderr
    scores = pd.read_csv(tmp_path / "scores.csv")
    rows = {"naive", "best", "no_attention" if name in ("caption", "translate") else "dense"}
    assert rows <= set(scores["model"]) and np.isfinite(scores["value"]).all()
    assert (tmp_path / "loss.png").exists() and (tmp_path / "saved_model/saved_model.pb").exists()
    if name == "speech":
        assert f"{flags[1]}: " in done.stdout
    if name == "air_passengers":
        naive = scores.set_index(["model", "metric"])["value"]["seasonal_naive", "rmse_free"]
        assert naive == pytest.approx(95.8, abs=0.05)


def test_too_few_prices(tmp_path):
    prices = pd.DataFrame({"Date": pd.bdate_range("2020-01-01", periods=50), "Open": range(50)})
    prices.to_csv(tmp_path / "few.csv", index=False)
    done = run("stock_price", tmp_path / "out", "--train", tmp_path / "few.csv")
    assert done.returncode == 2 and "window of 60" in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "out").exists()

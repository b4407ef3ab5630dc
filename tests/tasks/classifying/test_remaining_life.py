"""The recipe, and through it what all recipes do when an export fails."""

import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

import zoo

RECIPES = Path(__file__).parents[3] / "recipes"


def test_a_failed_export_costs_nothing_else(real_data, tmp_path, monkeypatch, capsys):
    def refuse(*_):
        raise RuntimeError("it differs")

    (tmp_path / "saved_model").mkdir()
    for name in ("card.json", "saved_model.pb", "notes.txt"):
        (tmp_path / "saved_model" / name).write_text("earlier")
    monkeypatch.setattr(zoo, "export", refuse)
    monkeypatch.syspath_prepend(RECIPES)
    monkeypatch.setattr(sys, "argv", ["recipe", "--quick", "--out", str(tmp_path)])
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(str(RECIPES / "remaining_life.py"), run_name="__main__")

    assert stop.value.code == 2 and f"are safe in {tmp_path}" in capsys.readouterr().err
    rmse = pd.read_csv(tmp_path / "scores.csv").query("metric == 'rmse'").set_index("model")
    assert rmse["value"]["best"] < 0.7 * rmse["value"]["naive"]
    assert isinstance(zoo.load(tmp_path / "model"), zoo.Regressor)
    assert {path.name for path in tmp_path.glob("*.png")} == {"loss.png", "remaining_life.png"}
    assert [path.name for path in (tmp_path / "saved_model").iterdir()] == ["notes.txt"]

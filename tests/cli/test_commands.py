import io

import numpy as np
import pandas as pd
import pytest

from zoo.cli import main

HOSTILE = ["=1+1", "<script>alert(1)</script>$^$"]


@pytest.fixture
def sales(tmp_path):
    months = pd.date_range("2015-01-31", periods=72, freq="ME").strftime("%d.%m.%Y")
    values = 50 + 10 * np.sin(np.arange(72) * np.pi / 6) + np.random.default_rng(0).normal(size=72)
    table = pd.concat(
        [pd.DataFrame({"Monat": months, "@shop": s, "Umsatz": values}) for s in HOSTILE]
    )
    table.to_csv(tmp_path / "sales.csv", sep=";", decimal=",", index=False)
    return str(tmp_path / "sales.csv")


def test_forecast_predict_and_export(sales, tmp_path, capsys):
    out = tmp_path / "out"
    main(["forecast", sales, "--horizon", "6", "--out", str(out), "--budget", "0.2"])
    assert "In the backtest the model" in capsys.readouterr().out
    forecast = pd.read_csv(out / "forecast.csv")
    assert forecast.iloc[1, 1] == "2021-02-28"
    assert set(forecast["'@shop"]) == {"'=1+1", HOSTILE[1]}
    assert {"naive", "seasonal_naive", "dense"} <= set(pd.read_csv(out / "scores.csv")["model"])
    page = (out / "report.html").read_text()
    assert HOSTILE[1] not in page and "alert(1)" in page  # tests/reports opens it in a browser
    main(["predict", str(out), sales])
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(capsys.readouterr().out)), forecast)
    main(["export", str(out / "model"), str(tmp_path / "served")])
    assert '"frequency": "monthly' in (tmp_path / "served/card.json").read_text()


def test_inspect_needs_no_tensorflow(sales, python):
    script = "import sys; sys.modules['tensorflow'] = None; from zoo.cli import main; main()"
    assert python(script, "inspect", sales).startswith("2 series of 72 steps, from 2015-01-31")
    assert python(script, "inspect", sales, "--csv").startswith("id,time,value\n")


def test_list(capsys):
    main(["list"])
    assert "stacked_lstm" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["forecast", "absent.csv", "--horizon", "3"], "absent.csv"),
        (["forecast", "{}", "--horizon", "3", "--target", "Gewinn"], "'Umsatz'"),
        (["forecast", "{}", "--horizon", "0"], "horizon"),
        (["forecast", "{}", "--horizon", "3", "--out", "{}"], "not a writable folder"),
        (["classify", "{}", "--text", "umsatz", "--label", "Umsatz"], "same column"),
        (["predict", "{}", "{}"], "not a .keras file"),
    ],
)
def test_bad_input_gets_one_message(arguments, message, sales, capsys):
    with pytest.raises(SystemExit) as stop:
        main([argument.format(sales) for argument in arguments])
    assert stop.value.code == 2 and message in capsys.readouterr().err


def test_classify_and_predict(tmp_path, capsys):
    rng, file, out = np.random.default_rng(0), tmp_path / "mail.csv", tmp_path / "out"
    rows = [
        (f"{word}, {rng.integers(1000)}", label)
        for word, label in zip(["win", "lunch"] * 30, HOSTILE * 30, strict=True)
    ]
    rows += [("lunch\nsoon", HOSTILE[1].upper()), ("no label", "")]
    table = pd.DataFrame(rows, columns=["Mail body", "Kind"]).to_csv(sep=";", index=False)
    file.write_text(f"Inbox, March\n\n{table}")
    flags = ["--text", "mail body", "--label", "kind", "--out", str(out), "--budget", "0.1"]
    main(["classify", str(file), *flags])
    assert "right 100.0% of the time. It does not beat logistic" in capsys.readouterr().out
    page = (out / "report.html").read_text()
    assert "<script" not in page.lower() and "Confusion" in page and "Left out 1 rows" in page
    assert set(pd.read_csv(out / "scores.csv")["model"]) == {"naive", "logistic", "dense", "model"}
    with pytest.raises(SystemExit):
        main(["classify", str(file), "--text", "kind", "--label", "mail body", "--out", str(out)])
    assert "different labels" in capsys.readouterr().err
    main(["predict", str(out), str(file)])
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert found["prediction"][:2].tolist() == ["'=1+1", HOSTILE[1]] and len(found) == 62

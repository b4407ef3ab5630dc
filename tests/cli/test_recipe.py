"""`zoo recipe` and the samples, in a clone and once installed."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import zoo
from zoo.cli import main

ROOT = Path(__file__).parents[2]


def test_the_list_has_recipes_and_not_their_helpers(capsys):
    main(["recipe"])
    printed = capsys.readouterr().out
    listed = dict(line.split(maxsplit=1) for line in printed.split("\n\n")[0].splitlines())
    assert listed["sine_wave"].startswith("Learn one period")
    assert len(listed) >= 13 and "common" not in listed


@pytest.mark.parametrize("name", ["stock_price", "stock-price", "stock_price.py"])
def test_a_recipe_gets_its_flags(name, capsys):
    before = list(sys.argv)
    with pytest.raises(SystemExit) as stopped:
        main(["recipe", name, "--help"])
    assert stopped.value.code == 0 and "--features COLUMN" in capsys.readouterr().out
    assert sys.argv == before and str(ROOT / "recipes") not in sys.path


@pytest.mark.parametrize("name", ["common", "../zoo/__main__", "stocks"])
def test_anything_else_is_refused(name, capsys):
    with pytest.raises(SystemExit) as stopped:
        main(["recipe", name])
    assert stopped.value.code == 2 and "Choose from: air_passengers" in capsys.readouterr().err


def test_samples(capsys):
    assert zoo.datasets.sample("air_passengers").read_text().splitlines()[1] == "1949-01,112"
    main(["inspect", "sample:air_passengers", "--csv"])
    assert capsys.readouterr().out.splitlines()[-1].startswith("passengers,1960-12-01,432")
    with pytest.raises(ValueError, match="Choose from: air_passengers"):
        zoo.datasets.sample("../pyproject")


def test_a_wheel_is_whole(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    places = {"zoo": "zoo", "recipes": "zoo/recipes", "data": "zoo/data"}
    for folder in places:
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    wanted = {
        Path(place, path.relative_to(source / folder)).as_posix()
        for folder, place in places.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(*source.glob("dist/*.whl")) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted
        wheel.extractall(site)

    script = (
        "import zoo.cli; zoo.cli.main(['recipe']); print(zoo.datasets.sample('air_passengers'))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        text=True,
    )
    assert "stock_price" in printed and str(site / "zoo/recipes") in printed
    assert str(site / "zoo/data/air_passengers.csv") in printed

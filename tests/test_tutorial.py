"""The tutorial notebook runs in a fresh IPython, and its cells show pictures and tables."""

import base64
import io
import json
from pathlib import Path

import pandas as pd
from PIL import Image

NOTEBOOK = Path(__file__).parent.parent / "docs" / "first_forecast.ipynb"
RUN_CELLS = """
    import base64, json, os, sys
    from IPython.core.interactiveshell import InteractiveShell

    notebook, folder = sys.argv[1:]
    os.chdir(folder)
    shell = InteractiveShell.instance(ipython_dir=folder)
    shown = {}
    for cell in json.load(open(notebook, encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            done = shell.run_cell("".join(cell["source"]))
            done.raise_error()
            formats, _ = shell.display_formatter.format(done.result)
            if isinstance(formats.get("image/png"), bytes):
                formats["image/png"] = base64.b64encode(formats["image/png"]).decode()
            shown[cell["source"][-1]] = formats
    json.dump(shown, open("shown.json", "w"))
"""


def test_the_tutorial(python, tmp_path):
    python(RUN_CELLS, NOTEBOOK, tmp_path)
    shown = json.loads((tmp_path / "shown.json").read_text())

    def table(last_line):
        return pd.read_csv(io.StringIO(shown[last_line]["text/plain"]), sep=r"\s+")

    picture = Image.open(io.BytesIO(base64.b64decode(shown["forecaster.plot()"]["image/png"])))
    assert picture.width > 500
    assert shown["result.plot()"]["text/html"].count("<img") == 2
    assert "<table" in shown["result"]["text/html"] and "naive" in shown["result"]["text/html"]

    forecast = table("forecaster.predict().head()")
    assert 417 < forecast["forecast"].iloc[0] < 490  # January 1960 had 417, and each year grows
    assert forecast.equals(table('zoo.load("passengers_model").predict(table).head()'))
    year = table("forecaster.predict(cumulative=True).tail(1)").iloc[0]
    assert year["lower_80"] < year["forecast"] < year["upper_80"]
    assert 5714 < year["forecast"] < 6900  # likewise for the whole of 1960

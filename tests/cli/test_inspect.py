"""`zoo inspect`, and the reading flags that every command shares."""

import argparse
import json

import pytest

from zoo.cli import main
from zoo.cli.reading import add_column_flags, add_file_flags, add_row_flags, read_file, read_panel
from zoo.series.panel import Panel, Schema

AWKWARD = "Kasse;Süd;x\nwhen;flat;y\n" + "".join(
    f"{day:02}|01|24 {hour};{flat};{value}\n"
    for day in (1, 2, 3)
    for flat in ("1.1", "1.10")
    for hour, value in (("08", "1.000"), ("09", "-999"), ("20", "2.000"))
)
FLAGS = [
    *("--header", "2", "--date-format", "%d|%m|%y %H", "--decimal", ",", "--encoding", "cp850"),
    *("--missing", "-999", "--id", "flat", "--every", "D", "--repeats", "mean"),
    *("--zone", "Asia/Tokyo"),
]


@pytest.fixture
def file(tmp_path):
    def write(content, encoding="utf-8"):
        (tmp_path / "table.csv").write_text(content, encoding)
        return str(tmp_path / "table.csv")

    return write


def parsed(add_flags, *words):
    parser = argparse.ArgumentParser()
    add_file_flags(parser)
    add_flags(parser)
    return parser.parse_args(words)


def test_every_flag(file, capsys):
    main(["inspect", file(AWKWARD, "cp850"), "--csv", *FLAGS])
    rows = [f"{flat},2024-01-0{day},1500.0" for flat in ("1.1", "1.10") for day in (1, 2, 3)]
    assert capsys.readouterr().out.splitlines() == ["id,time,value", *rows]


def test_a_schema_reads_the_next_file_alike_unless_a_flag_says_otherwise(file):
    path = file(AWKWARD, "cp850")
    fitted = read_panel(parsed(add_column_flags, path, *FLAGS))
    schema = Schema.from_dict(json.loads(json.dumps(fitted.schema.to_dict())))
    again = Panel.with_schema(read_file(parsed(add_row_flags, path), schema=schema), schema)
    assert again.to_long().equals(fitted.to_long())
    other = parsed(add_row_flags, path, "--decimal", ".", "--repeats", "last")
    assert Panel.with_schema(read_file(other, schema=schema), schema).y.max() == 2


def test_summary(file, capsys):
    rows = "".join(f"2024-01-0{day},{shop},{day}\n" for day in (1, 2, 3) for shop in (10, 2))
    main(["inspect", file("date,shop,y\n" + rows), "--id", "--repeats", "sum"])
    out = capsys.readouterr().out
    assert out.startswith(
        "1 series of 3 steps, from 2024-01-01 to 2024-01-03.\nValues from 2 to 6."
    )
    assert out.endswith("The next steps: 2024-01-04, 2024-01-05, 2024-01-06.\n")
    panel = read_panel(parsed(add_column_flags, file("date,shop,y\n" + rows), "--id", "Shop"))
    assert panel.keys["shop"].tolist() == [2, 10]


def test_errors_give_the_row_of_the_file(file, capsys):
    with pytest.raises(SystemExit) as stopped:
        main(["inspect", file("Title\n\ndate,y\n2024-01-01,1\n\n2024-01-02,<1\n2024-01-03,2\n")])
    assert stopped.value.code == 2
    assert "'y', row 6, holds '<1'" in capsys.readouterr().err

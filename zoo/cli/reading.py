"""The flags that say how a table is read, and reading it."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Literal

import pandas as pd

import zoo
from zoo._types import Config
from zoo.series.clocks import checked_zone
from zoo.series.naming import as_names
from zoo.series.panel import Panel
from zoo.series.schema import ABSENT, REPEATS, Schema
from zoo.tables import read_table
from zoo.text.folding import fold_name

_SAMPLE = "sample:"
_PARTS = ("time", "id", "target", "past", "future", "static")
_FILE_OPTIONS = ("header", "date_order", "date_format", "decimal", "missing", "sheet", "encoding")
_ROW_OPTIONS = ("repeats", "every", "zone")


def add_file_flags(command: ArgumentParser) -> None:
    command.add_argument(
        "file",
        metavar="FILE",
        help=f"CSV, TSV, either gzipped, Excel or Parquet; or {_SAMPLE}air_passengers",
    )
    add = command.add_argument_group("reading the file").add_argument
    add("--header", type=int, nargs="+", metavar="ROW", help="that names the columns; 0 for none")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="where the dates cannot tell")
    add("--date-format", metavar="FORMAT", help="as for strftime, such as '%%d.%%m.%%Y'")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or , where numbers cannot tell")
    add(
        "--missing",
        nargs="+",
        action="extend",
        metavar="CODE",
        help="that stands for no value, such as -999; 'none' if the other values are real",
    )
    add("--sheet", help="of an Excel file")
    add("--encoding", help="of a text file (default: Unicode, or else Windows-1252)")


def add_row_flags(command: ArgumentParser) -> None:
    """How rows become steps. `add_column_flags` includes these."""
    add = command.add_argument_group("times").add_argument
    add("--repeats", choices=REPEATS, help="for rows that share a time; drop is for exact copies")
    add("--every", metavar="FREQUENCY", help="resample, such as to h, D, W or MS")
    add("--zone", help="the local time zone, such as Europe/Paris")


def add_column_flags(command: ArgumentParser) -> None:
    group = command.add_argument_group("columns", "Time, id and target are found when evident.")
    add = group.add_argument
    add("--time", metavar="C", help="dates or numbers")
    add(
        "--id",
        nargs="*",
        action="extend",
        metavar="C",
        help="what tells one series from another; with no name, there is one series",
    )
    for name, about in {
        "target": "what to forecast",
        "past": "covariates known only up to the present",
        "future": "covariates known in advance, given in rows with an empty target",
        "static": "covariates that are fixed for a series",
    }.items():
        add(f"--{name}", nargs="+", action="extend", metavar="C", help=about)
    add("--absent", choices=ABSENT, default="missing", help="what a date with no row means")
    add_row_flags(command)


def table_options(args: Namespace) -> Config:
    """The flags of `add_column_flags`, as arguments for `Panel.from_table` or a task's `fit`."""
    return {name: getattr(args, name) for name in (*_PARTS, "absent", *_ROW_OPTIONS)}


def read_file(
    args: Namespace, text: Iterable[str] | Literal[True] = (), schema: Schema | None = None
) -> pd.DataFrame:
    """Read the file, with its ids as they are written.

    With a `schema`, it is read as that task's file was, except where a flag says otherwise.
    """
    options = {name: value for name in _FILE_OPTIONS if (value := getattr(args, name)) is not None}
    ids = as_names(getattr(args, "id", None))
    if schema is not None:
        remembered = {name: value for name, value in schema.reading.items() if name != "text"}
        options = remembered | options | {"missing": [*schema.missing, *(args.missing or ())]}
        ids = list(schema.columns.id)
    if text is not True:
        text = [*text, *ids, *(schema.text if schema else ())]
    path = args.file
    if path.startswith(_SAMPLE):
        path = zoo.datasets.sample(path.removeprefix(_SAMPLE))
    frame = read_table(path, text=text, **options)

    for name in frame:
        if fold_name(name) in map(fold_name, ids) and text is not True:
            frame[name] = _as_whole_numbers(frame[name])
    if schema is not None:
        given = {name: value for name in _ROW_OPTIONS if (value := getattr(args, name, None))}
        if "zone" in given:
            checked_zone(given["zone"])
        frame.attrs["options"] = given
    return frame


def read_panel(args: Namespace, *, new_series: bool = False) -> Panel:
    frame = read_file(args)
    try:
        return Panel.from_table(frame, new_series=new_series, **table_options(args))
    except ValueError as error:  # the wrong sheet is a likely cause
        sheets = [note for note in frame.attrs["notes"] if "--sheet" in note]
        raise ValueError(" ".join([str(error), *sheets])) from None


def roles(panel: Panel) -> list[str]:
    names = {part: as_names(getattr(panel.schema.columns, part)) for part in _PARTS}
    return [f"{part.title()}: {', '.join(names[part])}." for part in _PARTS if names[part]]


def _as_whole_numbers(ids: pd.Series) -> pd.Series:
    """Ids that read the same as numbers become numbers, so that 2 sorts before 10."""
    distinct = pd.Series(ids.unique())
    if ids.hasnans or not distinct.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        return ids
    return ids.astype("int64")

"""The flags that say how a table is read, and reading it."""

from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np
import pandas as pd

import zoo
from zoo.series.columns import find_columns
from zoo.series.panel import Panel, Schema

_PARTS = ("time", "id", "target", "past", "future", "static")


def add_file_flags(command: ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE", help="CSV, TSV, either gzipped, Excel or Parquet")
    add = command.add_argument_group("reading the file").add_argument
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="where the dates cannot tell")
    add(
        "--decimal", choices=[".", ","], metavar="MARK", help=". or , where the numbers cannot tell"
    )
    add("--sheet", help="of an Excel file")
    add("--encoding", default="utf-8-sig", help="of a text file (default: UTF-8)")


def add_column_flags(command: ArgumentParser) -> None:
    add = command.add_argument_group(
        "columns", "Time, id and target are found when evident."
    ).add_argument
    add("--time", metavar="C", help="dates or whole numbers")
    for name, about in {
        "target": "what to forecast",
        "id": "what tells one series from another",
        "past": "covariates known only up to the present",
        "future": "covariates known in advance, given in rows with an empty target",
        "static": "covariates that are fixed for a series",
    }.items():
        add(f"--{name}", nargs="+", action="extend", metavar="C", help=about)
    add(
        "--absent",
        choices=["missing", "zero"],
        default="missing",
        help="what a date with no row means",
    )


def table_options(args: Namespace) -> dict[str, Any]:
    """The flags of `add_column_flags`, as arguments for `Panel.from_table` or a task's `fit`."""
    return {name: getattr(args, name) for name in (*_PARTS, "absent")}


def read_file(args: Namespace, text: Any = (), schema: Schema | None = None) -> pd.DataFrame:
    if schema is not None:
        text = [*schema.columns.id, *schema.categories]
    options = {name: getattr(args, name) for name in ("date_order", "decimal", "sheet", "encoding")}
    return zoo.read_table(args.file, text=text, **options)


def read_panel(args: Namespace, *, new_series: bool = False) -> Panel:
    frame = read_file(args)
    try:
        columns = find_columns(frame, **{part: getattr(args, part) for part in _PARTS})
    except ValueError as error:  # the wrong sheet is a likely cause
        sheets = [note for note in frame.attrs["notes"] if "--sheet" in note]
        raise ValueError(" ".join([str(error), *sheets])) from None
    return Panel.from_frame(frame, columns, absent=args.absent, new_series=new_series)


def roles(panel: Panel) -> list[str]:
    names = {part: getattr(panel.schema.columns, part) for part in _PARTS}
    return [f"{part.title()}: {', '.join(np.atleast_1d(n))}." for part, n in names.items() if n]

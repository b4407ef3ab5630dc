"""`zoo inspect`."""

import sys
from argparse import ArgumentParser, Namespace

import numpy as np

from zoo.reports.spreadsheet import to_csv
from zoo.series.calendar import stamp_text

from .reading import add_column_flags, add_file_flags, read_panel, roles


def add_flags(command: ArgumentParser) -> None:
    add_file_flags(command)
    add_column_flags(command)
    command.add_argument("--csv", action="store_true", help="print it as id,time,value")


def run(args: Namespace) -> None:
    panel = read_panel(args)
    if args.csv:
        sys.stdout.write(to_csv(panel.to_long()))
        return
    span = panel.schema.calendar.times(
        [panel.starts.min(), (panel.starts + panel.lengths).max() - 1]
    )
    lengths = " to ".join(f"{n:,}" for n in np.unique([panel.lengths.min(), panel.lengths.max()]))
    print(
        f"{len(panel.lengths):,} series of {lengths} steps, from {stamp_text(span[0])} to "
        f"{stamp_text(span[1])}.\nValues from {np.nanmin(panel.y):g} to {np.nanmax(panel.y):g}."
    )
    print(*roles(panel), *panel.notes, sep="\n")

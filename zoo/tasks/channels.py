"""The columns of a table of sensor readings."""

from pandas.api.types import is_numeric_dtype

from zoo.series.columns import Columns, find_columns
from zoo.series.frames import LongTable
from zoo.series.naming import Names, match_names


def find_channels(table: LongTable, target: Names, time: Names, id: Names) -> Columns:
    """As `find_columns`, but with no `target`, every other column of numbers is one."""
    if target is None and not table.cells.empty:
        taken = match_names(table.cells, time, "time") + match_names(table.cells, id, "id")
        numeric = [
            name
            for name, cells in table.cells.items()
            if is_numeric_dtype(cells) and cells.notna().any()
            if name not in taken and name not in table.unnamed
        ]
        if len(numeric) > 1:
            # Time and id are found beside the column that is least like either.
            likeliest = max(reversed(numeric), key=lambda name: table.cells[name].dtype.kind == "f")
            found = find_columns(table, target=likeliest, time=time, id=id)
            target = [name for name in numeric if name != found.time and name not in found.id]
            return Columns(tuple(target), found.time, found.id)
    return find_columns(table, target=target, time=time, id=id)

"""CSV that a spreadsheet opens without running any of it."""

import pandas as pd

_FORMULA = r"^([=+\-@\t\r](?!\d+\.?\d*$))"  # a signed number is no formula


def to_csv(table: pd.DataFrame) -> str:
    """Text that would start a formula, in a cell or in the header, gets a leading apostrophe."""
    cells = pd.concat([_inert(column) for _, column in table.items()], axis=1)
    header = list(_inert(pd.Series(table.columns)))
    return cells.to_csv(index=False, header=header, lineterminator="\n")


def _inert(column: pd.Series) -> pd.Series:
    is_text = column.dtype.kind == "O" and not isinstance(column.dtype, pd.PeriodDtype)
    if not is_text:
        return column
    return column.astype(str).str.replace(_FORMULA, r"'\1", regex=True)

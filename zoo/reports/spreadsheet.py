"""CSV that a spreadsheet opens without running any of it."""

import pandas as pd

_FORMULA = r"^([=+\-@\t\r](?!\d+\.?\d*$))"  # a signed number is no formula


def to_csv(table: pd.DataFrame) -> str:
    """Text that would start a formula, in a cell or in the header, gets a leading apostrophe."""

    def inert(column: pd.Series) -> pd.Series:
        if column.dtype.kind != "O" or isinstance(column.dtype, pd.PeriodDtype):
            return column
        return column.astype(str).str.replace(_FORMULA, r"'\1", regex=True)

    safe = pd.concat([inert(column) for _, column in table.items()], axis=1)
    return safe.to_csv(
        index=False, header=list(inert(pd.Series(table.columns))), lineterminator="\n"
    )

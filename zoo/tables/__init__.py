"""Read the tables that people save, with dates and numbers typed."""

from zoo.tables.dates import parse_dates
from zoo.tables.table import read_table

__all__ = ["parse_dates", "read_table"]

"""Read the tables that people save, with dates and numbers typed."""

from zoo.series.tables.dates import parse_dates
from zoo.series.tables.reading import read_table

__all__ = ["parse_dates", "read_table"]

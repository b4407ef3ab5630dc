"""A column of dates and times: from ISO text, from words, from bare numbers, or by a format."""

import datetime
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from zoo.tables.days import NAMED_MONTHS, ORDERS, Dates, counts_weeks, from_weeks, read_days
from zoo.tables.names import DATE_NAME, PERIOD_NAME, is_named
from zoo.tables.numerals import MISSING, as_arrow, first_present, present

_HALF_DAY = r"\s*[ap]\.?m\.?"
_CLOCK = rf"\d{{1,2}}(?:[:.h]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?(?:{_HALF_DAY})?|{_HALF_DAY})"
_ZONE = r"z|utc|gmt|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?"
_STAMP = rf"^(?P<day>.+?)(?:(?:t|,?\s+(?:at\s+)?)(?P<clock>{_CLOCK})\s*(?P<zone>{_ZONE})?)?$"
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+(?P<zone>Z|[+-]\d\d:\d\d)?)?")
_ROUGH_DAYS = (
    r"\d{1,4}([-/.]) ?\d\d?\1 ?\d{2,4}",  # 31/01/2024
    r"\d{4}([-/.]) ?\d\d?\2 ?\d",  # 2024/1/1
    r"\d{4}[-/:]? ?[mqw]\d\d?|[1-4]q[- ]?\d{2,4}",  # 2024-Q1
    r"(?:week|wk|kw|w) ?\d\d?\W+\d{4}",  # week 5 2024
    r"\d{4}[-/]\d\d?|\d\d?[-/]\d{4}|(?:19|20)\d\d-[0-3]\d\d",  # 2024-01, 2024-031
    r"\d{4}[年년].+",
    r"\d{8}(?=[t ]\d\d:)",
    r"(?=.*\d\d)(?:[a-z]+,? )?(?:\d+(?:st|nd|rd|th| de)?[-/. ]*)?"  # Wed, 31st Jan 2024
    rf"(?:{'|'.join(NAMED_MONTHS)})(?:[-/.,' \d]|st|nd|rd|th|de)*",
)
_ROUGH = re.compile(rf"(?:{'|'.join(_ROUGH_DAYS)})\.?(?:[t, ]+(?:at )?{_CLOCK}.*)?")
_LONGEST_DATE = 64  # characters
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"

YEAR = r"(?:1[6-9]|2[01])\d\d"
_COMPACT = {
    rf"{YEAR}\d{{4}}": "%Y%m%d",
    rf"{YEAR}\d\d": "%Y%m",
    rf"{YEAR}\d{{3}}": "%Y%j",
    rf"{YEAR}\d{{6}}": "%Y%m%d%H",
    rf"{YEAR}\d{{8}}": "%Y%m%d%H%M",
    rf"{YEAR}\d{{10}}": "%Y%m%d%H%M%S",
    rf"{YEAR}\.\d\d": "%Y.%m",
    rf"\d\d\.{YEAR}": "%m.%Y",
}
_SPREADSHEET_DAYS = (10_000, 80_000)  # 1927 to 2119
_UNIX_SECONDS = (3e8, 4e9)  # 1979 to 2096
_MOST_OFFSET_CHANGES = 200  # more than a century of clock changes: the rows mix several zones


def parse_dates(values: pd.Series, date_order: str | None = None) -> pd.Series | None:
    """Turn a column of dates into datetime64, or return None if any value is not a date.

    Missing values become NaT. Bare numbers (20200131) count only if the Series is named like a
    date. Raises ValueError if the order of day and month cannot be told from the values.
    """
    check_order(date_order)
    if pd.api.types.is_datetime64_any_dtype(values):
        return values
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.to_timestamp()
    if pd.api.types.is_numeric_dtype(values) and not is_named(values.name, PERIOD_NAME):
        return None
    dates = find_dates(values.astype("str").str.strip(), date_order)
    return None if dates is None else dates.values


def check_order(date_order: str | None) -> None:
    if date_order is not None and date_order not in ORDERS:
        raise ValueError(f"date_order must be 'dmy', 'mdy' or 'ymd', not {date_order!r}.")


def looks_like_date(cell: str) -> bool:
    """Whether one cell has the rough shape of a date, valid or not."""
    if len(cell) > _LONGEST_DATE:
        return False
    return _ROUGH.fullmatch(re.sub(_WEEKDAY, "", cell.lower())) is not None


def find_dates(cells: pd.Series, order: str | None) -> Dates | None:
    """Parse a column of stripped text. None if any cell is neither a date nor missing."""
    first = first_present(cells)
    if (dates := _from_iso(cells, first)) is not None:
        return dates
    written = looks_like_date(first)
    if not written and not (first and is_named(cells.name, PERIOD_NAME)):
        return None
    codes, distinct = cells.factorize()
    text = pd.Series(distinct, name=cells.name).str.lower()
    text = text[~text.isin(MISSING)]
    dates = _from_words(text, order) if written else _from_digits(text)
    if dates is None or dates.values.isna().any():
        return None
    values = dates.values.dt.as_unit("us").reindex(codes).set_axis(cells.index)
    return replace(dates, values=values.rename(cells.name))


def formatted_dates(columns: dict[str, pd.Series], date_format: str) -> dict[str, pd.Series]:
    """The columns of text that hold dates in the user's format. It is an error if none does.

    Their index gives each cell's place in a message.
    """
    parsed = {
        name: _by_format(cells, date_format)
        for name, cells in columns.items()
        if _by_format(cells.head(50), date_format).notna().any()
    }
    bad = {
        name: dates.isna().to_numpy() & present(as_arrow(columns[name])).is_valid().to_numpy()
        for name, dates in parsed.items()
    }
    fitting = [name for name in parsed if not bad[name].any()]
    # Measurements fit a format of bare digits by chance.
    likely = [
        name
        for name in fitting
        if is_named(name, PERIOD_NAME) or not first_present(columns[name]).isdecimal()
    ]
    if fitting:
        return {name: parsed[name] for name in likely or fitting[:1]}
    problem = "No column holds dates"
    if bad:
        name = min(bad, key=lambda name: bad[name].sum())
        wrong = columns[name][bad[name]]
        place = f"{wrong.index.name or 'row'} {wrong.index[0]}"
        problem = f"Column {name!r}, {place}, holds {wrong.iloc[0]!r}, which is not a date"
    raise ValueError(
        f"{problem} of the form date_format={date_format!r} (--date-format). Its codes are those "
        "of strftime, as in '%d.%m.%Y %H:%M'."
    )


def parse_clock(text: pd.Series) -> pd.Series:
    """Lower-case times of day as the time since midnight; NaT for anything else."""
    distinct = text.dropna().drop_duplicates()
    distinct = distinct[distinct.str.fullmatch(_CLOCK)]
    fields = r"(\d+)[:.h]?(\d\d)?[:.]?(\d+\.?\d*)?\s*([ap])?"
    parts = distinct.str.replace(",", ".").str.extract(fields)
    hour, minute, second = (parts[field].astype(float).fillna(0) for field in range(3))
    on_dial = parts[3].notna() & (hour <= 12)
    hour = hour.mask(on_dial, hour % 12 + 12 * (parts[3] == "p"))
    seconds = 3600 * hour + 60 * minute + second
    seconds = seconds.where((minute < 60) & (second < 60) & (seconds <= 86400))
    return pd.to_timedelta((text.map(seconds.set_axis(distinct)) * 1e6).round(), unit="us")


def _by_format(cells: pd.Series, date_format: str) -> pd.Series:
    if re.search("%[UWV]", date_format) and not re.search("%[aAuw]", date_format):
        cells = cells + (" 0" if "%U" in date_format else " 1")  # a week needs its first day
        date_format += " %w"
    try:
        dates = pd.to_datetime(cells, format=date_format, errors="coerce", utc="%z" in date_format)
    except (ValueError, re.error) as error:
        raise ValueError(f"date_format= (--date-format) is not a format: {error}.") from error
    return dates.dt.as_unit("us")


def _from_iso(cells: pd.Series, first: str) -> Dates | None:
    """The quick way for most large files: ISO text with no offset, or the same one throughout."""
    match = _ISO.fullmatch(first)
    if match is None:
        return None
    text, zone = as_arrow(cells), match["zone"]
    with suppress(pa.ArrowInvalid):
        if zone is None:
            values = pc.cast(text, pa.timestamp("us")).to_pandas()
            return Dates(values.set_axis(cells.index).rename(cells.name))
        if cells.str.endswith(zone).all():
            values = pc.cast(text, pa.timestamp("us", "UTC")).to_pandas()
            offset = datetime.timezone(datetime.timedelta(minutes=_offset_minutes(zone)))
            return Dates(values.dt.tz_convert(offset).set_axis(cells.index).rename(cells.name))
    return None


def _from_digits(text: pd.Series) -> Dates | None:
    """Dates stored as bare numbers, in a column whose name says that it holds dates."""
    text = text.str.replace(r"\.0$", "", regex=True)
    if not text.str.fullmatch(r"\d+(?:[.,]\d+)?").all():
        return None
    if text.str.fullmatch(rf"{YEAR}\d\d").all():
        year, part = text.str[:4].astype(int), text.str[4:].astype(int)
        if counts_weeks(part, text.name):
            return from_weeks(year, part)
    for pattern, layout in _COMPACT.items():
        if text.str.fullmatch(pattern).all():
            values = pd.to_datetime(text, format=layout, errors="coerce")
            if values.notna().all():
                return Dates(values, form=f"dates like {text.iloc[0]} = {values.iloc[0]:%d %b %Y}")
    numbers = text.str.replace(",", ".").astype(float)
    named_as_dates = is_named(text.name, f"{DATE_NAME}|^month$")
    if numbers.between(*_SPREADSHEET_DAYS).all() and (named_as_dates or _in_minutes(numbers)):
        values = pd.to_datetime(numbers, unit="D", origin="1899-12-30").dt.round("s")
        return Dates(values, form="spreadsheet day numbers")
    if text.str.fullmatch(rf"{YEAR}[01]\d[0-3]\d[0-2]\d").mean() > 0.9:
        return None  # YYYYMMDDHH with a bad cell, which must not pass for Unix time
    for per_second in (1, 1000):
        if (numbers / per_second).between(*_UNIX_SECONDS).all():
            microseconds = (numbers * (1e6 / per_second)).round().astype("int64")
            values = pd.to_datetime(microseconds, unit="us", utc=True)
            return Dates(values, form="Unix time, in UTC")
    return None


def _in_minutes(days: pd.Series) -> bool:
    """Whether the fractions are minutes of a day, as in 45363.2917, and not decimal seconds."""

    def is_whole(numbers: pd.Series) -> bool:
        return bool(((numbers - numbers.round()).abs() < 0.01).all())

    return is_whole(days * 24 * 60) and not is_whole(days * 1000)


def _from_words(text: pd.Series, order: str | None) -> Dates | None:
    stamps = as_arrow(text.str.replace(_WEEKDAY, "", regex=True))
    fields = pc.extract_regex(stamps, _STAMP)
    if fields.null_count:
        return None
    day, clock, zone = (part.to_pandas().set_axis(text.index) for part in fields.flatten())
    codes, distinct = day.factorize()
    days = read_days(pd.Series(distinct, name=text.name), order)
    if days is None:
        return None
    values = days.values.take(codes).set_axis(text.index)
    if (clock != "").any():
        values += parse_clock(clock.replace("", "0:00"))
    if (zone == "").all():
        return replace(days, values=values)

    minutes = zone.map({name: _offset_minutes(name) for name in zone.unique() if name})
    offsets = pd.to_timedelta(minutes, unit="min")
    if offsets.hasnans or values.hasnans:
        return None
    if offsets.nunique() == 1:
        return replace(days, values=values.dt.tz_localize(datetime.timezone(offsets.iloc[0])))
    values = (values - offsets).dt.tz_localize("UTC")
    form = ", ".join(filter(None, [days.form, "UTC, because its offsets vary"]))
    return Dates(values, days.order, form, _offset_changes(values, minutes))


def _offset_minutes(zone: str) -> float:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    minutes = 60 * int(digits[:2]) + int(digits[2:])
    if minutes >= 24 * 60:
        return np.nan
    return -minutes if "-" in zone else minutes


def _offset_changes(stamps: pd.Series, minutes: pd.Series) -> list[list[int]] | None:
    """Unix time and offset, in seconds, at both ends of each run of stamps with one offset."""
    pairs = np.column_stack([stamps.dt.as_unit("s").astype("int64"), 60 * minutes]).astype(int)
    pairs = pairs[np.argsort(pairs[:, 0], kind="stable")]
    changes = np.flatnonzero(np.diff(pairs[:, 1]))
    if len(changes) > _MOST_OFFSET_CHANGES:
        return None
    return pairs[np.unique([0, *changes, *(changes + 1), len(pairs) - 1])].tolist()

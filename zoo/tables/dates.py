"""Dates as they are written, with one order of day, month and year for a whole column."""

import datetime
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from zoo.tables.numbers import MISSING

ORDERS = {"dmy": "day/month/year", "mdy": "month/day/year", "ymd": "year/month/day"}

_MONTH_NAMES = (
    "january januar jänner janvier enero janeiro gennaio januari",
    "february februar février febrero fevereiro febbraio februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dezembro dicembre",
)
MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"  # juin or juillet
}
QUARTERS = {f"q{quarter}": 3 * quarter - 2 for quarter in (1, 2, 3, 4)}
_NAMED = MONTHS | QUARTERS

CLOCK = r"\d{1,2}(?::\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[ap]\.?m\.?)?|\s*[ap]\.?m\.?)"
_ZONE = r"z|utc|gmt|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?"
_STAMP = rf"^(?P<day>.+?)(?:(?:t|,?\s+(?:at\s+)?)(?P<clock>{CLOCK})\s*(?P<zone>{_ZONE})?)?$"
_ISO = r"\d{4}-\d\d-\d\d(?:[t ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?"
_MONTH = "|".join(_NAMED)
_ROUGH = re.compile(
    r"(?:\d{1,4}([-/.]) ?\d\d?\1 ?\d{2,4}|\d{4}[-/:]? ?[mqw]\d\d?|\d{4}[-/]\d\d?|\d\d?[-/]\d{4}"
    rf"|[1-4]q[- ]?\d{{2,4}}|\d{{4}}[年년].+|\d{{8}}(?=[t ]\d\d:)"
    rf"|(?=.*\d\d)(?:[a-z]+,? )?(?:\d+(?:st|nd|rd|th| de)?[-/. ]*)?(?:{_MONTH})"
    r"(?:[-/.,' \d]|st|nd|rd|th|de)*"
    rf")\.?(?:[t, ]+(?:at )?{CLOCK}.*)?"
)
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
_TO_FIELDS = (
    (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
    (r"^([1-4])q", r"q\1-"),
    (r"^(\d{4})\W*m(\d\d?)$", r"\1-\2"),
    (r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3"),
    (r"^(\d+)([a-z])", r"\1-\2"),
    (r"([a-z]{3})(\d)", r"\1-\2"),
    (r" de |[-/.,:'\s年月日년월일]+", "-"),
    (r"-$", ""),
)
_ADD_DAY = (
    (r"^(\d{4})-([^-]+)$", r"\1-\2-1"),
    (r"^([^-]+)-(\d{4})$", r"\2-\1-1"),
    (r"^([a-z][^-]+)-(\d\d)$", r"\1-1-\2"),
)

_DATE_NAME = r"(?<![a-z])(?:date|datum|fecha|datetime|timestamp)"
_PERIOD_NAME = rf"{_DATE_NAME}|^(?:day|time|period|month|year.?month|yyyymm(?:dd)?|ds|dt|ts)$"
_YEAR = r"(?:1[6-9]|2[01])\d\d"
_COMPACT = {
    rf"{_YEAR}\d{{4}}": "%Y%m%d",
    rf"{_YEAR}\d\d": "%Y%m",
    rf"{_YEAR}\d{{6}}": "%Y%m%d%H",
    rf"{_YEAR}\d{{8}}": "%Y%m%d%H%M",
    rf"{_YEAR}\d{{10}}": "%Y%m%d%H%M%S",
    rf"{_YEAR}\.\d\d": "%Y.%m",
    rf"\d\d\.{_YEAR}": "%m.%Y",
}


class AmbiguousDates(ValueError):
    """More than one order of day, month and year fits a column."""


@dataclass(frozen=True)
class Dates:
    """A parsed column, and what was assumed to parse it."""

    values: pd.Series
    order: str | None = None  # set only where the order mattered
    form: str | None = None  # completes "was read as ..."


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
    if pd.api.types.is_numeric_dtype(values) and not _is_named(values.name, _PERIOD_NAME):
        return None
    dates = find_dates(values.astype("str").str.strip(), date_order)
    return None if dates is None else dates.values


def check_order(date_order: str | None) -> None:
    if date_order is not None and date_order not in ORDERS:
        raise ValueError(f"date_order must be 'dmy', 'mdy' or 'ymd', not {date_order!r}.")


def looks_like_date(cell: str) -> bool:
    """Whether one cell has the rough shape of a date, valid or not."""
    return len(cell) < 64 and _ROUGH.fullmatch(re.sub(_WEEKDAY, "", cell.lower())) is not None


def find_dates(cells: pd.Series, order: str | None) -> Dates | None:
    """Parse a column of stripped text, each distinct value once."""
    first = next((c for c in cells if isinstance(c, str) and c.lower() not in MISSING), "")
    written = looks_like_date(first)
    if not written and not (first and _is_named(cells.name, _PERIOD_NAME)):
        return None
    codes, distinct = cells.factorize()
    text = pd.Series(distinct, name=cells.name).str.lower()
    text = text[~text.isin(MISSING)]
    dates = _from_words(text, order) if written else _from_digits(text)
    if dates is None or dates.values.isna().any():
        return None
    values = dates.values.dt.as_unit("us").reindex(codes).set_axis(cells.index).rename(cells.name)
    return Dates(values, dates.order, dates.form)


def parse_clock(text: pd.Series) -> pd.Series:
    """Lower-case times of day as the time since midnight; NaT for anything else."""
    distinct = text.dropna().drop_duplicates()
    distinct = distinct[distinct.str.fullmatch(CLOCK)]
    parts = distinct.str.replace(",", ".").str.extract(r"(\d+):?(\d+)?:?(\d+\.?\d*)?\s*([ap])?")
    hour, minute, second = (parts[field].astype(float).fillna(0) for field in range(3))
    on_dial = parts[3].notna() & (hour <= 12)
    hour = hour.mask(on_dial, hour % 12 + 12 * (parts[3] == "p"))
    seconds = 3600 * hour + 60 * minute + second
    seconds = seconds.where((minute < 60) & (second < 60) & (seconds <= 86400))
    return pd.to_timedelta((text.map(seconds.set_axis(distinct)) * 1e6).round(), unit="us")


def from_parts(year: pd.Series, month: pd.Series, day: pd.Series | int) -> pd.Series:
    """Dates from whole numbers; NaT where they make none."""
    parts = pd.DataFrame({"year": year, "month": month, "day": day})
    valid = parts.year.between(1000, 9999) & parts.month.between(1, 12) & parts.day.between(1, 31)
    return pd.to_datetime(parts[valid], errors="coerce").reindex(parts.index)


def _is_named(name: object, pattern: str) -> bool:
    words = re.sub(r"([a-z])([A-Z])", r"\1 \2", str(name)).lower()
    return re.search(pattern, words) is not None


def _from_digits(text: pd.Series) -> Dates | None:
    """Dates stored as bare numbers, in a column whose name says that it holds dates."""
    text = text.str.replace(r"\.0$", "", regex=True)
    for pattern, layout in _COMPACT.items():
        if text.str.fullmatch(pattern).all():
            values = pd.to_datetime(text, format=layout, errors="coerce")
            if values.notna().all():
                return Dates(values, form=f"dates like {text.iloc[0]} = {values.iloc[0]:%d %b %Y}")
    if not text.str.fullmatch(r"\d+(?:[.,]\d+)?").all():
        return None
    numbers = text.str.replace(",", ".").astype(float)
    if _is_named(text.name, f"{_DATE_NAME}|^month$") and numbers.between(10_000, 80_000).all():
        values = pd.to_datetime(numbers, unit="D", origin="1899-12-30").dt.round("s")
        return Dates(values, form="spreadsheet day numbers")
    if text.str.fullmatch(rf"{_YEAR}[01]\d[0-3]\d[0-2]\d").mean() > 0.9:
        return None  # YYYYMMDDHH with a bad cell, which must not pass for Unix time
    for unit, scale in (("s", 1), ("ms", 1e3)):
        if numbers.between(3e8 * scale, 4e9 * scale).all():
            return Dates(pd.to_datetime(numbers, unit=unit, utc=True), form="Unix time, in UTC")
    return None


def _from_words(text: pd.Series, order: str | None) -> Dates | None:
    if text.str.fullmatch(_ISO).all():
        values = pd.to_datetime(text.str.upper(), format="ISO8601", errors="coerce")
        if values.notna().all():
            return Dates(values)
    parts = text.str.replace(_WEEKDAY, "", regex=True).str.extract(_STAMP)
    codes, distinct = parts["day"].factorize(use_na_sentinel=False)
    days = _calendar_days(pd.Series(distinct, name=text.name), order)
    if days is None:
        return None
    values = days.values.take(codes).set_axis(text.index)
    if parts["clock"].notna().any():
        values += parse_clock(parts["clock"].fillna("0:00"))
    if parts["zone"].isna().all():
        return Dates(values, days.order, days.form)
    offsets = pd.to_timedelta(parts["zone"].map(_offset_minutes, na_action="ignore"), unit="min")
    if offsets.nunique() == 1 and offsets.notna().all():
        values = values.dt.tz_localize(datetime.timezone(offsets.iloc[0]))
        return Dates(values, days.order, days.form)
    form = ", ".join(filter(None, [days.form, "UTC, because its offsets vary"]))
    return Dates((values - offsets).dt.tz_localize("UTC"), days.order, form)


def _offset_minutes(zone: str) -> float:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    minutes = 60 * int(digits[:2]) + int(digits[2:])
    return np.nan if minutes >= 24 * 60 else -minutes if "-" in zone else minutes


def _calendar_days(written: pd.Series, order: str | None) -> Dates | None:
    text = written
    for pattern, replacement in _TO_FIELDS:
        text = text.str.replace(pattern, replacement, regex=True)
    if text.str.fullmatch(r"\d{4}-w\d\d?").all():
        mondays = pd.to_datetime(text + "-1", format="%G-w%V-%u", errors="coerce")
        return Dates(mondays, form="ISO weeks, each dated by its Monday")
    if text.str.fullmatch("[^-]+-[^-]+").all():
        if text.str.fullmatch(r"\d{4}-\d\d").all() and _is_split_year(text):
            return None
        if text.str.fullmatch(r"[^-]+-\d\d").all() and _has_no_year(text):
            return None
        for pattern, replacement in _ADD_DAY:
            text = text.str.replace(pattern, replacement, regex=True)
    if not text.str.fullmatch(r"[^-]+-[^-]+-\d{1,4}").all():
        return None

    fields = text.str.split("-", expand=True)
    readings = {name: _read_fields(fields, name) for name in ORDERS}
    valid = {name: days for name, days in readings.items() if days.notna().all()}
    if not valid:
        return None
    short_years = not text.str.contains(r"\d{4}").all()
    if len(valid) == len(ORDERS) and all(days.equals(valid["dmy"]) for days in valid.values()):
        days, order = valid["dmy"], None
    else:
        if order == "ymd" and not short_years:
            order = None  # it says nothing about a column whose years come last
        if order is None:
            named = text.str.contains("[a-z]").all() and "dmy" in valid  # as in 31-Jan-24
            order = "dmy" if named else _choose_order(valid, written)
        if order not in valid:
            raise ValueError(
                f"Column {written.name!r} holds {written[readings[order].isna()].iloc[0]!r}, which "
                f"is not {ORDERS[order]}. Pass date_order={next(iter(valid))!r} (--date-order)."
            )
        days = valid[order]
    years = f"two-digit years from {days.min().year} to {days.max().year}" if short_years else None
    return Dates(days, order, ", ".join(filter(None, [order and ORDERS[order], years])) or None)


def _is_split_year(text: pd.Series) -> bool:
    """Whether 2010-11, 2011-12 are financial years rather than months."""
    return len(text) > 1 and all((int(cell[:4]) + 1) % 100 == int(cell[5:]) for cell in text)


def _has_no_year(text: pd.Series) -> bool:
    """Whether Jan-20, Jan-21 are days of one month rather than months of two years."""
    months = text.str.replace(r"-\d\d$", "", regex=True)
    repeats = (months == months.shift()).mean() >= 0.5
    return bool(repeats and not months.str.fullmatch(r"\d{4}").all())


def _read_fields(fields: pd.DataFrame, order: str) -> pd.Series:
    """Read three fields in `order`, except where a month's name or a full year settles it."""
    a, b, c = (fields[i].where(fields[i].str.fullmatch("[0-9]+")).astype(float) for i in range(3))
    a_named, b_named = fields[0].map(_NAMED), fields[1].map(_NAMED)
    year_first = (a >= 1000) | ((order == "ymd") & (c < 100) & a_named.isna())
    month_first = a_named.notna() | ((order == "mdy") & ~year_first & b_named.isna())
    year = a.where(year_first, c)
    month = a.fillna(a_named).where(month_first, b.fillna(b_named))
    day = c.where(year_first, b.where(month_first, a))
    if order == "ymd":
        year = year.where(year_first | a_named.notna() | b_named.notna())
    short = fields[0].where(year_first, fields[2]).str.len() == 2
    if (short & year.notna()).any():
        year = year.mask(short, _with_century(year[short]))
    return from_parts(year, month, day)


def _with_century(years: pd.Series) -> pd.Series:
    """Place two-digit years in the shortest span, ending at most 15 years from now."""
    seen = np.unique(years.dropna())
    last = seen[np.diff(seen, append=seen[0] + 100).argmax()]
    horizon = datetime.date.today().year + 15
    end = horizon - (horizon - last) % 100
    return end - (end - years) % 100


def _choose_order(valid: dict[str, pd.Series], written: pd.Series) -> str:
    """The only order that fits, or else the only one that spaces the dates regularly."""
    rivals: dict[str, pd.Series] = {}
    for name, days in valid.items():
        if not any(days.equals(other) for other in rivals.values()):
            rivals[name] = days
    if "ymd" in rivals and len(rivals) > 1:
        # With two-digit years, swapping day and year often keeps the spacing but not the sequence.
        in_sequence = [name for name, days in rivals.items() if _is_sorted(days)]
        if in_sequence == ["ymd"]:
            return "ymd"
        if "-" not in written.iloc[0] or (in_sequence and "ymd" not in in_sequence):
            del rivals["ymd"]
    density = {name: _density(days) for name, days in rivals.items()}
    best, *others = sorted(rivals, key=density.__getitem__, reverse=True)
    if all(density[best] >= max(0.6, 2 * density[other]) for other in others):
        return best
    one, two = best, others[0]
    at = (rivals[one] != rivals[two]).idxmax()
    raise AmbiguousDates(
        f"The dates in column {written.name!r} do not show the order of day, month and year: "
        f"{written[at]!r} may be {rivals[one][at]:%d %B %Y} or {rivals[two][at]:%d %B %Y}. "
        f"Pass date_order={one!r} or {two!r} (--date-order)."
    )


def _is_sorted(days: pd.Series) -> bool:
    return days.is_monotonic_increasing or days.is_monotonic_decreasing


def _density(days: pd.Series) -> float:
    """A short step over the mean step: 1 for evenly spaced dates, near 0 for clusters."""
    steps = np.diff(np.unique(days.to_numpy("datetime64[D]"))).astype(float)
    return min(1.0, float(np.quantile(steps, 0.25) / steps.mean())) if len(steps) else 1.0

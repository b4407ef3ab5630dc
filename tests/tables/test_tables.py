"""`read_table` on files laid out as people and programs save them."""

import datetime
import decimal
import gzip
import os
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from zoo import read_table
from zoo.tables import files

PLAIN = "date,sales\n2024-01-30,1.5\n2024-01-31,2\n2024-02-01,3\n"


def stamps(*values):
    return [pd.Timestamp(value) for value in values]


def column(*cells):
    return "id;x\n" + "".join(f"a;{cell}\n" for cell in cells)


def assert_plain(frame):
    assert list(frame) == ["date", "sales"]
    assert frame["date"].tolist() == stamps("2024-01-30", "2024-01-31", "2024-02-01")
    assert frame["sales"].tolist() == [1.5, 2, 3]
    assert frame.index.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (PLAIN, None),
        ("\ufeff" + PLAIN.replace("\n", "\r\n"), None),
        (PLAIN.replace("\n", "\r"), None),
        (PLAIN.replace(",", " , "), None),
        (PLAIN.replace("\n", ",\n\n  \n,,\n"), None),
        (PLAIN.replace(",", "\t"), "tabs"),
        (PLAIN.replace(",", "|"), "vertical bars"),
        (PLAIN.replace(",", "   "), "spaces"),
        (PLAIN.replace(",", ";").replace(".", ","), "comma is the decimal mark"),
        ("sep=;\n" + PLAIN.replace(",", ";"), "semicolons"),
        ("Sales report\n\n" + PLAIN, "Skipped 1 row above"),
        ("Exported,2024-03-01\nBy,Ann\nRows,3\n\n" + PLAIN, "Skipped 3 rows above"),
        ("Sales, by day, net, all shops\n" + PLAIN, "Skipped 1 row above"),
        (PLAIN.replace("sales\n", "sales\n,EUR\n"), "units"),
        (PLAIN.replace("sales\n", "sales\n-,-\n"), "units"),
        (PLAIN + "Total,6.5\n", "totals or footer"),
        (PLAIN + "\nSource: the till\n", "totals or footer"),
        (PLAIN + "Total,6.5\n\n2024 figures are provisional", "totals or footer"),
        (f"```csv\n{PLAIN}```\n", "totals or footer"),
        (PLAIN.replace("2024-01-31", "date,sales\n2024-01-31"), "repeating the header"),
    ],
)
def test_layouts(read, content, note):
    frame = read(content)
    assert_plain(frame)
    assert note in " ".join(frame.attrs["notes"]) if note else frame.attrs["notes"] == []


def test_gzip_and_encoding(read):
    assert_plain(read(gzip.compress(PLAIN.replace(",", "\t").encode()), "TABLE.TSV.GZ"))
    assert_plain(read(PLAIN.encode("utf-16"), encoding="utf-16"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,5\n2,7\n3,4\n", {"column_1": [1, 2, 3], "column_2": [5, 7, 4]}),
        ("a,5\nb,7\n", {"column_1": ["a", "b"], "column_2": [5, 7]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("id,2019,2020\na,5,1\nb,7,2\n", {"id": ["a", "b"], "2019": [5, 7], "2020": [1, 2]}),
        (",x\n0,5\n1,7\n", {"column_1": [0, 1], "x": [5, 7]}),
        ("x,x\n1,5\n", {"x": [1], "x_2": [5]}),
        (
            'text,label\n"a, b\nc",pos\nd;e,neg\n',
            {"text": ["a, b\nc", "d;e"], "label": ["pos", "neg"]},
        ),
        (
            "text,y\ngood,1\nbad,0\ntotal junk,0\n",
            {"text": ["good", "bad", "total junk"], "y": [1, 0, 0]},
        ),
        ("id,x\nb,2\na,1\na,1\n", {"id": ["b", "a", "a"], "x": [2, 1, 1]}),
        ("id,x\na,2\nb,1\nTotal,3\n", {"id": ["a", "b"], "x": [2, 1]}),
        ("id,x\nTotal,2\nTotal,1\n", {"id": ["Total", "Total"], "x": [2, 1]}),
    ],
)
def test_headers_and_rows(read, content, expected):
    assert read(content).to_dict("list") == expected


def test_leading_rows_without_values_are_kept(read):
    assert len(read("id,x\nz,NA\ny,\na,1\na,2\na,3\n")) == 5
    assert len(read("date,x,y\n2024-01-29,?!,?!\n2024-01-30,1,2\n2024-01-31,1,2\n")) == 3


def test_future_rows_are_not_a_footer(read):
    frame = read(PLAIN + "2024-02-02,\n2024-02-03,")
    assert frame["sales"].isna().tolist() == [False, False, False, True, True]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,234.50", "-$2", "($3.25)", "$-4"], [1234.5, -2, -3.25, -4]),
        (["1.135.124,50 €", "7,5 €"], [1135124.5, 7.5]),
        (["1 234,5", "2\u00a0000", "3\u202f000"], [1234.5, 2000, 3000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["60.58K", "1.1M", "2B", "7"], [60580, 1.1e6, 2e9, 7]),
        (["-0.60%", "+5%"], [-0.6, 5]),
        (["\uff11\uff0e\uff15", "#DIV/0!"], [1.5, np.nan]),
        (["\u22125", "6-", "1E+3", ".5"], [-5, -6, 1000, 0.5]),
        (["1", "null", ".", "NA", "#N/A", "-", ""], [1] + [np.nan] * 6),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1,234,567", "1,250"], [1234567, 1250]),
    ],
)
def test_numbers(read, cells, expected):
    np.testing.assert_array_equal(read(column(*cells))["x"].to_numpy(float), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["NA", "EU"],
        ["NA", "NA"],
        ["12345678901234567890", "1"],
        ["1", "2", "3", "4", "5", "6", "1O"],
        ["oops", "2", "3", "4", "5"],
        ["1.5", "2,5", "3.5"],
        ["$1", "€2"],
        ["2024-01-01", "2024-01-02", "2024-01-32"],
    ],
)
def test_codes_and_columns_with_a_bad_cell_stay_text(read, cells):
    assert read(column(*cells))["x"].tolist() == cells


def test_types(read):
    frame = read("date,a,b,c,d\n2024-01-01,1,1.0,x,10\n2024-01-02,2,2.0,,20\n", text=["d"])
    assert list(map(str, frame.dtypes)) == ["datetime64[us]", "int64", "float64", "str", "str"]
    assert frame["c"].isna().tolist() == [False, True]


def test_decimal_mark_comes_from_the_whole_file(read):
    assert read("a;b\n1.234;2,5\n")["a"].tolist() == [1234]
    assert read("a;b\n1.234;2.5\n")["a"].tolist() == [1.234]
    assert read('a,b\n1.234,"2,500"\n').iloc[0].tolist() == [1.234, 2500]
    with pytest.raises(ValueError, match=r"Row 3 of column 'x' holds '1.234'.*--decimal"):
        read(column("5", "1.234"))
    assert read(column("1.234"), decimal=",")["x"].tolist() == [1234]
    assert read(column("1.234"), decimal=".")["x"].tolist() == [1.234]
    with pytest.raises(ValueError, match="decimal point"):
        read(PLAIN, decimal=",")


def test_one_date_column_settles_the_order_of_another(read):
    frame = read("from,to\n01/02/2024,13/02/2024\n02/02/2024,14/02/2024\n")
    assert frame["from"].tolist() == stamps("2024-02-01", "2024-02-02")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("year,month,day,hour,x\n2010,1,2,0,5\n2010,1,2,1,6\n", ["2010-01-02", "2010-01-02 01:00"]),
        ("Year,Month,x\n2020,December,5\n2021,Jan,6\n", ["2020-12-01", "2021-01-01"]),
        ("year,month,x\n2020,01,5\n2020,02,6\n", ["2020-01-01", "2020-02-01"]),
        ("year,quarter,x\n2020,Q4,5\n2021,Q1,6\n", ["2020-10-01", "2021-01-01"]),
        ("year,week,x\n2020,53,5\n2021,1,6\n", ["2020-12-28", "2021-01-04"]),
        ("date,hr,x\n2011-01-01,23,5\n2011-01-01,24,6\n", ["2011-01-01 23:00", "2011-01-02"]),
        (
            "date,Time,x\n2011-01-01,12:30 AM,5\n2011-01-01,1:05 PM,6\n",
            ["2011-01-01 00:30", "2011-01-01 13:05"],
        ),
    ],
)
def test_split_dates_are_joined(read, content, expected):
    frame = read(content)
    assert frame.to_dict("list") == {"date": stamps(*expected), "x": [5, 6]}
    assert "Joined" in frame.attrs["notes"][-1]


@pytest.mark.parametrize(
    "content",
    [
        "date,hour,x\n2011-01-01,17,5\n2011-01-02,9,6\n",
        "date,year,month\n2011-01-01,2011,1\n2011-01-02,2011,1\n",
        "date,hour\n2011-01-01 01:00,1\n2011-01-01 02:00,2\n",
        "year,x\n2011,5\n2012,6\n",
    ],
)
def test_parts_that_add_nothing_are_kept(read, content):
    assert list(read(content)) == content.split("\n")[0].split(",")


def test_excel(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Sales")
    for row in [
        ["Sales report"],
        [],
        [None, "date", "price", "units", "id"],
        [None, datetime.datetime(2024, 1, 2), 1.234, 1, "007"],
        [None, datetime.date(2024, 1, 3), "2,5", 2, "NA"],
        [None, datetime.date(2024, 1, 4), "#N/A", 3, None],
        [None, "Total", 3.734, 6],
    ]:
        sheet.append(row)
    path = tmp_path / "book.xlsx"
    book.save(path)
    frame = read_table(path)
    assert frame["date"].tolist() == stamps("2024-01-02", "2024-01-03", "2024-01-04")
    np.testing.assert_array_equal(frame["price"], [1.234, 2.5, np.nan])
    assert frame["units"].dtype == "int64"
    assert frame["id"].tolist()[:2] == ["007", "NA"]
    assert read_table(path, sheet="Sales").equals(frame)
    with pytest.raises(ValueError, match=r"no sheet 'Costs'.*Sales"):
        read_table(path, sheet="Costs")
    with pytest.raises(ValueError, match="empty"):
        read_table(path, sheet=0)


def test_parquet(tmp_path):
    path = tmp_path / "table.parquet"
    days = [datetime.date(2024, 1, 30), datetime.date(2024, 1, 31), datetime.date(2024, 2, 1)]
    sales = [decimal.Decimal(text) for text in ("1.5", "2", "3")]
    for dates in (days, pd.to_datetime(days), list(map(str, days)), [20240130, 20240131, 20240201]):
        pd.DataFrame({"date": dates, "sales": sales}).set_index("date").to_parquet(path)
        assert_plain(read_table(path))
    pd.DataFrame({"id": ["10", "1.10"], "n": [1, 2]}).to_parquet(path)
    frame = read_table(path, text=["id", "n"])
    assert frame.to_dict("list") == {"id": ["10", "1.10"], "n": ["1", "2"]}


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        (",,\n,,\n", "a.csv", "is empty"),
        ("date,sales\n", "a.csv", "no rows of data"),
        (PLAIN + "2024-0", "a.csv", "middle of row 5"),
        (PLAIN + '2024-02-02,"1', "a.csv", "unclosed quote"),
        (PLAIN + "2024-02-02,1,250\n", "a.csv", "Row 5 has more fields"),
        ("year,month,day\n2023,2,28\n2023,2,29\n", "a.csv", "Row 3 has year 2023, month 2, day 29"),
        (PLAIN.encode("utf-16-le"), "a.csv", "--encoding"),
        (bytes(range(100)), "a.csv", "binary"),
        (gzip.compress(PLAIN.encode(), mtime=0)[:-12], "a.csv.gz", "not a complete gzip"),
        (PLAIN, "a.xlsx", "not a readable workbook"),
        (PLAIN, "a.parquet", "not a readable Parquet"),
        (PLAIN, "a.xls", "Save the table as"),
    ],
)
def test_bad_files(read, content, name, message):
    with pytest.raises(ValueError, match=message):
        read(content, name)


def test_bad_arguments(read, tmp_path):
    with pytest.raises(ValueError, match="does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="is a folder"):
        read_table(tmp_path)
    for option in ("date_order", "decimal", "encoding"):
        with pytest.raises(ValueError, match=option):
            read(PLAIN, **{option: "other"})


def test_limits(read, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    monkeypatch.setattr(files, "MAX_CELLS", 100)
    large = b"1" * 1001
    for content, name in [
        (large, "a.csv"),
        (gzip.compress(large), "a.gz"),
        ("1,2\n" * 51, "a.csv"),
    ]:
        with pytest.raises(ValueError, match="too large"):
            read(content, name)
    assert_plain(read(gzip.compress(PLAIN.encode()), "a.gz"))


@pytest.mark.skipif("ZOO_DATA" not in os.environ, reason="ZOO_DATA does not name the data folder")
@pytest.mark.parametrize(
    ("name", "rows", "time", "first", "last", "target", "value", "missing"),
    [
        ("air_passengers/AirPassengers", 144, "Month", "1949-01", "1960-12", "#Passengers", 112, 0),
        ("sunspots/monthly-sunspots", 2820, "Month", "1749-01", "1983-12", "Sunspots", 58, 0),
        (
            "daily_min_temperatures/daily-min-temperatures",
            3650,
            "Date",
            "1981",
            "1990-12-31",
            "Temp",
            20.7,
            0,
        ),
        ("beijing_pm25/pollution", 43824, "date", "2010", "2014-12-31 23:00", "pm2.5", 129, 2067),
        ("bike_sharing/hour", 17379, "dteday", "2011", "2012-12-31 23:00", "cnt", 16, 0),
        ("ett/ETTh1", 17420, "date", "2016-07", "2018-06-26 19:00", "OT", 30.531, 0),
        (
            "google_stock/Google_Stock_Price_Train",
            1258,
            "Date",
            "2012-01-03",
            "2016-12-30",
            "Volume",
            7380500,
            0,
        ),
        (
            "google_stock/Google_Stock_Price_Test",
            20,
            "Date",
            "2017-01-03",
            "2017-01-31",
            "Volume",
            1657300,
            0,
        ),
        (
            "exports/cta_ridership_daily",
            7701,
            "service_date",
            "2001",
            "2021-11-30",
            "bus",
            297192,
            0,
        ),
        ("exports/yahoo_gdaxi", 8957, "Date", "1987-12-30", "2022-10-10", "Close", 1005.19, 168),
        ("exports/nasdaq_aapl", 2518, "Date", "2010-03", "2020-02-28", "Close/Last", 273.36, 0),
        ("exports/investing_bitcoin", 1588, "Date", "2020", "2024-05-06", "Vol.", 60580, 0),
        (
            "exports/fred_dcoilwtico",
            8818,
            "DATE",
            "1986-01-02",
            "2019-10-21",
            "DCOILWTICO",
            25.56,
            297,
        ),
        (
            "exports/smard_load_daily",
            2556,
            "Datum von",
            "2017",
            "2023-12-31",
            "Gesamt",
            1135124.5,
            0,
        ),
    ],
)
def test_published_files(name, rows, time, first, last, target, value, missing):
    frame = read_table(Path(os.environ["ZOO_DATA"], f"{name}.csv"))
    values = frame.filter(like=target).iloc[:, 0]
    assert len(frame) == rows
    assert [frame[time].min(), frame[time].max()] == stamps(first, last)
    assert values.dropna().iloc[0] == pytest.approx(value)
    assert values.isna().sum() == missing
    assert set(frame.select_dtypes("str")) <= {"cbwd", "day_type"}

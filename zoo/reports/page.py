"""The one shell of every report: a verdict, sections and notes, in a file that needs no other.

All text is escaped, so names from a user's file stay text.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Literal, TypeAlias

import jinja2
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from .charts import Chart, ChartData
from .wording import number


@dataclass(frozen=True)
class Fact:
    """A figure in large type, on a card."""

    label: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Finding:
    """A sentence beside a mark that says whether it is good news."""

    text: str
    tone: Literal["good", "warning", "plain"] = "plain"


@dataclass(frozen=True)
class Picker:
    """Many charts, shown one at a time beside a list that can be searched."""

    charts: Sequence[Chart]
    name: str = "series"  # in the page's links, so each picker of a page needs its own
    detail: str = ""  # the heading over the charts' details


@dataclass(frozen=True)
class Pick:
    """A table cell that opens one of a picker's charts."""

    text: str
    position: int
    picker: str = "series"


# A text is a paragraph. A frame is a table; its index is shown if it has a name.
Part: TypeAlias = str | pd.DataFrame | Chart | Picker | list[Fact] | list[Finding]


@dataclass(frozen=True)
class Section:
    heading: str
    parts: Sequence[Part]
    note: str = ""  # small print, last


def page(title: str, verdict: str, sections: Sequence[Section], notes: Sequence[str]) -> str:
    """The HTML of a report. plotly.js is included only if there is a chart."""
    charts = ChartData()
    blocks = [[_block(part, charts) for part in section.parts] for section in sections]
    library = _plotly_js() if len(charts) else ""
    return _template().render(
        title=title,
        verdict=verdict,
        sections=list(zip(sections, blocks, strict=True)),
        notes=notes,
        chart_data=charts.text(),
        library=library,
    )


def _plotly_js() -> str:
    """The copy that plotly's own offline pages embed."""
    return (resources.files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")


@functools.cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("zoo.reports", "assets")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return environment.get_template("page.html")


def _block(part: Part, charts: ChartData) -> dict[str, object]:
    """What the template needs to show a part."""
    if isinstance(part, str):
        return {"kind": "text", "text": part}
    if isinstance(part, pd.DataFrame):
        return _table_block(part)
    if isinstance(part, Chart):
        return {"kind": "chart", "number": charts.add(part)}
    if isinstance(part, Picker):
        entries = [[chart.title, chart.detail, charts.add(chart)] for chart in part.charts]
        return {"kind": "picker", "name": part.name, "detail": part.detail, "entries": entries}
    kind = "facts" if all(isinstance(entry, Fact) for entry in part) else "findings"
    return {"kind": kind, "entries": part}


def _table_block(table: pd.DataFrame) -> dict[str, object]:
    if any(name is not None for name in table.index.names):
        table = table.reset_index(allow_duplicates=True)
    columns, alignments = [], []
    for _, column in table.items():
        numeric = is_numeric_dtype(column) and not is_bool_dtype(column)
        columns.append(column.map(number) if numeric else column.astype(object).fillna("-"))
        figures = numeric or columns[-1].astype(str).str.fullmatch(r"([-+\d.,%e]| to )+").all()
        alignments.append("figure" if figures else "words")
    return {
        "kind": "table",
        "headings": list(table.columns),
        "alignments": alignments,
        "rows": list(zip(*columns, strict=True)),
    }

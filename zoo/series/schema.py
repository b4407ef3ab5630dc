"""What a fitted task remembers about its table."""

from dataclasses import asdict, dataclass, field
from typing import Self

from zoo._types import Config
from zoo.series.calendar import Calendar
from zoo.series.columns import Columns
from zoo.tables.options import ALL_REAL

ABSENT = ("missing", "zero")
REPEATS = ("sum", "mean", "last", "drop")


@dataclass(frozen=True)
class Schema:
    """All that is needed to read new data the way the fitted data was read."""

    columns: Columns
    calendar: Calendar = field(default_factory=Calendar)
    absent: str = "missing"
    categories: dict[str, list[str]] = field(default_factory=dict)
    missing: tuple[str, ...] = ()
    repeats: str | None = None
    every: str | None = None
    zone: str | None = None
    date_format: str | None = None
    reading: Config = field(default_factory=dict)  # arguments of `read_table`
    staggered: bool = False  # each series has a weekday, or a time of day, of its own
    version: int = 2  # version 1 knew nothing of stray rows, merged ids or the order of an index

    def __post_init__(self) -> None:
        if self.absent not in ABSENT:
            raise ValueError(
                f'absent= (--absent) must be "missing" or "zero", not {self.absent!r}.'
            )
        if self.repeats not in (None, *REPEATS):
            raise ValueError(
                f"repeats= (--repeats) must be one of {REPEATS}, not {self.repeats!r}."
            )

    def names(self, kind: str) -> list[str]:
        """The encoded columns of "past", "future", "static" or "target", such as "wind=NW"."""
        names = []
        for name in getattr(self.columns, kind):
            labels = self.categories.get(name)
            names += [name] if labels is None else [f"{name}={label}" for label in labels]
        return names

    @property
    def text(self) -> list[str]:
        """The columns of a file that keep their text."""
        names = [*self.reading.get("text", ()), *self.columns.id, *self.categories]
        if self.columns.time and self.calendar.unit == "number":
            names.append(self.columns.time)  # 202352 must not become a date
        return list(dict.fromkeys(names))

    def to_dict(self) -> Config:
        columns = {
            part: names if part == "time" else list(names)
            for part, names in asdict(self.columns).items()
        }
        plain = {"columns": columns, "calendar": self.calendar.to_dict()}
        return asdict(self) | plain | {"missing": list(self.missing)}

    @classmethod
    def from_dict(cls, saved: Config) -> Self:
        if "version" not in saved:
            saved = saved | {"version": 1, "missing": [ALL_REAL]}
        parts = {part: tuple(names) for part, names in saved["columns"].items() if part != "time"}
        typed: Config = {
            "columns": Columns(time=saved["columns"]["time"], **parts),
            "calendar": Calendar.from_dict(saved["calendar"]),
            "missing": tuple(saved["missing"]),
        }
        return cls(**saved | typed)

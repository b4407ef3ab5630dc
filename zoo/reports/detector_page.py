"""The report of `zoo detect`."""

from collections.abc import Sequence

import pandas as pd

from .charts import Chart, Line
from .page import Fact, Picker, Section, page
from .wording import counted

_MOST_ALARMS = 50
_MOST_CHARTS = 40
_REASONS = {
    "spike": "One reading is far from the expected value.",
    "shift": "Several readings in a row are off to one side.",
    "noise": "The readings are rougher than usual.",
    "quiet": "The readings are smoother than usual.",
    "stuck": "The very same reading keeps coming.",
    "relation": "The channel has stopped moving with the others.",
    "season": "The readings differ from those at this point of earlier seasons.",
    "range": "The readings have gone well beyond all earlier ones.",
}


def detector_report(
    title: str,
    verdict: str,
    found: pd.DataFrame,
    values: pd.DataFrame,
    id_columns: int,
    notes: Sequence[str],
) -> str:
    """`found` is from `Detector.predict`. `values` has the channels, by position in `found`."""
    found = found.iloc[values.index].set_axis(values.index)
    ids, time = list(found.columns[:id_columns]), found.columns[id_columns]
    found = found.sort_values([*ids, time], kind="stable")
    alarms = found[found["alarm"]]
    facts = [
        Fact("Alarms", f"{len(alarms):,}", f"in {counted(len(found), 'row')}"),
        Fact("Channels with an alarm", f"{alarms['channel'].nunique()}", f"of {values.shape[1]}"),
    ]
    sections = [Section("In short", [facts])]
    if len(alarms):
        strongest = alarms.nlargest(_MOST_ALARMS, "score")
        shown = [*ids, time, "channel", "reason", "value", "expected", "score"]
        listed = strongest[shown].astype(dict.fromkeys([*ids, time], str)).reset_index(drop=True)
        reasons = alarms["reason"].value_counts().rename("alarms").to_frame()
        reasons["meaning"] = reasons.index.map(_REASONS)
        sections += [
            Section("The strongest alarms", [listed], "A score of 2 is twice the limit."),
            Section("Reasons", [reasons]),
        ]

    series = list(found.groupby(ids, sort=False)) if ids else [((), found)]
    series.sort(key=lambda pair: -pair[1]["alarm"].sum())
    scores = []
    channels: list[tuple[str, pd.DataFrame, str]] = []
    for key, rows in series[:_MOST_CHARTS]:
        name = "/".join(map(str, key))
        scores.append(_score_chart(name or "Score", rows, time))
        for channel in values:
            if (rows["alarm"] & (rows["channel"] == channel)).any() or len(channels) < _MOST_CHARTS:
                channels.append((f"{name} {channel}".strip(), rows, channel))
    channels.sort(key=lambda each: -(each[1]["alarm"] & (each[1]["channel"] == each[2])).sum())
    charts = [
        _channel_chart(name, rows, time, values.loc[rows.index, channel])
        for name, rows, channel in channels[:_MOST_CHARTS]
    ]
    most = f"Up to {_MOST_CHARTS}, those with the most alarms first."
    sections += [
        Section("Readings", [Picker(charts, "channel", "alarms")], most),
        Section("Scores", [Picker(scores, "series", "alarms") if ids else scores[0]]),
    ]
    return page(title, verdict, sections, notes)


def _score_chart(title: str, rows: pd.DataFrame, time: str) -> Chart:
    ends = rows[time].iloc[[0, -1]]
    lines = [
        Line("score", rows[time], rows["score"], "model"),
        Line("limit", ends, [1, 1], "limit"),
    ]
    return Chart(title, lines, detail=f"{rows['alarm'].sum():,}")


def _channel_chart(title: str, rows: pd.DataFrame, time: str, values: pd.Series) -> Chart:
    blamed = rows["alarm"] & (rows["channel"] == values.name)
    expected = rows.get(f"expected_{values.name}", rows["expected"])
    lines = [Line("expected", rows[time], expected, "model"), Line("reading", rows[time], values)]
    if blamed.any():
        lines.append(Line("alarm", rows[time][blamed], values[blamed], "alarms"))
    return Chart(title, lines, detail=f"{blamed.sum():,}")

"""All that is known of one query: its history, its devices, and its lists where it lost most."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow.compute as pc

from mapwatch.alerts.log import Alert, AlertLog
from mapwatch.analysis.day import Day
from mapwatch.analysis.story import Stories, Story
from mapwatch.errors import ConfigError, InputError, quoted, suggestion
from mapwatch.sources.text import (
    ALL,
    category_columns,
    normalize_device,
    normalize_query,
    segment_column,
)
from mapwatch.warehouse.local import Row
from mapwatch.warehouse.sql import between, literal

_HISTORY_DAYS = 14
_MOST_DEVICES = 8
# One device's lists are shown in place of everyone's if its AP fell this much further.
_STANDS_OUT = 0.02


@dataclass(frozen=True)
class Explanation:
    day: Day
    baseline: dt.date | None
    frequency: str | None
    history: list[Row]  # The published AP: date, searches, ap.
    whole: Story
    devices: dict[str, Story]
    limits: dict[str, str]  # What `focus` is narrowed to.
    focus: Story
    alerts: list[Alert]  # The open ones that name the query, or put its click labels in doubt.

    @property
    def by_device(self) -> dict[str, Story]:
        """With the whole last."""
        return {**self.devices, ALL if self.devices else self.limits["device"]: self.whole}


def explain(
    day: Day, text: str, baseline: dt.date | str | None = None, where: Mapping[str, str] = {}
) -> Explanation:
    """`where` narrows the searches by device or segment.

    The baseline is that of an open incident, or else the last good day.
    """
    query = normalize_query(text.encode(errors="replace").decode())
    if not query:
        raise ConfigError("the query is empty. Give one that users searched for, in quotes.")
    before = day.reader.published(baseline, "--baseline") if baseline else None
    if before and before >= day.date:
        raise ConfigError(f"--baseline {before} must be before {day.date}.")
    day.require()
    if before:
        Day(day.reader, before).require()
    incidents = _open_incidents(day, query)
    pinned = (a.baseline_date for a in incidents if a.baseline_date in day.reader.dates)
    before = before or next(pinned, day.overall["baseline_date"])
    alerts = [alert for alert in incidents if alert.cause == "conflict" or _names(alert, query)]
    stories, history = Stories(day, before, [query]), _history(day, query)
    if not (today := stories.lists[day.date]):
        raise InputError(_unknown(day, query, history))

    limits = {n: normalize_device(v) if n == "device" else v.strip() for n, v in where.items()}
    names = [column.removeprefix("segment:") for column in category_columns(today)]
    for name, value in limits.items():
        if name not in names:
            raise ConfigError(f"--where: {name!r} is not a segment. {suggestion(name, names)}")
        if value not in (seen := pc.unique(today[segment_column(name)]).to_pylist()):
            raise InputError(
                f"No search for {quoted([query])} on {day.date} has {name} {value!r}. "
                f"They have {quoted(sorted(seen)[:20])}."
            )

    def story(**more: str) -> Story:
        return stories.of(query, {name: [value] for name, value in (limits | more).items()})

    whole, traffic = story(), today.group_by("device").aggregate([("searches", "sum")])
    busiest = traffic.sort_by([("searches_sum", "descending"), ("device", "ascending")])["device"]
    shown = [] if "device" in limits else busiest[:_MOST_DEVICES].to_pylist()
    devices = {device: found for device in shown if (found := story(device=device)).after}
    worst, focus = max(devices, key=lambda device: devices[device].concern, default=None), whole
    if worst and devices[worst].loss > max(whole.loss, 0) + _STANDS_OUT:
        limits, focus = limits | {"device": worst}, devices[worst]
    frequency = next((row["frequency"] for row in history if row["date"] == day.date), None)
    return Explanation(day, before, frequency, history, whole, devices, limits, focus, alerts)


def _open_incidents(day: Day, query: str) -> list[Alert]:
    """One on busy queries comes first: the last good day may have had the query broken too."""
    log = AlertLog(day.reader.rows("alerts", f"date <= {literal(day.date)}"))
    broken, regression = log.open_incident("query"), log.open_incident("regression")
    return [*filter(None, (broken if broken and _names(broken, query) else None, regression))]


def _names(alert: Alert, query: str) -> bool:
    return any(loser["query"] == query for loser in alert.losers)


def _history(day: Day, query: str) -> list[Row]:
    first = day.date - dt.timedelta(days=_HISTORY_DAYS - 1)
    return day.reader.rows(
        "query_ap",
        f"{between(first, day.date)} AND label_source = 'merged' "
        f"AND query = {literal(query)} GROUP BY date, frequency ORDER BY date",
        "date, frequency, sum(searches) AS searches, sum(ap * searches) / sum(searches) AS ap",
    )


def _unknown(day: Day, query: str, history: list[Row]) -> str:
    absent = f"Nobody searched for {quoted([query])} on {day.date}."
    if history:
        return f"{absent} It was last scored on {(last := history[-1]['date'])}: add --date {last}."
    text, edits = literal(query), min(max(2, len(query) // 3), max(len(query) - 1, 1))
    distance, spaced = f"levenshtein(query, {text})", literal(f" {query} ")
    overlaps = f"strpos(query, {text}) > 0 OR strpos({spaced}, ' ' || query || ' ') > 0"
    near = day.reader.rows(
        "labels",
        f"{day.on} GROUP BY query HAVING {distance} <= {edits} OR {overlaps} "
        f"ORDER BY least({distance}, {edits + 1}), max(impressions) DESC, query LIMIT 5",
        "query",
    )
    if near:
        return f"{absent} Did you mean {quoted(row['query'] for row in near)}?"
    return f"{absent} Nothing like it was searched either."

"""The queries worth a look: those that lost most, and the busy ones that score worst."""

from typing import NamedTuple

from mapwatch.analysis.story import Limits, Stories, Story
from mapwatch.report.contents import Contents
from mapwatch.sources.text import ALL, UNKNOWN
from mapwatch.warehouse.sql import literal

_SHOWN, _BUSY, _SUSPECTS = 10, 100, 40
_LEAST_SEARCHES, _LEAST_LOSS = 5, 0.02


class Queries(NamedTuple):
    losers: list[Story]
    worst: list[Story]
    broken: list[Story]


def find_queries(contents: Contents) -> Queries:
    day, alert = contents.day, contents.regression
    named = [loser["query"] for loser in alert.losers] if alert else []
    suspects, busy = named or _suspects(contents), _worst_busy(contents)
    if alert and alert.cause == "conflict" and not _is_by_grades(contents):
        suspects = []  # Only clicks could name them, and clicks are in doubt.
    stories = Stories(day, contents.baseline, [*suspects, *busy])
    limits = _limits(contents)
    losers = [story for query in suspects if (story := stories.of(query, *limits)).after]
    if not named:
        losers = [story for story in losers if story.loss >= _LEAST_LOSS]
        losers.sort(key=lambda story: -story.concern)
    worst = [story for query in busy if (story := stories.of(query, {})).after]
    return Queries(losers[:_SHOWN], worst, _broken(contents))


def _is_by_grades(contents: Contents) -> bool:
    return contents.changes.get(contents.cell, {}).get("editorial_change") is not None


def _broken(contents: Contents) -> list[Story]:
    """Against their incident's own baseline, on which they were still sound."""
    if not (alert := contents.broken):
        return []
    named = [loser["query"] for loser in alert.losers]
    stories = Stories(contents.day, alert.baseline_date, named)
    return [story for query in named if (story := stories.of(query, {})).after]


def _limits(contents: Contents) -> tuple[Limits, Limits]:
    """For the day, and for its baseline. What is new since then is set beside what it replaced."""
    limits = {name: [value] for name, value in contents.cell.limits.items() if name != "frequency"}
    earlier = dict(limits)
    if "arm" in limits:
        earlier["arm"] = [*limits["arm"], UNKNOWN]
    then, now = ({c.device for c in day} for day in (contents.means_before, contents.means))
    if (device := contents.cell.device) not in {*then, ALL}:
        limits["device"] = [device, *device.split("+")]  # Several new ones are tested as one.
        earlier["device"] = sorted(then - now or then)
    return limits, earlier


def _means(date: str) -> str:
    return (
        "SELECT query, sum(searches) AS n, sum(ap * searches) / sum(searches) AS ap FROM query_ap "
        f"WHERE date = {date} AND label_source = 'merged' GROUP BY query"
    )


def _suspects(contents: Contents) -> list[str]:
    """By published AP, which labels move too. Scoring both days alike weeds those out later."""
    if not contents.baseline:
        return []
    before, after = (_means(literal(date)) for date in (contents.baseline, contents.day.date))
    return _names(
        contents,
        f"SELECT query FROM ({before}) b JOIN ({after}) a USING (query) "
        f"WHERE a.ap < b.ap AND least(a.n, b.n) >= {_LEAST_SEARCHES} "
        f"ORDER BY (a.ap - b.ap) * ln(1 + least(a.n, b.n)), query LIMIT {_SUSPECTS}",
    )


def _worst_busy(contents: Contents) -> list[str]:
    busy = f"{_means(literal(contents.day.date))} ORDER BY n DESC, query LIMIT {_BUSY}"
    return _names(
        contents,
        f"SELECT query FROM ({busy}) WHERE ap < 1 ORDER BY ap, n DESC, query LIMIT {_SHOWN}",
    )


def _names(contents: Contents, statement: str) -> list[str]:
    return list(contents.day.reader.query(statement)["query"].to_pylist())

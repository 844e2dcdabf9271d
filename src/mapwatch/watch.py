"""Tonight against its baselines: the changes, the index and the alerts."""

import datetime as dt
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.alerts import wording
from mapwatch.alerts.baselines import (
    THIN,
    Baselines,
    Outcome,
    Sides,
    is_untested,
    usual_churn,
    usual_detectable_drop,
)
from mapwatch.alerts.incidents import lasting_alert, query_alert, regression_alert
from mapwatch.alerts.log import Alert
from mapwatch.arrays import lookup, values
from mapwatch.changes import index
from mapwatch.changes.cells import Cell
from mapwatch.changes.change_test import ChangeTest, Findings
from mapwatch.changes.churn import Churn, measure_churn
from mapwatch.changes.verdicts import Change
from mapwatch.changes.witnesses import CLICKS_ALONE
from mapwatch.past import Past, Snapshot
from mapwatch.warehouse import tables

Row = dict[str, Any]
_UNEXPLAINED = 0.02
_FEW_SHARED, _FEW_QUERIES = 0.1, 10
_SAID = ("change", "change_low", "change_high", "verdict")


class Today(NamedTuple):
    date: dt.date
    panel: pa.Table
    map_daily: pa.Table
    map_by_segment: pa.Table


class Watched(NamedTuple):
    tables: dict[str, pa.Table]  # `changes`, `map_daily` and `map_by_segment`.
    snapshot: Snapshot
    outcome: Outcome
    baseline: pa.Table | None  # The last good day's panel.
    regression: Alert | None
    uncompared: Alert | None
    queries: Alert | None


def watch(today: Today, past: Past, test: ChangeTest) -> Watched:
    date, settings = today.date, test.config.alerts
    latest = max((day for day in past.days if day < date), default=None)
    outcome = Outcome(len(today.panel))
    if latest:
        before, usual = past.load([latest])[latest].panel, usual_churn(past.days, date)
        churn = measure_churn(before, today.panel, (date - latest).days, usual)
        outcome = outcome._replace(churn=churn)
    roles = Baselines(past.log, past.days | {date: outcome}, date, settings.lookback_days).choose()
    held = past.load({day for s in roles.values() for day in s.before + s.after} - {date})

    def compare(role: str, sides: Sides) -> Findings:
        before, after = (
            [today.panel if day == date else held[day].panel for day in side] for side in sides[:2]
        )
        false_alarms = settings.false_alarm_rate * sides.share
        return test.compare(
            before, after, false_alarms, explains=role != "month", is_launch=sides.is_launch
        )

    with ThreadPoolExecutor(2) as pool:
        findings = dict(zip(roles, pool.map(compare, roles, roles.values()), strict=True))
    links = [
        index.Link([index.from_table(held[day].levels) for day in sides.before], found.by_source)
        for sides, found in zip(roles.values(), findings.values(), strict=True)
        if sides.after == [date]
    ]
    findings.pop("month", None)

    means, segments = today.map_daily.to_pylist(), today.map_by_segment.to_pylist()
    known = index.from_table(held[latest].levels) if latest else {}
    levels = index.next_levels([*map(_series, means + segments)], known, links)
    for row in means + segments:
        row |= levels[_series(row)].columns

    baselines = {role: roles[role].baseline for role in findings}
    regression = regression_alert(past.log, date, findings, baselines)
    uncompared, queries = (past.log.on(date, topic) for topic in ("uncompared", "query"))
    if found := findings.get("last_good"):
        last_good, whole = baselines["last_good"], found.changes[Cell()]
        outcome = outcome._replace(whole=whole)
        _add_changes(means + segments, found, last_good)
        _add_raw_changes(means, held[last_good].means)
        is_told = regression and regression.is_open and regression.baseline_date == last_good
        fault = None if is_told else _why_untested(today, outcome, last_good, found, past)
        uncompared = lasting_alert(past.log, date, "uncompared", fault, last_good)
        queries = _watch_queries(today, past, test)
    cells = [_series(row)[1] for row in means]
    changes = [
        row | {"baseline": role, "baseline_date": baselines[role]}
        for role, each in findings.items()
        for row in _changes(each, cells, outcome.churn)
    ]
    made = ((tables.CHANGES, changes), (tables.MAP_DAILY, means), (tables.MAP_BY_SEGMENT, segments))
    return Watched(
        {table.name: table.rows(rows) for table, rows in made},
        Snapshot(today.panel, today.map_daily, index.as_table(levels)),
        outcome,
        held[baselines["last_good"]].panel if found else None,
        regression,
        uncompared,
        queries,
    )


def _watch_queries(today: Today, past: Past, test: ChangeTest) -> Alert | None:
    """Against the latest full day. An incident keeps the one on which its queries were sound."""
    earlier = sorted(day for day in past.days if day < today.date)
    full = [day for day in earlier if past.days[day].size >= THIN * len(today.panel)]
    baseline = (full or earlier)[-1]
    broken = test.broken_queries(past.load([baseline])[baseline].panel, today.panel)
    if incident := past.log.open_incident("query", today.date):
        known = [loser["query"] for loser in incident.losers]
        baseline = incident.baseline_date if incident.baseline_date in past.days else baseline
        still = test.broken_queries(past.load([baseline])[baseline].panel, today.panel, known)
        broken = still + [loser for loser in broken if loser.query not in {s.query for s in still}]
    return query_alert(past.log, today.date, baseline, broken, test.config.alerts.lookback_days)


def _series(row: Row) -> index.Series:
    if "segment" in row:
        return row["label_source"], Cell(segment=f"{row['segment']}={row['value']}")
    return row["label_source"], Cell(row["frequency"], row["device"])


def _changes(found: Findings, cells: list[Cell], churn: Churn) -> Iterator[Row]:
    for cell, change in (dict.fromkeys(cells, Change()) | found.changes).items():
        row = asdict(cell) | asdict(change) | churn._asdict()
        row["baseline_nights"], row["nights"] = found.nights
        row["satisfaction_z"] = (heard := found.testimony.satisfaction.get(cell)) and heard.seen
        for prefix, source in (("clicks", CLICKS_ALONE), ("editorial", "editorial")):
            said = found.by_source[source].get(cell, Change())
            row |= {f"{prefix}_{name}": getattr(said, name) for name in _SAID}
        yield row


def _why_untested(
    today: Today, outcome: Outcome, baseline: dt.date, found: Findings, past: Past
) -> wording.Words | None:
    """None unless the site could be tested before, and cannot tonight."""
    date, now, before = today.date, found.changes[Cell()], past.held[baseline]
    usual = usual_detectable_drop(past.log, past.days, date)
    if not is_untested(now, usual or 0):
        return None
    # Until a night has been compared, only the baseline's size says that the site is testable.
    has_collapsed = now.queries < _FEW_QUERIES <= max(values(before.means["queries"])) / 3
    if usual is None and not (has_collapsed or past.log.open_incident("uncompared", date)):
        return None
    searches = [max(values(means["total_searches"])) for means in (before.means, today.map_daily)]
    queries = [pc.unique(day.panel["query"]) for day in (before, today)]
    shared = int((lookup(queries[1], queries[0]) >= 0).sum())
    since = [outcome, *(each for day, each in past.days.items() if baseline < day < date)]
    if searches[1] < THIN * searches[0]:
        cause = f"It has {searches[1]:,} searches, against {searches[0]:,}."
    elif shared < _FEW_SHARED * len(queries[1]):
        cause = (
            f"Of its {len(queries[1]):,} sampled queries, {shared:,} were searched on "
            f"{baseline} too. Check how the log writes queries."
        )
    elif found.testimony.has_weak_clicks:
        cause = (
            "Clicks hardly tell what editors call relevant from the rest, and too few of the "
            "results have a grade to do without them."
        )
    elif "clicks" in (now.label_source or "") and any(day.churn.launch for day in since):
        return None  # A launch is hard to judge in one night. The next ones add to the evidence.
    else:
        cause = (
            "Too few of the results that differ have grades or clicks. To have some graded: "
            "mapwatch export queue --conf FILE --out to-judge.csv"
        )
    return wording.uncompared(date, baseline, now, usual, cause)


def _add_changes(rows: list[Row], found: Findings, baseline: dt.date) -> None:
    for row in rows:
        source, cell = _series(row)
        change = found.by_source[source].get(cell, Change())
        row |= {"baseline_date": baseline} | {name: getattr(change, name) for name in _SAID}


def _add_raw_changes(rows: list[Row], earlier: pa.Table) -> None:
    before: Mapping[index.Series, float] = {_series(r): r["map"] for r in earlier.to_pylist()}
    for row in rows:
        if row["map"] is None or not before.get(_series(row)):
            continue
        row["raw_change"] = raw = round(row["map"] / before[_series(row)] - 1, 6)
        if (change := row["change"]) is None or row["change_low"] <= raw <= row["change_high"]:
            continue
        if abs(raw - change) > max(_UNEXPLAINED, abs(change) / 2):
            row["note"] = (
                f"Raw MAP moved {raw:+.1%}, but the ranking changed by {change:+.1%}. The "
                "rest is a move in labels, coverage, traffic or settings."
            )

"""What each night's findings mean for an incident: open it, keep it open or resolve it.

An alert leaves here `pending` if it is news in itself. `paging` decides who hears of it.
"""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from mapwatch.alerts import wording
from mapwatch.alerts.log import ABOUT_A_BASELINE, Alert, AlertLog, Status, Topic
from mapwatch.changes.attribution import Loser
from mapwatch.changes.change_test import Findings
from mapwatch.changes.verdicts import ALARMING, Change
from mapwatch.sources.text import ALL

_WITNESSES = ("merged", "editorial")
# How many standard errors above the drop a recovery must be: by all the nights since the rankings
# last changed, and by one night against those.
_RECOVERED, _RECOVERED_OVERNIGHT = 2.0, 3.5
_CHANCE = 0.05


def regression_alert(
    log: AlertLog, date: dt.date, findings: Mapping[str, Findings], baselines: Mapping[str, dt.date]
) -> Alert | None:
    incident = log.open_regression(date)
    if incident is None:
        for role, each in findings.items():
            if each.worst:
                name = _name(log, date, "regression")
                return _describe(date, name, "opened", each, baselines[role], role)
        # A rerun that had nothing to compare with says nothing against the first run.
        return _withdrawn(log, date, "regression") if findings else log.on(date, "regression")

    # A rerun may have withdrawn the first night, and with it the size of the drop.
    earlier = [a for a in log.find(incident=incident.incident) if a.date < date]
    spell = earlier[max((at + 1 for at, a in enumerate(earlier) if not a.is_open), default=0) :]
    opening = next((alert for alert in spell if alert.cause), incident)
    found, pooled = findings.get("last_good"), findings.get("pooled")
    # A value that is gone, such as a version that was rolled back, leaves the whole to speak.
    segment = opening.segment if found and found.named(opening.segment) else ALL
    is_over = _has_recovered(
        found, segment, opening, _RECOVERED_OVERNIGHT if pooled else _RECOVERED
    )
    if not (is_over or (found and found.worst)) and pooled:
        found, is_over = pooled, _has_recovered(pooled, segment, opening, _RECOVERED)
    if found and found.worst:
        alert = _describe(date, incident.incident, "ongoing", found, baselines["last_good"])
    else:
        now = (found and found.named(segment)) or Change()
        status: Status = "resolved" if is_over else "ongoing"
        baseline = baselines.get("last_good", incident.baseline_date)
        words = wording.without_new_drop(status, date, opening.segment, baseline, now, segment)
        alert = Alert(date, incident.incident, "regression", status, *words, opening.segment)
        alert = replace(alert, baseline_date=baseline, **_size(now))
    if alert.is_open and (further := findings.get("previous")) and further.worst:
        alert.title = wording.fallen_further(date, further)
        alert.message += wording.further(baselines["previous"], further)
    elif alert.is_open:
        alert.delivery = "repeat"
    return alert


def query_alert(
    log: AlertLog, date: dt.date, baseline: dt.date, broken: Sequence[Loser], most_days: int
) -> Alert | None:
    """Busy queries that broke. What nobody has mended in `most_days` is taken to be meant."""
    incident = log.open_incident("query", date)
    if not (incident or broken):
        return _withdrawn(log, date, "query")
    name = incident.incident if incident else _name(log, date, "query")
    known = {loser["query"] for loser in incident.losers} if incident else set()
    has_news = any(loser.query not in known for loser in broken)
    if not broken or (not has_news and (date - baseline).days > most_days):
        words = wording.queries_over(date, baseline, broken)
        return Alert(date, name, "query", "resolved", *words, baseline_date=baseline)
    status: Status = "ongoing" if incident else "opened"
    alert = Alert(date, name, "query", status, *wording.queries(date, baseline, broken))
    is_gone = [fall.rank_after is None for loser in broken for fall in loser.documents]
    return replace(
        alert,
        baseline_date=baseline,
        cause="recall" if 2 * sum(is_gone) > len(is_gone) else "ordering",
        losers=[asdict(loser) for loser in broken],
        delivery="pending" if has_news else "repeat",
    )


def lasting_alert(
    log: AlertLog,
    date: dt.date,
    topic: Topic,
    fault: wording.Words | None,
    baseline: dt.date | None = None,
) -> Alert | None:
    """The night's alert on a fault of the data that lasts until a night is without it."""
    incident, old = log.open_incident(topic, date), log.on(date, topic)
    name = incident.incident if incident else _name(log, date, topic)
    if fault:
        status: Status = "ongoing" if incident else "opened"
        alert = Alert(date, name, "data", status, *fault, baseline_date=baseline)
        return replace(alert, delivery="repeat") if incident else alert
    if incident or (old and old.is_open):
        return Alert(date, name, "data", "resolved", *wording.over(topic, date))
    return old


def data_alerts(log: AlertLog, dates: Sequence[dt.date], fault: wording.Words) -> list[Alert]:
    """Dates that one fault kept from being published share an incident."""
    return [
        Alert(date, _name(log, date, "data", dates[0]), "data", "opened", *fault) for date in dates
    ]


def published_alert(log: AlertLog, date: dt.date) -> Alert | None:
    """Publishing a date resolves its data alert."""
    if (old := log.on(date, "data")) and old.is_open:
        return Alert(date, old.incident, "data", "resolved", *wording.over("data", date))
    return old


def acceptances(log: AlertLog, newest: dt.date, reason: str | None) -> list[Alert]:
    """Close what is open against a baseline, and make the latest day the baseline."""
    incidents = filter(None, map(log.open_incident, (*ABOUT_A_BASELINE, "query")))
    return [_accepted(alert, max(newest, alert.date), reason) for alert in incidents]


def gap_acceptances(log: AlertLog, date: dt.date, reason: str | None) -> list[Alert]:
    """Give up on an unpublished date, and on those that share its incident."""
    old = log.on(date, "data")
    rows = log.find(incident=old.incident, status="opened") if old else []
    words = wording.given_up([alert.date for alert in rows], reason) if rows else ("", "")
    return [Alert(a.date, a.incident, "data", "resolved", *words) for a in rows]


def _accepted(incident: Alert, date: dt.date, reason: str | None) -> Alert:
    words = wording.accepted(date, incident, reason)
    return Alert(
        date, incident.incident, incident.kind, "resolved", *words, incident.segment, accepted=True
    )


def _name(log: AlertLog, date: dt.date, topic: Topic, first: dt.date | None = None) -> str:
    """A rerun keeps the name that pagers know."""
    old = log.on(date, topic)
    return old.incident if old else f"{topic}-{first or date}"


def _has_recovered(found: Findings | None, segment: str, opening: Alert, errors: float) -> bool:
    """Missing the drop on a noisy night is not enough: the night must speak against it."""
    now, graded = ((found and found.named(segment, s)) or Change() for s in _WITNESSES)
    if now.change is None or now.change_high is None or now.verdict in ALARMING:
        return False
    if opening.cause == "conflict":
        return now.verdict in ("same", "better") or (now.p_value or 0) > _CHANCE
    drop = opening.change or 0.0
    if (graded.change_high or 0) < 0 and (graded.change or 0) < drop / 2:
        return False
    is_small = now.change > drop / 2 or now.change >= 0
    is_clear = now.change - errors * (now.standard_error or 0) > drop
    return is_small and is_clear and (now.change_high >= 0 or now.verdict == "same")


def _withdrawn(log: AlertLog, date: dt.date, topic: Topic) -> Alert | None:
    """A rerun on mended logs finds nothing."""
    if (old := log.on(date, topic)) and old.is_open:
        return Alert(
            date, old.incident, old.kind, "resolved", *wording.withdrawn(date), old.segment
        )
    return old


def _describe(
    date: dt.date, name: str, status: Status, found: Findings, baseline: dt.date, role: str = ""
) -> Alert:
    assert found.worst
    title, message = wording.regression(status, date, baseline, found, is_slide=role == "older")
    alert = Alert(date, name, "regression", status, title, message, found.worst.name, baseline)
    losers = [asdict(loser) for loser in found.losers]
    return replace(alert, cause=found.cause, losers=losers, **_size(found.changes[found.worst]))


def _size(change: Change) -> dict[str, Any]:
    return {name: getattr(change, name) for name in ("change", "change_low", "change_high")}

"""Enter an alert in the log, and decide what is sent.

One rule holds in whatever order dates are run and run again: what people last heard of an incident,
that it is open or that it is over, is brought into line with the log.
"""

import datetime as dt
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import takewhile

from mapwatch.alerts import wording
from mapwatch.alerts.log import Alert, AlertLog, Delivery


@dataclass(frozen=True)
class Audience:
    can_send: bool = True
    may_page: bool = True  # False where the date is history. An incident's end is told even then.


def enter(
    log: AlertLog, alert: Alert, audience: Audience, published: Collection[dt.date] = ()
) -> None:
    """The alert replaces its date's earlier one on the topic, unless it is an acceptance."""
    old = None if alert.accepted else log.on(alert.date, alert.topic)
    if alert is old:
        return
    if alert.is_open:
        _join_what_follows(log, alert, published)
    told = _last_heard(log, alert.incident)
    if old:
        log.remove(old)
    if not alert.is_open:
        _pass_opening_on(log, alert)
    is_news, alert.delivery = alert.delivery == "pending", "repeat"
    is_repeated = old and old.is_announced and (old.incident, old.is_open) == _state(alert)
    if old and is_repeated:
        _take_delivery(log, alert, old)
    log.add(alert)

    open_rows, is_thought_open = _open_rows(log, alert), bool(told and told.is_open)
    if not open_rows:
        if is_thought_open:  # Even under --no-send, where it waits for the next run.
            log.amend(log.find(incident=alert.incident, is_open=False)[-1], delivery="pending")
        elif alert.is_open and not is_repeated:
            alert.delivery = "past"
        elif old and not is_repeated and _is_all_withdrawn(log, alert):
            log.remove(alert)
    elif not is_thought_open:
        is_reopened = old is not None and old is told
        log.amend(open_rows[-1], delivery=_sent_if(audience, audience.may_page or is_reopened))
    elif told and not any(row.is_announced for row in open_rows):
        _take_delivery(log, open_rows[0], told)
    elif is_news and not is_repeated and alert.status == "ongoing" and alert is open_rows[-1]:
        alert.delivery = _sent_if(audience, audience.may_page)


def _state(alert: Alert) -> tuple[str, bool]:
    return alert.incident, alert.is_open


def _sent_if(audience: Audience, is_due: bool) -> Delivery:
    return "off" if not audience.can_send else "pending" if is_due else "past"


def _last_heard(log: AlertLog, incident: str) -> Alert | None:
    return next(reversed(log.find(incident=incident, is_announced=True)), None)


def _open_rows(log: AlertLog, alert: Alert) -> list[Alert]:
    """The rows by which the alert's incident is open now, oldest first."""
    if alert.topic == "data":
        return log.find(incident=alert.incident, is_open=True)
    newest_first = reversed(log.find(topic=alert.topic))
    return [*takewhile(lambda row: _state(row) == (alert.incident, True), newest_first)][::-1]


def _later(log: AlertLog, alert: Alert) -> list[Alert]:
    if alert.topic == "data" or alert.accepted:
        return []
    return [
        row for row in log.find(topic=alert.topic) if (row.date, row.accepted) > (alert.date, False)
    ]


def _join_what_follows(log: AlertLog, alert: Alert, published: Collection[dt.date]) -> None:
    """A rerun finds a fault on a date before an incident that is already in the log."""
    later = _later(log, alert)
    if not later or (later[0].incident == alert.incident and later[0].status != "opened"):
        return
    following = min([later[0].date, *(day for day in published if day > alert.date)])
    if following < later[0].date:
        words = wording.overtaken(alert.date, following)
        end = Alert(following, alert.incident, alert.kind, "resolved", *words, alert.segment)
        log.add(replace(end, delivery="repeat"))
        return
    for row in (*log.find(incident=alert.incident), alert):
        log.amend(row, incident=later[0].incident)
    if later[0].is_open:
        log.amend(later[0], status="ongoing")


def _pass_opening_on(log: AlertLog, alert: Alert) -> None:
    """A rerun finds nothing on a date of an incident. It goes on if a later date had the fault."""
    for row in takewhile(lambda row: _state(row) == (alert.incident, True), _later(log, alert)):
        if row.kind == "data" or row.cause:
            log.amend(row, status="opened")
            return
        log.remove(row)


def _take_delivery(log: AlertLog, alert: Alert, other: Alert) -> None:
    names = ("delivery", "delivered_to", "delivery_error")
    log.amend(alert, **{name: getattr(other, name) for name in names})


def _is_all_withdrawn(log: AlertLog, alert: Alert) -> bool:
    """Nobody heard of the drop, and no night stands by it."""
    return alert.kind != "data" and log.find(incident=alert.incident) == [alert]

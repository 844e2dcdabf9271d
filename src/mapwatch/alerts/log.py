"""The rows of `alerts`. They are also the job's only memory of what is open and what was sent."""

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, cast

Kind = Literal["regression", "query", "data"]
# What an incident is about, and how its name begins. `data` is a date that is not published, and
# stays open until it is. The others last from night to night, one incident at a time.
Topic = Literal["regression", "query", "uncompared", "damage", "data"]
Status = Literal["opened", "ongoing", "resolved"]
Delivery = Literal["pending", "sent", "failed", "repeat", "past", "off"]

# An incident of these keeps its baseline for as long as it is open.
ABOUT_A_BASELINE: tuple[Topic, ...] = ("regression", "uncompared")


@dataclass
class Alert:
    date: dt.date
    incident: str
    kind: Kind
    status: Status
    title: str
    message: str
    segment: str = "all"
    baseline_date: dt.date | None = None
    change: float | None = None
    change_low: float | None = None
    change_high: float | None = None
    cause: str | None = None
    losers: list[dict[str, Any]] = field(default_factory=list)
    accepted: bool = False
    delivery: Delivery = "pending"
    delivered_to: list[str] = field(default_factory=list)
    delivery_error: str | None = None
    run_id: str | None = None

    @property
    def topic(self) -> Topic:
        return cast(Topic, self.incident.partition("-")[0])

    @property
    def is_open(self) -> bool:
        return self.status != "resolved"

    @property
    def is_announced(self) -> bool:
        """People have been told, or will be."""
        return self.delivery in ("pending", "sent", "failed")


class AlertLog:
    def __init__(self, rows: Iterable[Mapping[str, Any]] = ()) -> None:
        self._alerts = [Alert(**row) for row in rows]
        self.changed: set[dt.date] = set()  # Dates whose rows are yet to be stored.

    def find(self, kind: Kind | None = None, **wanted: object) -> list[Alert]:
        """Oldest first. On one date, an acceptance follows what it accepts."""
        wanted |= {"kind": kind} if kind else {}
        found = [a for a in self._alerts if all(getattr(a, k) == v for k, v in wanted.items())]
        return sorted(found, key=lambda alert: (alert.date, alert.kind, alert.accepted))

    def on(self, date: dt.date, topic: Topic) -> Alert | None:
        """What the date's own run said."""
        return next(iter(self.find(date=date, topic=topic, accepted=False)), None)

    def open_incident(self, topic: Topic, before: dt.date = dt.date.max) -> Alert | None:
        """The latest alert of the incident that is open going into a date."""
        earlier = [alert for alert in self.find(topic=topic) if alert.date < before]
        return earlier[-1] if earlier and earlier[-1].is_open else None

    def open_regression(self, before: dt.date) -> Alert | None:
        return self.open_incident("regression", before)

    def open_faults(self) -> list[Alert]:
        """The latest alert of each open `data` incident, of any topic, oldest first."""
        dates = {alert.date: alert for alert in self.find(topic="data")}
        found = {alert.incident: alert for alert in dates.values() if alert.is_open}
        lasting = filter(None, (self.open_incident("uncompared"), self.open_incident("damage")))
        return sorted([*found.values(), *lasting], key=lambda alert: alert.date)

    def pinned_baselines(self, before: dt.date = dt.date.max) -> list[dt.date]:
        """Those of the open incidents; a regression's first."""
        incidents = (self.open_incident(topic, before) for topic in ABOUT_A_BASELINE)
        return [alert.baseline_date for alert in incidents if alert and alert.baseline_date]

    def good_days(self, published: Iterable[dt.date], before: dt.date) -> list[dt.date]:
        """The days that may be a baseline: none in an incident, and none before an acceptance."""
        earlier = [a for a in self.find() if a.date < before and a.topic in ABOUT_A_BASELINE]
        outcomes = {(alert.date, alert.topic): alert for alert in earlier}
        bad = {alert.date for alert in outcomes.values() if alert.is_open}
        since = max((alert.date for alert in earlier if alert.accepted), default=dt.date.min)
        return sorted(day for day in published if since <= day < before and day not in bad)

    def add(self, alert: Alert) -> None:
        self._alerts.append(alert)
        self.changed.add(alert.date)

    def remove(self, alert: Alert) -> None:
        self._alerts.remove(alert)
        self.changed.add(alert.date)

    def amend(self, alert: Alert, **fields: object) -> None:
        vars(alert).update(fields)
        self.changed.add(alert.date)

    def undelivered(self) -> list[Alert]:
        return [alert for alert in self.find() if alert.delivery in ("pending", "failed")]

    def changed_rows(self) -> list[dict[str, Any]]:
        return [asdict(alert) for alert in self.find() if alert.date in self.changed]

"""A site whose nights are good or bad at will, and the alerts that they raise."""

import datetime as dt

from support import DATE, logs, make_job, rows, search

from mapwatch.alerts.incidents import acceptances
from mapwatch.alerts.paging import Audience, enter

QUERIES = [f"q{n}" for n in range(200)]


def on(day):
    return DATE + dt.timedelta(days=day)


class Site:
    """Two hundred graded queries on two devices, some of which can be made to answer badly."""

    def __init__(self, **settings):
        grades = {prefix + query: {"a": 1, "b": 0} for query in QUERIES for prefix in ("", "new ")}
        self.job = make_job(grades, has_clicks=False, **settings)
        self.log = self.job.past.log

    def run(self, day, mobile=0, desktop=0, queries=200, prefix="", **columns):
        events = [
            search(prefix + query, "b a" if n < broken else "a b", device=device, **columns)
            for device, broken in {"mobile": mobile, "desktop": desktop}.items()
            for n, query in enumerate(QUERIES[:queries])
        ]
        self.night = self.job.run(on(day), *logs(events, on(day)))
        found = self.log.on(on(day), "regression") or self.log.on(on(day), "data")
        return (found.status, found.delivery) if found else None

    def send(self):
        """What goes out, as each incident and whether it is open."""
        due = self.log.undelivered()
        for alert in due:
            alert.delivery = "sent"
        return [(alert.incident, alert.is_open) for alert in due]

    def accept(self, day):
        for alert in acceptances(self.log, on(day), "a planned trade-off"):
            enter(self.log, alert, Audience())

    @property
    def baselines(self):
        return {
            row["baseline"]: (row["baseline_date"] - DATE).days
            for row in rows(self.night, "changes")
        }

"""What the table `runs` and the run ids in the others say of each date, as a run begins."""

import datetime as dt
import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from mapwatch import origin
from mapwatch.errors import MapwatchError
from mapwatch.history import BASELINE_DAYS
from mapwatch.warehouse import tables
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.gate_tables import DATA_QUALITY
from mapwatch.warehouse.schema import Table
from mapwatch.warehouse.sql import WHOLE_DAY, between

_ONE_DAY = dt.timedelta(days=1)


@dataclass(frozen=True)
class Run:
    date: dt.date
    run_id: str
    status: str
    started_at: dt.datetime
    finished_at: dt.datetime
    counts: dict[str, int]
    settings: str

    @cached_property
    def recorded(self) -> dict[str, Any]:
        """The settings."""
        return dict(json.loads(self.settings))


class RunLog:
    """The rows of `runs`, oldest first. With `salvage`, a damaged file costs only its own."""

    def __init__(self, warehouse: Warehouse, *, salvage: bool = False) -> None:
        columns, self.is_damaged = [field.name for field in fields(Run)], False
        try:
            rows = warehouse.rows(tables.RUNS, columns=", ".join(columns)) or []
        except MapwatchError:
            if not salvage:
                raise
            rows, self.is_damaged = warehouse.sound_rows(tables.RUNS, columns), True
        self.runs = sorted((Run(**row) for row in rows), key=lambda run: run.finished_at)
        self.published = {run.date: run for run in self.runs if run.status == "published"}

    def require_owner(self, settings: origin.Settings, dates: Sequence[dt.date] = ()) -> None:
        """`dates` are those about to be run."""
        if last := max(self.published.values(), key=lambda run: run.finished_at, default=None):
            origin.require_owner(settings, last.recorded, dates, self.published)


class Ledger:
    """`first` is the first date that the run was asked for."""

    def __init__(self, warehouse: Warehouse, log: RunLog, first: dt.date, window: int) -> None:
        def recent(table: Table, where: str, columns: str = "date, run_id") -> list[dict[str, Any]]:
            return warehouse.rows(table, f"{between(since)} AND {where}", columns) or []

        def by_date(rows: list[dict[str, Any]], column: str = "run_id") -> dict[dt.date, Any]:
            return {row["date"]: row[column] for row in rows}

        since, self._first = first - dt.timedelta(days=max(BASELINE_DAYS, window)), first
        self.runs, self.published = log.runs, log.published
        self._latest = {run.date: run for run in self.runs}
        self._status = {run.run_id: run.status for run in self.runs}
        # An attempt's first commit is to `data_quality`, and nearly its last to `evidence`.
        self._begun = by_date(recent(DATA_QUALITY, "suite = 'input'"))
        self.with_evidence = by_date(recent(tables.EVIDENCE, "part = 'means'"))
        # A date may be in all other tables, and its row in `runs` be lost or never written.
        self.searches: dict[dt.date, int] = {}
        self._unrecorded: dict[dt.date, str] = {}
        if self.with_evidence.keys() - self.published.keys() or self.cut_short():
            days = recent(tables.MAP_DAILY, WHOLE_DAY, "date, run_id, total_searches")
            self.searches, self._unrecorded = by_date(days, "total_searches"), by_date(days)
        self.dates = {*self.published, *self.searches}  # All that analysts see.

    def is_whole(self, date: dt.date) -> bool:
        """The date is published, and no later attempt has written part of it."""
        if not (run := self.published.get(date)):
            return False
        has_ended = self._status.get(self._begun.get(date, run.run_id)) in ("published", "blocked")
        return has_ended and self.with_evidence.get(date, run.run_id) == run.run_id

    def cut_short(self) -> dict[dt.date, str]:
        """The attempts that began to write and left no record, as after a kill."""
        ended = {*self._status, *self._unrecorded.values()}
        return {date: name for date, name in self._begun.items() if name not in ended}

    def missed(self, last: dt.date) -> list[dt.date]:
        """The days up to `last` since the newest published one on which nothing was attempted."""
        newest = max(self.dates, default=last)
        last = min(last, self._first - _ONE_DAY)
        days = (last - step * _ONE_DAY for step in range(min((last - newest).days, BASELINE_DAYS)))
        return sorted(day for day in days if day not in self._latest and day not in self._begun)

    def was_attempted(self, date: dt.date) -> bool:
        run = self._latest.get(date)
        return date in self._begun or (run is not None and run.status != "missed")

"""Which earlier dates to run again: those whose logs have changed, or whose run was cut short."""

import datetime as dt
from collections.abc import Sequence

from pyspark.sql import Row

from mapwatch.config import Config
from mapwatch.inputs import Sources
from mapwatch.publish import settings_of
from mapwatch.warehouse import tables
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.sql import between


def late_dates(
    warehouse: Warehouse, sources: Sources, config: Config, date: dt.date
) -> list[dt.date]:
    """What to redo before a new date: the first recent date that is stale, and those after it."""
    if not config.late_days:
        return []
    since = date - dt.timedelta(days=config.late_days)
    attempts = _runs(warehouse, since)
    complete = {row.run_id: row.date for row in attempts if row.status == "published"}
    if any(day >= date for day in complete.values()):
        return []  # A rerun touches no other date.
    written, counts = _written(warehouse, since), {row.date: row.counts for row in attempts}
    recent = [day for day in sorted({*counts, *written}) if day < date and sources.has(day)]
    for day in recent:
        is_cut_short = day in written and written[day] not in complete
        if is_cut_short or sources.has_changed(day, counts):
            return recent[recent.index(day) :]
    return []


def unfinished(
    warehouse: Warehouse, config: Config, dates: Sequence[dt.date], *, force: bool
) -> list[dt.date]:
    """Where a backfill goes on: at the first date not yet settled under the present settings."""
    written, settings = _written(warehouse, dates[0]), settings_of(config)
    runs = [row for row in _runs(warehouse, dates[0]) if row.settings == settings]
    done = {
        row.date
        for row in runs
        if (row.status == "blocked" and not force) or written.get(row.date) == row.run_id
    }
    first = next((date for date in dates if date not in done), dt.date.max)
    return [date for date in dates if date >= first]


def _written(warehouse: Warehouse, since: dt.date) -> dict[dt.date, str]:
    """The attempt whose evidence each date has."""
    rows = warehouse.rows(tables.EVIDENCE, f"{between(since)} AND part = 'means'", "date, run_id")
    return {row["date"]: row["run_id"] for row in rows or ()}


def _runs(warehouse: Warehouse, since: dt.date) -> list[Row]:
    """The attempts that came to a verdict, oldest first."""
    rows = warehouse.rows(tables.RUNS, f"{between(since)} AND status <> 'failed'") or ()
    return sorted((Row(**row) for row in rows), key=lambda row: row.finished_at)

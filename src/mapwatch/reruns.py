"""Which dates to run again, and when doing so would lose something."""

import datetime as dt
import json
from collections.abc import Collection, Mapping

from mapwatch.config import Config
from mapwatch.dates import yesterday
from mapwatch.inputs import NEGLIGIBLE, Sources
from mapwatch.ledger import Ledger
from mapwatch.publish import settings_of
from mapwatch.warehouse import tables
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.sql import between


def recent_dates(ledger: Ledger, sources: Sources, config: Config, date: dt.date) -> list[dt.date]:
    """The days that a night looks back on for late events. A rerun touches no other date."""
    if any(day >= date for day in ledger.dates):
        return []
    days = (date - dt.timedelta(days=age) for age in range(config.late_days, 0, -1))
    return [day for day in days if ledger.was_attempted(day) and sources.has(day)]


def is_stale(ledger: Ledger, sources: Sources, config: Config, date: dt.date) -> bool:
    """Whether another attempt at a recent date could do better than the last."""
    runs = {run.date: run for run in ledger.runs if run.status in ("published", "blocked")}
    if not (run := runs.get(date)) or date in ledger.cut_short():
        return True
    if date in ledger.dates:
        if not ledger.is_whole(date) or date not in ledger.with_evidence:
            return True
    elif date > yesterday(config.timezone, run.started_at):  # It was not over yet.
        return True
    counts = {day: run.counts for day, run in runs.items()}
    return sources.has_changed(date, counts, run.started_at)


def is_done(ledger: Ledger, config: Config, date: dt.date) -> bool:
    """For `--resume`: the date is published under the present settings."""
    settings = json.loads(settings_of(config))
    return ledger.is_whole(date) and ledger.published[date].recorded.items() >= settings.items()


def lost_history(
    ledger: Ledger, warehouse: Warehouse, date: dt.date, kept: Collection[dt.date], window: int
) -> str | None:
    """Why a published date cannot be computed again as it was. `kept` days have their evidence."""
    if date not in ledger.dates:
        return None
    earlier = {day for day in ledger.dates if day < date} - {*kept}
    needed = {day for day in earlier if (date - day).days < window}
    if earlier and not needed:
        rows = warehouse.rows(tables.CHANGES, between(date, date), "baseline_date") or ()
        needed = earlier & {row["baseline_date"] for row in rows}
    if not needed:
        return None
    return (
        f"Its labels and verdict rest on {min(needed)}, whose detail is no longer kept. Backfill "
        "from the first date that has logs, or add --force to publish it from less."
    )


def lost_rows(
    ledger: Ledger,
    sources: Sources,
    config: Config,
    date: dt.date,
    counts: Mapping[str, int],
    *,
    is_asked_for: bool,
) -> str | None:
    """Why a published date must not be replaced from logs that now hold less.

    Logs that were written anew, and that someone asks for, were mended and have not expired.
    """
    if not (run := ledger.published.get(date)):
        return _shortfall("searches", ledger.searches.get(date, 0), counts.get("searches", 0))
    for log in sources.logs if run.recorded["timezone"] == config.timezone else ():
        before, now = (each.get(f"{log.source.NAME}.read", 0) for each in (run.counts, counts))
        loss = _shortfall(f"rows of {log.source.NAME}", before, now)
        if loss and not (is_asked_for and now and sources.was_rewritten(log, date, run.started_at)):
            return loss
    return None


def _shortfall(things: str, before: int, now: int) -> str | None:
    if now >= (1 - NEGLIGIBLE) * before:
        return None
    return (
        f"It was published from {before:,} {things}, and the logs now hold {now:,}. If some of "
        "their files have expired, restore them. If less is right, run the date with --force."
    )

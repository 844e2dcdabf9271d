"""The nightly job: open the sources, compute and check each date, publish, and account for it."""

import datetime as dt
import os
from collections.abc import Sequence
from contextlib import suppress

from pyspark.sql import SparkSession

from mapwatch.alerts.log import Alert
from mapwatch.announce import Announcer, LastResort, Repairs
from mapwatch.config import Config, load_config
from mapwatch.dates import Progress, as_date, dates_to_run, yesterday
from mapwatch.errors import ConfigError, InputError, MapwatchError, QualityError
from mapwatch.history import BASELINE_DAYS
from mapwatch.job import Job
from mapwatch.ledger import RunLog
from mapwatch.publish import Attempt, recorded_settings
from mapwatch.quality.checks import load_checks
from mapwatch.spark.session import borrowed
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.tables import EVIDENCE, TABLES


class Blocked(QualityError):
    """The gate stopped some dates. `attempts` has every date's outcome, the published included."""

    def __init__(self, attempts: list[Attempt]) -> None:
        self.attempts = attempts
        super().__init__("\n".join(_why(each) for each in attempts if each.status == "blocked"))


def run(
    spark: SparkSession,
    config: Config | str | os.PathLike[str],
    date: dt.date | str | None = None,
    to: dt.date | str | None = None,
    *,
    resume: bool = False,
    send: bool = True,
    force: bool = False,
    take_over: bool = False,
    progress: Progress = lambda date, stage: None,
) -> list[Attempt]:
    """Publish `date` (default: yesterday), or every date up to and including `to`.

    `spark` must have Delta; it is left running, with its settings as they were. `resume` skips
    the leading dates that are done. Without `send`, alerts are only stored. `force` publishes what
    the quality gate would block. `take_over` writes to a warehouse that another configuration
    wrote. `progress` is told as each stage begins. Raises `ConfigError`, `InputError`, `BusyError`
    or, once the other dates are published, `Blocked`.
    """
    config = load_config(config)
    dates = dates_to_run(config.timezone, date, to)
    with LastResort(config, dates, send) as last_resort:
        load_checks(config.quality)  # A faulty suite is found before anything is read or written.
        warehouse = Warehouse(spark, config.warehouse)
        repairs = Repairs(warehouse, config, min(dates[-1], yesterday(config.timezone)), send=send)

        def night(runs: RunLog, *, may_retry: bool) -> list[Attempt]:
            job = None
            try:
                repairs.set_aside(thorough=runs.is_damaged, since=dt.date.max)
                job = Job(spark, config, dates, warehouse, runs, progress, send=send, force=force)
                attempts = job.run(resume=resume)
            except Exception as fault:
                if may_retry and _was_damage(fault, repairs, config, dates):
                    return night(RunLog(warehouse), may_retry=False)
                with suppress(Exception):  # The fault says more than a failure to tell of it would.
                    if job:
                        job.account(found_damage=bool(repairs.warnings), has_passed=False)
                        last_resort.is_needed = False
                raise
            has_passed = _all_published(attempts)
            notes = job.account(found_damage=bool(repairs.warnings), has_passed=has_passed)
            last_resort.is_needed = False
            for attempt in attempts[-1:]:
                attempt.warnings += repairs.warnings + notes
            return attempts

        with borrowed(spark, config.log_timezone or config.timezone), warehouse.locked():
            progress(None, "opening the sources")
            runs = RunLog(warehouse, salvage=True)
            if not take_over:
                runs.require_owner(recorded_settings(config), dates)
            warehouse.require_shared()
            attempts = night(runs, may_retry=True)
            if attempts and config.catalog:
                warehouse.register(config.catalog, TABLES)
    if not _all_published(attempts):
        raise Blocked(attempts)
    return attempts


def accept(
    spark: SparkSession,
    config: Config | str | os.PathLike[str],
    reason: str | None = None,
    *,
    date: dt.date | str | None = None,
) -> Alert:
    """Close the open regression, alert on busy queries and break in comparisons, and make the
    latest day the baseline.

    With `date`, close that unpublished date's data alert instead, and leave the gap.
    """
    return accept_all(spark, config, reason, date=date)[0]


def accept_all(
    spark: SparkSession,
    config: Config | str | os.PathLike[str],
    reason: str | None = None,
    *,
    date: dt.date | str | None = None,
) -> list[Alert]:
    """As `accept`, but returns an alert for each incident that it closed."""
    config, gap = load_config(config), None if date is None else as_date(date, "--date")
    warehouse = Warehouse(spark, config.warehouse)
    with warehouse.locked():
        RunLog(warehouse).require_owner(recorded_settings(config))
        announcer = Announcer(warehouse, config)
        alerts = announcer.accept(reason, gap)
        announcer.send()
    return alerts


def _all_published(attempts: Sequence[Attempt]) -> bool:
    return all(attempt.status == "published" for attempt in attempts)


def _was_damage(
    fault: Exception, repairs: Repairs, config: Config, dates: Sequence[dt.date]
) -> bool:
    """Read the warehouse's recent files through, unless the fault is plainly the user's."""
    if isinstance(fault, ConfigError | InputError) and f"/{EVIDENCE.name}/" not in str(fault):
        return False
    since = dates[0] - dt.timedelta(days=max(BASELINE_DAYS, config.window_days) + config.late_days)
    with suppress(MapwatchError):
        return repairs.set_aside(thorough=True, since=since)
    return False


def _why(attempt: Attempt) -> str:
    outcome = "was stopped by the quality gate, and nothing was published for it"
    outcome = outcome if attempt.tables else "was left as it is published"
    reasons = "".join(f"\n  - {line}" for line in str(attempt.message).splitlines())
    return f"{attempt.date} {outcome}.{reasons}"

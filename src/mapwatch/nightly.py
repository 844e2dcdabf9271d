"""The nightly job: open the sources, compute and check each date, publish, and account for it."""

import datetime as dt
import os
from collections.abc import Sequence
from contextlib import suppress

from pyspark.sql import SparkSession

from mapwatch.alerts.log import Alert
from mapwatch.announce import Announcer, tell_unrecorded
from mapwatch.config import Config, load_config
from mapwatch.dates import Progress, as_date, dates_to_run
from mapwatch.errors import QualityError
from mapwatch.job import Job
from mapwatch.publish import Attempt
from mapwatch.quality.checks import load_checks
from mapwatch.spark.session import borrowed
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.tables import TABLES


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
    dates, is_told = dates_to_run(config.timezone, date, to), False
    try:
        load_checks(config.quality)  # A faulty suite is found before anything is read or written.
        warehouse = Warehouse(spark, config.warehouse)
        with borrowed(spark, config.log_timezone or config.timezone), warehouse.locked():
            progress(None, "opening the sources")
            job = Job(spark, config, dates, warehouse, progress, send=send, force=force)
            if not take_over:
                job.require_owner()
            try:
                attempts = job.run(resume=resume)
            except Exception:
                with suppress(Exception):  # The fault says more than a failure to tell of it would.
                    job.account(has_passed=False)
                    is_told = True
                raise
            has_passed = _all_published(attempts)
            notes = job.account(has_passed=has_passed)
            is_told = True
            if attempts:
                attempts[-1].warnings += notes
                if config.catalog:
                    warehouse.register(config.catalog, TABLES)
    except Exception as fault:
        if not is_told:
            tell_unrecorded(config, dates, fault, send)
        raise
    if not has_passed:
        raise Blocked(attempts)
    return attempts


def accept(
    spark: SparkSession,
    config: Config | str | os.PathLike[str],
    reason: str | None = None,
    *,
    date: dt.date | str | None = None,
) -> Alert:
    """Close the open regression or break in comparisons, and make the latest day the baseline.

    With `date`, close that unpublished date's data alert instead, and leave the gap.
    """
    config, gap = load_config(config), None if date is None else as_date(date, "--date")
    warehouse = Warehouse(spark, config.warehouse)
    with warehouse.locked():
        announcer = Announcer(warehouse, config)
        alert = announcer.accept(reason, gap)
        announcer.send()
    return alert


def _all_published(attempts: Sequence[Attempt]) -> bool:
    return all(attempt.status == "published" for attempt in attempts)


def _why(attempt: Attempt) -> str:
    outcome = "was stopped by the quality gate, and nothing was published for it"
    outcome = outcome if attempt.tables else "was left as it is published"
    reasons = "".join(f"\n  - {line}" for line in str(attempt.message).splitlines())
    return f"{attempt.date} {outcome}.{reasons}"

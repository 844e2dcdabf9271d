"""The nightly job: open the sources, compute and check each date, then publish."""

import datetime as dt
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import pairwise

from pyspark.sql import SparkSession

from mapwatch.alerts.log import Alert
from mapwatch.announce import Announcer
from mapwatch.catch_up import late_dates, unfinished
from mapwatch.config import Config, load_config
from mapwatch.dates import Progress, dates_to_run, yesterday
from mapwatch.errors import InputError, MapwatchError, QualityError
from mapwatch.history import History
from mapwatch.inputs import Sources
from mapwatch.night import Night, Results, compute_night, remember
from mapwatch.publish import Attempt, publish, record
from mapwatch.quality.checks import load_checks
from mapwatch.spark.errors import damaged_file
from mapwatch.spark.pieces import SparkPieces
from mapwatch.spark.session import borrowed
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.tables import TABLES

# A commit costs more than a small day's work, so a backfill commits several days at once.
_DAYS_PER_COMMIT = 7
_SEARCHES_PER_COMMIT = 2_000_000


class Blocked(QualityError):
    """The gate stopped some dates. `attempts` has every date's outcome, the published included."""

    def __init__(self, attempts: list[Attempt]) -> None:
        self.attempts = attempts
        super().__init__(
            "\n".join(
                f"{attempt.date} was stopped by the quality gate, and nothing was published for it."
                + "".join(f"\n  - {line}" for line in str(attempt.message).splitlines())
                for attempt in attempts
                if attempt.status == "blocked"
            )
        )


def run(
    spark: SparkSession,
    config: Config | str | os.PathLike[str],
    date: dt.date | str | None = None,
    to: dt.date | str | None = None,
    *,
    resume: bool = False,
    send: bool = True,
    force: bool = False,
    progress: Progress = lambda date, stage: None,
) -> list[Attempt]:
    """Publish `date` (default: yesterday), or every date up to and including `to`.

    `spark` must have Delta; it is left running, with its settings as they were. `resume` skips
    the leading dates that are done. Without `send`, alerts are only stored. `force` publishes what
    the quality gate would block. `progress` is told as each stage begins. Raises `ConfigError`,
    `InputError`, `BusyError` or, once the other dates are published, `Blocked`.
    """
    config = load_config(config)
    dates = dates_to_run(config.timezone, date, to)
    load_checks(config.quality)  # A faulty suite is found before anything is read or written.
    warehouse = Warehouse(spark, config.warehouse)
    with borrowed(spark, config.log_timezone or config.timezone), warehouse.locked():
        progress(None, "opening the sources")
        announcer = Announcer(warehouse, config, send=send)
        pending = unfinished(warehouse, config, dates, force=force) if resume else dates
        if not pending:
            announcer.send()
            return []
        sources = Sources(spark, config, pending)
        job = _Job(spark, config, dates, sources, warehouse, announcer, progress, force)
        notes = job.catch_up() if len(dates) == 1 else []
        attempts = job.run(pending)
        has_passed = all(attempt.status == "published" for attempt in attempts)
        notes += announcer.send() + announcer.export_metrics(has_passed=has_passed)
        attempts[-1].warnings += notes
        if config.catalog:
            warehouse.register(config.catalog, TABLES)
    if not has_passed:
        raise Blocked(attempts)
    return attempts


def accept(
    spark: SparkSession, config: Config | str | os.PathLike[str], reason: str | None = None
) -> Alert:
    """Close the open regression, and make the latest published day the baseline."""
    config = load_config(config)
    warehouse = Warehouse(spark, config.warehouse)
    with warehouse.locked():
        announcer = Announcer(warehouse, config)
        alert = announcer.accept(reason)
        announcer.send()
    return alert


@dataclass(frozen=True)
class _Job:
    spark: SparkSession
    config: Config
    dates: Sequence[dt.date]
    sources: Sources
    warehouse: Warehouse
    announcer: Announcer
    progress: Progress
    force: bool

    def run(self, dates: Sequence[dt.date]) -> list[Attempt]:
        attempts: list[Attempt] = []
        while len(attempts) < len(dates):
            attempts += self._run_some(dates[len(attempts) :])
        return attempts

    def catch_up(self) -> list[str]:
        """Take in late events. A fault in an earlier day's logs must not cost tonight."""
        try:
            late = self.run(late_dates(self.warehouse, self.sources, self.config, self.dates[0]))
        except InputError as error:
            return [f"Late events were not taken in: {error}"]
        return [f"{a.date} was run again for late events, and is {a.status}." for a in late]

    def _run_some(self, pending: Sequence[dt.date]) -> list[Attempt]:
        """Take as many dates as are worth one commit. Those before a fault are still published."""
        attempts: list[Attempt] = []
        passed: list[tuple[Attempt, Results[SparkPieces]]] = []
        pending = pending[:_DAYS_PER_COMMIT]
        history = History(
            self.warehouse, self.announcer.log, pending[0], pending[-1], self.config.window_days
        )
        fault: Exception | None = None
        with ExitStack() as scope:
            try:
                for date in pending:
                    attempts.append(attempt := Attempt(date))
                    night = self._attempt(attempt, history, scope)
                    passed += [(attempt, night.results)] if night.results else []
                    if sum(a.counts.get("searches", 0) for a in attempts) >= _SEARCHES_PER_COMMIT:
                        break
            except Exception as error:
                fault = damaged_file(error) or error
                if isinstance(fault, InputError):
                    attempts.pop()  # As with a missing path, unreadable input leaves no trace.
            try:
                if judged := [attempt for attempt in attempts if attempt.tables]:
                    self.progress(None, "publishing" if passed else "recording")
                    publish(self.warehouse, passed, judged, self.announcer.store)
            except Exception as error:
                fault = fault or error
        self._record(attempts, fault)
        return attempts

    def _attempt(self, attempt: Attempt, history: History, scope: ExitStack) -> Night[SparkPieces]:
        date, starts = attempt.date, list[tuple[str, float]]()

        def stage(name: str) -> None:
            starts.append((name, time.perf_counter()))
            self.progress(date, name)

        stage("reading")
        inputs = self.sources.inputs(date, history, scope)
        # A date that is run again for late events is forced only if it was before.
        was_forced = "forced" in history.profiles.get(date, ())
        force = self.force if date in self.dates else was_forced
        night = compute_night(inputs, self.config, stage, force=force)
        for (name, start), (_, end) in pairwise([*starts, ("", time.perf_counter())]):
            attempt.seconds[name] = attempt.seconds.get(name, 0.0) + end - start
        attempt.counts = dict(sorted(night.counts.items()))
        if (self.dates[-1] - date).days <= self.config.late_days and self.config.late_days:
            attempt.counts |= self.sources.fingerprint(date)
        history.add(date, night, inputs.shards)
        may_page, can_send = self._is_news(date, history), self.announcer.can_send
        attempt.alerts = remember(history.past, date, night, may_page=may_page, can_send=can_send)
        for alert in attempt.alerts:
            alert.run_id = alert.run_id or attempt.run_id
        attempt.enter_findings(night)
        return night

    def _is_news(self, date: dt.date, history: History) -> bool:
        """Nobody is paged about a day that a later one has overtaken, nor by a backfill."""
        is_newest = date == self.dates[-1] and date >= max(history.past.sizes, default=date)
        return is_newest and (len(self.dates) == 1 or date >= yesterday(self.config.timezone))

    def _record(self, attempts: list[Attempt], fault: Exception | None) -> None:
        if fault is None:
            record(self.spark, self.warehouse, self.config, attempts)
            return
        for attempt in attempts:
            if attempt.status == "failed":
                # Only our own messages are kept: others may quote a user's data or a secret.
                is_ours = isinstance(fault, MapwatchError)
                attempt.message = str(fault) if is_ours else type(fault).__name__
        if attempts:
            with suppress(Exception):  # The fault says more than a failure to record it would.
                record(self.spark, self.warehouse, self.config, attempts)
        raise fault

"""One call of the nightly job, under the warehouse's lock. Every attempt leaves a record."""

import datetime as dt
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import dropwhile, pairwise

from pyspark.sql import SparkSession

from mapwatch import reruns
from mapwatch.alerts import wording
from mapwatch.alerts.incidents import data_alerts
from mapwatch.announce import Announcer, is_current
from mapwatch.config import Config
from mapwatch.dates import Progress, yesterday
from mapwatch.errors import InputError, public_cause
from mapwatch.history import History
from mapwatch.inputs import Sources
from mapwatch.ledger import Ledger, RunLog
from mapwatch.night import Results, compute_night, remember
from mapwatch.publish import Attempt, Recorder, publish
from mapwatch.spark.errors import damaged_file
from mapwatch.spark.pieces import SparkPieces
from mapwatch.warehouse.delta import Warehouse

# A commit costs more than a small day's work, so a backfill commits several days at once.
_DAYS_PER_COMMIT = 7
_SEARCHES_PER_COMMIT = 2_000_000
_CUT_SHORT = "The run was killed after it had begun to write."


class Job:
    _sources: Sources

    def __init__(
        self,
        spark: SparkSession,
        config: Config,
        dates: Sequence[dt.date],
        warehouse: Warehouse,
        runs: RunLog,
        progress: Progress,
        *,
        send: bool,
        force: bool,
    ) -> None:
        self._spark, self._config, self._dates = spark, config, dates
        self._warehouse, self._progress, self._force = warehouse, progress, force
        self._announcer = Announcer(warehouse, config, send=send)
        self._ledger = Ledger(warehouse, runs, dates[0], config.window_days)
        self._recorder = Recorder(spark, warehouse, config)
        self._started_at = dt.datetime.now(dt.UTC)
        self._attempts: list[Attempt] = []
        self._notes: list[str] = []
        self._successes = {
            run.run_id: (run.date, run.finished_at) for run in runs.published.values()
        }

    def run(self, *, resume: bool) -> list[Attempt]:
        is_done = partial(reruns.is_done, self._ledger, self._config)
        if not (pending := [*dropwhile(is_done, self._dates)] if resume else self._dates):
            return []
        try:
            self._sources = Sources(self._spark, self._config, pending)
        except Exception as fault:
            self._fail([Attempt(date) for date in pending if not (resume and is_done(date))], fault)
            raise
        if len(self._dates) == 1:
            self._catch_up()
        if not resume:
            return self._run(pending)
        has_later_work = any(map(is_done, pending))
        return (
            self._redo(pending, lambda d: not is_done(d)) if has_later_work else self._run(pending)
        )

    def account(self, *, found_damage: bool, has_passed: bool) -> list[str]:
        """Record what earlier runs could not, and send alerts and metrics. Returns warnings."""
        self._note_killed_runs()
        self._note_missed_nights()
        if not found_damage:
            tonight = min(self._dates[-1], yesterday(self._config.timezone))
            self._announcer.note_damage(None, max([*self._ledger.dates, tonight]))
        self._record()
        self._announcer.store()
        notes, published = self._notes + self._announcer.send(), dict(self._successes.values())
        return notes + self._announcer.export_metrics(published, has_passed=has_passed)

    def _record(self) -> None:
        self._recorder.write(self._attempts, now := dt.datetime.now(dt.UTC))
        for attempt in self._attempts:
            if attempt.status == "published":
                self._successes.setdefault(attempt.run_id, (attempt.date, now))

    def _catch_up(self) -> None:
        """Take in late events. A fault in an earlier day's logs must not cost tonight."""
        known = (self._ledger, self._sources, self._config)

        def why(date: dt.date) -> str:
            was_whole = self._ledger.is_whole(date) and date in self._ledger.with_evidence
            return " for late events" if was_whole else ""

        try:
            recent = reruns.recent_dates(*known, self._dates[0])
            late = self._redo(recent, partial(reruns.is_stale, *known))
        except InputError as error:
            self._notes.append(f"Late events were not taken in: {error}")
            return
        self._notes += [
            f"{each.date} was run again{why(each.date)}, and is {each.status}."
            if each.tables
            else f"{each.date} was not run again for late events. {each.message}"
            for each in late
        ]

    def _redo(self, dates: Sequence[dt.date], is_due: Callable[[dt.date], bool]) -> list[Attempt]:
        """Try the dates that are due. Once one is published, all after it rest on it."""
        attempts: list[Attempt] = []
        for place, date in enumerate(dates):
            if is_due(date):
                attempts += self._run([date])
                if attempts[-1].status == "published":
                    return attempts + self._run(dates[place + 1 :])
        return attempts

    def _run(self, dates: Sequence[dt.date]) -> list[Attempt]:
        attempts: list[Attempt] = []
        while len(attempts) < len(dates):
            attempts += self._run_some(dates[len(attempts) :][:_DAYS_PER_COMMIT])
        return attempts

    def _run_some(self, dates: Sequence[dt.date]) -> list[Attempt]:
        """Take as many dates as are worth one commit. Those before a fault are still published."""
        attempts: list[Attempt] = []
        passed: list[tuple[Attempt, Results[SparkPieces]]] = []
        log, window = self._announcer.log, self._config.window_days
        history: History | None = None
        fault: Exception | None = None
        with ExitStack() as scope:
            try:
                for date in dates:
                    attempts.append(attempt := Attempt(date))
                    history = history or History(self._warehouse, log, date, dates[-1], window)
                    if results := self._attempt(attempt, history, scope):
                        passed.append((attempt, results))
                    if sum(a.counts.get("searches", 0) for a in attempts) >= _SEARCHES_PER_COMMIT:
                        break
            except Exception as error:
                fault = damaged_file(error) or error
            try:
                if judged := [attempt for attempt in attempts if attempt.tables]:
                    self._progress(None, "publishing" if passed else "recording")
                    publish(self._warehouse, passed, judged, self._announcer.store)
            except Exception as error:
                fault = fault or error
        # Looking back at a day, and leaving it as it is, is no attempt at it.
        worth = [a for a in attempts if a.tables or a.status == "failed" or a.date in self._dates]
        if fault:
            self._fail(worth, fault)
            raise fault
        self._attempts += worth
        self._record()
        return attempts

    def _attempt(
        self, attempt: Attempt, history: History, scope: ExitStack
    ) -> Results[SparkPieces] | None:
        config, date, starts = self._config, attempt.date, list[tuple[str, float]]()
        is_asked_for = date in self._dates

        def stage(name: str) -> None:
            starts.append((name, time.perf_counter()))
            self._progress(date, name)

        def keeps_the_date(loss: str | None) -> bool:
            if loss and not (self._force and is_asked_for):
                attempt.status, attempt.message = "blocked", loss
            return attempt.status == "blocked"

        kept = {*self._ledger.with_evidence, *history.past.days}
        loss = reruns.lost_history(self._ledger, self._warehouse, date, kept, config.window_days)
        if keeps_the_date(loss):
            return None
        stage("reading")
        inputs = self._sources.inputs(date, history, scope)
        # A date that is run again for late events is forced only if it was before.
        force = self._force if is_asked_for else "forced" in history.profiles.get(date, ())
        night = compute_night(inputs, config, stage, force=force)
        for (name, start), (_, end) in pairwise([*starts, ("", time.perf_counter())]):
            attempt.seconds[name] = attempt.seconds.get(name, 0.0) + end - start
        attempt.counts = dict(sorted(night.counts.items()))
        known = (self._ledger, self._sources, config, date, attempt.counts)
        if keeps_the_date(reruns.lost_rows(*known, is_asked_for=is_asked_for)):
            return None

        if (self._dates[-1] - date).days <= config.late_days and config.late_days:
            attempt.counts |= self._sources.fingerprint(date)
        history.add(date, night, inputs.shards)
        may_page, can_send = self._is_news(date), self._announcer.can_send
        attempt.alerts = remember(history.past, date, night, may_page=may_page, can_send=can_send)
        for alert in attempt.alerts:
            alert.run_id = alert.run_id or attempt.run_id
        attempt.enter_findings(night)
        return night.results

    def _is_news(self, date: dt.date) -> bool:
        """Nobody is paged about a day long overtaken, nor about those that a backfill passes."""
        age = (max(self._ledger.dates, default=date) - date).days
        is_passed = date in self._dates[:-1] or not is_current(self._config, self._dates)
        return age <= self._config.alerts.lookback_days and not is_passed

    def _fail(self, attempts: Sequence[Attempt], fault: Exception) -> None:
        """A date that stays published as it was is no cause for an alert."""
        failed = [attempt for attempt in attempts if attempt.status == "failed"]
        for attempt in failed:
            attempt.message = public_cause(fault)
        self._attempts += attempts
        lacking = [a for a in failed if a.tables or not self._ledger.is_whole(a.date)]
        if lacking:
            dates = [attempt.date for attempt in lacking]
            # The dates after a failure are not run either.
            may_page = self._is_news(self._dates[-1])
            self._alert(lacking, wording.failed(dates, public_cause(fault)), may_page=may_page)
        with suppress(Exception):  # `account` tries again.
            self._record()

    def _note_killed_runs(self) -> None:
        """They are dated to this run's start, and so come before its own attempts."""
        attempted = {attempt.date for attempt in self._attempts if attempt.tables}
        killed = [
            Attempt(date, run_id, message=_CUT_SHORT, started_at=self._started_at)
            for date, run_id in sorted(self._ledger.cut_short().items())
        ]
        self._recorder.write(killed, self._started_at)
        for attempt in killed:
            if attempt.date not in attempted:
                self._alert([attempt], wording.failed([attempt.date], _CUT_SHORT))

    def _note_missed_nights(self) -> None:
        if dates := self._ledger.missed(yesterday(self._config.timezone)):
            words = wording.missed(dates)
            missed = [Attempt(date, status="missed", message=words[0] + ".") for date in dates]
            self._attempts += missed
            self._alert(missed, words)

    def _alert(
        self, attempts: Sequence[Attempt], words: wording.Words, *, may_page: bool | None = None
    ) -> None:
        alerts = data_alerts(self._announcer.log, [attempt.date for attempt in attempts], words)
        for alert, attempt in zip(alerts, attempts, strict=True):
            alert.run_id = attempt.run_id
        may_page = is_current(self._config, self._dates) if may_page is None else may_page
        self._announcer.enter(alerts, may_page=may_page)
        self._notes.append(f"{words[0]}.")

"""Earlier days' evidence: from the warehouse, or from nights that await their commit."""

import datetime as dt
from collections import Counter
from collections.abc import Collection
from contextlib import ExitStack

import pyarrow as pa

from mapwatch import steps
from mapwatch.alerts.baselines import SIDE_DAYS, Outcome
from mapwatch.alerts.log import AlertLog
from mapwatch.changes.churn import Churn
from mapwatch.changes.verdicts import Change
from mapwatch.night import Night
from mapwatch.past import Past, Snapshot
from mapwatch.quality.profile import Profile
from mapwatch.quality.usual import MEMORY_DAYS
from mapwatch.shards import KEY_SPACE, Piece, read_tally
from mapwatch.spark.pieces import SparkPieces
from mapwatch.warehouse.delta import Warehouse
from mapwatch.warehouse.sql import among, between
from mapwatch.warehouse.tables import CHANGES, EVIDENCE

# Only an incident or a gap keeps an older baseline in use, so a night does not slow with time.
BASELINE_DAYS = 60
_WHOLE = "baseline = 'last_good' AND frequency = 'all' AND device = 'all' AND segment = 'all'"
_PIECE = "date, low, high, rows"
_TEST = "date, verdict, detectable_drop, churn, launch"


def pinned_days(log: AlertLog, before: dt.date = dt.date.max) -> str:
    """The condition for the days that open incidents still need."""
    spans = (
        between(day - dt.timedelta(days=SIDE_DAYS - 1), day) for day in log.pinned_baselines(before)
    )
    return f"({' OR '.join(spans) or 'false'})"


class History:
    """Serves the dates from `first` to `last`, up to the next commit."""

    def __init__(
        self, warehouse: Warehouse, log: AlertLog, first: dt.date, last: dt.date, window: int
    ) -> None:
        self._warehouse, self._window = warehouse, window
        self._waiting: dict[dt.date, SparkPieces] = {}
        self._rows = Counter[dt.date]()
        self._shards: dict[dt.date, int] = {}
        self.past = Past(log, fetch=self._snapshots)

        oldest = first - dt.timedelta(days=BASELINE_DAYS)
        in_window = between(first - dt.timedelta(days=window), last)
        for row in warehouse.rows(EVIDENCE, f"part = 'clicks' AND {in_window}", _PIECE) or ():
            self._rows[row["date"]] += row["rows"]
            self._shards[row["date"]] = round(KEY_SPACE / (row["high"] - row["low"] + 1))
        self._recall(f"{between(oldest)} OR {pinned_days(log, first)}")
        if not any(oldest <= day < first for day in self.past.days):
            earlier = warehouse.rows(
                EVIDENCE, f"part = 'means' AND NOT ({between(oldest)})", "date"
            )
            if latest := max((row["date"] for row in earlier or ()), default=None):
                self._recall(between(latest, latest))
        recent = self._tables(between(first - dt.timedelta(days=MEMORY_DAYS), last), "profile")
        self.profiles: dict[dt.date, Profile] = {
            date: Counter(read_tally(table)) for date, table in recent.items()
        }

    def add(self, date: dt.date, night: Night[SparkPieces], shards: int) -> None:
        if night.results:
            self._waiting[date] = night.results.evidence
            self.profiles[date] = night.results.profile
            self._rows[date], self._shards[date] = night.counts["evidence.rows"], shards

    def window(self, date: dt.date, scope: ExitStack) -> tuple[list[SparkPieces], int, int]:
        """The window's days before `date`: their pieces, their rows of click evidence, and the
        number of shards in the latest of them.
        """
        dates = [day for day in self._rows if 0 < (date - day).days < self._window]
        pieces = [self._waiting[day] for day in dates if day in self._waiting]
        if kept := set(dates) - self._waiting.keys():
            pieces.append(self._warehouse.evidence(kept, steps.WINDOWED, scope))
        shards = self._shards[max(dates)] if dates else 0
        return pieces, sum(self._rows[day] for day in dates), shards

    def _recall(self, when: str) -> None:
        rows = self._warehouse.rows(CHANGES, f"({when}) AND {_WHOLE}", _TEST) or ()
        tests = {
            row["date"]: (
                Change(row["verdict"], detectable_drop=row["detectable_drop"]),
                Churn(row["churn"], bool(row["launch"])),
            )
            for row in rows
        }
        for row in self._warehouse.rows(EVIDENCE, f"part = 'panel' AND ({when})", _PIECE) or ():
            self.past.days[row["date"]] = Outcome(row["rows"], *tests.get(row["date"], ()))

    def _snapshots(self, dates: Collection[dt.date]) -> dict[dt.date, Snapshot]:
        panels, means, levels = (self._tables(among("date", dates), p) for p in Snapshot._fields)
        no_levels = pa.table({})  # On a day from before the index.
        return {day: Snapshot(panels[day], means[day], levels.get(day, no_levels)) for day in dates}

    def _tables(self, when: str, part: str) -> dict[dt.date, pa.Table]:
        """A part that each day has in one piece."""
        columns = ", ".join(("date", *EVIDENCE.columns))
        rows = self._warehouse.rows(EVIDENCE, f"{when} AND part = '{part}'", columns) or ()
        return {row.pop("date"): Piece(**row).table for row in rows}
